"""Options of each fit. This module does not import NumPy, so that `--help` stays fast."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Curve = Literal["table-1", "sethares", "hutchinson-knopoff"]
CandidateSet = Literal["all", "seen"]
Optimizer = Literal["newton", "nelder-mead"]
PhraseInput = Literal["melody", "paper"]

FiguringMethod = Literal["ensemble", "rules", "tree", "network"]
DEFAULT_FOLD_COUNT = 10

# Adjusted accuracy in percent, as reported by Ju et al. (2020).
PUBLISHED_ACCURACY: frozendict[FiguringMethod, float] = frozendict(
    {"rules": 85.3, "tree": 84.3, "network": 85.9}
)

Seed = Annotated[int, Meta(ge=0)]
StateCount = Annotated[int, Meta(ge=1, le=32)]


class BoltzmannFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    curve: Curve = "table-1"
    candidates: CandidateSet = "all"
    limit: Annotated[int, Meta(ge=1)] | None = None  # maximum number of transitions to fit
    optimizer: Optimizer = "newton"
    folds: Annotated[int, Meta(ge=2, le=100)] = 5
    seed: Seed = 0


FITTED_WEIGHTS = ("lambda1", "lambda2")  # the settings that this fit estimates
PAPER_PROTOCOL = BoltzmannFit(candidates="seen", limit=2000, optimizer="nelder-mead")


class PhraseFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    min_states: StateCount = 2
    max_states: StateCount = 9
    restarts: Annotated[int, Meta(ge=1, le=100)] = 4
    iterations: Annotated[int, Meta(ge=1, le=10_000)] = 200
    tolerance: Annotated[float, Meta(ge=0)] = 0.01  # minimum gain in log likelihood
    line: PhraseInput = "melody"
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.min_states > self.max_states:
            raise ValueError(
                f"--min-states {self.min_states} must not be above --max-states {self.max_states}"
            )

    def list_restarts(self) -> list[tuple[int, int]]:
        """Return each (states, restart) pair to fit, slowest first."""
        state_counts = range(self.max_states, self.min_states - 1, -1)
        return [(states, restart) for states in state_counts for restart in range(self.restarts)]


class TransitionFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    least_outgoing: Annotated[int, Meta(ge=1)] = 10  # minimum transitions out of a chain state
    folds: Annotated[int, Meta(ge=2, le=100)] = 5
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 12
    seed: Seed = 0


class FiguresFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    method: FiguringMethod = "ensemble"
    folds: Annotated[int, Meta(ge=0, le=100)] = DEFAULT_FOLD_COUNT
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.folds == 1:
            raise ValueError("one fold leaves nothing to train on: --folds must be 0, or 2 or more")
