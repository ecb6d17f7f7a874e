"""The choices that a user has for a voice. No NumPy here, so that `--help` stays fast.

Commands, routes, jobs and the store pass `Options` on whole; only engines look inside.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from analysis.score.instruments import INSTRUMENTS, Instrument, InstrumentName

MAX_SEED = 2**63 - 1


Style = Literal["bass", "duet"]
Difficulty = Literal["beginner", "easy", "normal"]


class DifficultyLevel(NamedTuple):
    """The constraints that a difficulty imposes on a part."""

    first_position: bool  # with no extensions, and off the lowest string where it can be
    open_strings: bool  # wherever the harmony allows one
    long_notes: bool  # none shorter than a beat, and most longer


DIFFICULTIES: frozendict[Difficulty, DifficultyLevel] = frozendict(
    {
        "beginner": DifficultyLevel(first_position=True, open_strings=True, long_notes=True),
        "easy": DifficultyLevel(first_position=True, open_strings=False, long_notes=False),
        "normal": DifficultyLevel(first_position=False, open_strings=False, long_notes=False),
    }
)


class Pin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A note that the voice must strike, or a rest that it must keep. Times are in ticks."""

    onset: int
    midi: int | None  # None for a rest
    tpc: int = 0
    duration: int | None = None  # None lets the engine choose the duration


@dataclass(frozen=True, kw_only=True)
class Options:
    """The voice"""

    # Each annotated field becomes an option of the commands, with this help.
    instrument: Annotated[InstrumentName, "Who plays the second voice."] = "cello"
    style: Annotated[Style, "A supporting line, or a livelier partner."] = "bass"
    difficulty: Annotated[Difficulty, "How hard it may be to play."] = "normal"
    pins: tuple[Pin, ...] = ()

    @property
    def choices(self) -> dict[str, Any]:
        """The instrument, style and difficulty, by field name."""
        return {name: value for name, value in vars(self).items() if name != "pins"}

    @property
    def played_on(self) -> Instrument:
        return INSTRUMENTS[self.instrument]

    @property
    def level(self) -> DifficultyLevel:
        return DIFFICULTIES[self.difficulty]

    @property
    def playable(self) -> list[int]:
        """The pitches that the engine may choose from, ascending. A pin may ask for others."""
        if self.level.first_position:
            return self.played_on.first_position
        return list(range(self.played_on.lowest, self.played_on.highest + 1))


DEFAULT_CHOICES = Options()


@dataclass(frozen=True, kw_only=True)
class VoiceSpec:
    """One voice as the user requests it. Its text fields are resolved once the score is loaded."""

    options: Options = DEFAULT_CHOICES
    part: str | None = None
    analysis: str | None = None  # an analyst's name; None for the default analysis
    solo: InstrumentName | None = None  # the instrument that the solo will be transcribed for
    pins: tuple[str, ...] = ()
    seed: int | None = None
    parent_id: int | None = None
    bars: str | None = None  # the parent's bars to rewrite
    unpins: tuple[str, ...] = ()  # bar positions of the parent's pins to remove
