"""The weights of the rules, in nats: one for each group of rules, and one for each rule."""

from typing import Annotated, cast

import msgspec
from msgspec import Meta

from analysis.components import describe_setting
from analysis.generation.counterpoint.rules.catalogue import RULES
from analysis.models.roughness import Curve

Weight = Annotated[float, Meta(ge=0, le=100)]
SignedWeight = Annotated[float, Meta(ge=-1000, le=1000)]  # a fitted weight can be negative

# Weights fitted to four-part block chords would dominate the other rules of a single voice, so the
# paper's weights saturate at these limits.
MAX_PAPER_WEIGHTS = frozendict({"lambda1": 0.08, "lambda2": 1.0})


class GroupWeights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    lambda1: Annotated[
        SignedWeight, describe_setting("The paper’s weight on each semitone moved")
    ] = 0.0225
    lambda2: Annotated[SignedWeight, describe_setting("The paper’s weight on roughness")] = 0.1855
    lambda3: Annotated[Weight, describe_setting("The paper’s weight on notes outside the key")] = (
        0.8
    )
    curve: Annotated[Curve, describe_setting("How rough two partials are")] = "table-1"
    bass: Annotated[Weight, describe_setting("Keeping to the bass that the solo implies")] = 5.0
    chord: Annotated[Weight, describe_setting("Keeping to the notes of the chord")] = 0.8
    approach: Annotated[Weight, describe_setting("Moving as the network expects")] = 0.7
    rhythm: Annotated[Weight, describe_setting("Striking where the network expects")] = 0.8
    activity: Annotated[SignedWeight, describe_setting("More notes; below 0, fewer")] = 0.25
    melody: Annotated[
        Weight, describe_setting("The rules on leaps, repeated notes and rocking")
    ] = 1.3
    dissonance: Annotated[Weight, describe_setting("The rules on clashes and their resolution")] = (
        1.3
    )
    doubling: Annotated[Weight, describe_setting("The rules against the solo’s own note")] = 5.0
    parallels: Annotated[
        Weight, describe_setting("The rules against parallel fifths and octaves")
    ] = 12.0
    inversion: Annotated[Weight, describe_setting("The rules against six-fours")] = 1.5
    crossing: Annotated[Weight, describe_setting("The rules against crossing the solo")] = 1.3
    cadence: Annotated[Weight, describe_setting("The rules for cadences and openings")] = 1.0
    variety: Annotated[Weight, describe_setting("How far a seed strays from the best line")] = 2.8

    def compute_rule_weights(self, traits: frozenset[str]) -> dict[str, float]:
        """Return each rule's weight times its group's weight, for a role with `traits`."""
        values = msgspec.structs.asdict(self)
        for name, limit in MAX_PAPER_WEIGHTS.items():
            values[name] /= 1 + abs(values[name]) / limit
        return {
            rule.name: values[rule.name]
            * (values[rule.group] if rule.group else 1.0)
            * (rule.required_trait in {None, *traits})
            for rule in RULES
        }


Settings = cast(
    "type[GroupWeights]",
    msgspec.defstruct(
        "Settings",
        [
            (r.name, Annotated[SignedWeight, describe_setting(r.description)], float(r.weight))
            for r in RULES
        ],
        bases=(GroupWeights,),
        module=__name__,
    ),
)
