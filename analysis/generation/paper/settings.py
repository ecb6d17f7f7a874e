"""The paper's constants, as settings. The defaults follow the published text exactly."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from analysis.components import describe_setting
from analysis.models.phrases.states import PAPER_SCHEDULE, TemperatureSchedule
from analysis.models.roughness import Curve

Interpretation = Literal["printed", "intended"]
Weight = Annotated[float, Meta(ge=0, le=1000)]
FittedWeight = Annotated[float, Meta(ge=-1000, le=1000)]  # a fitted weight can be negative
Temperature = Annotated[float, Meta(ge=0.001, le=100)]
Pitch = Annotated[int, Meta(ge=24, le=96)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    lambda1: Annotated[FittedWeight, describe_setting("Cost of each semitone moved")] = 0.0225
    lambda2: Annotated[FittedWeight, describe_setting("Cost of roughness against the solo")] = (
        0.1855
    )
    # From the author's saved parameters; the text gives no value.
    lambda3: Annotated[Weight, describe_setting("Cost of a note outside the key")] = 0.8
    curve: Annotated[Curve, describe_setting("How rough each interval is")] = "table-1"
    penalty: Annotated[
        Weight, describe_setting("Cost of a parallel, and of rising above the solo")
    ] = 3.0
    gamma: Annotated[Weight, describe_setting("Cost of a change of direction")] = 0.1
    order: Annotated[
        int, Meta(ge=1, le=64), describe_setting("How many notes set the direction")
    ] = 3
    gate: Annotated[
        Interpretation, describe_setting("Which intervals with the solo count as consonant")
    ] = "printed"
    parallels: Annotated[Interpretation, describe_setting("Which moves count as parallels")] = (
        "printed"
    )
    lowest: Annotated[Pitch, describe_setting("Lowest note on a cello, as a MIDI number")] = 45
    highest: Annotated[Pitch, describe_setting("Highest note on a cello, as a MIDI number")] = 71
    tau_min: Annotated[Temperature, describe_setting("Lowest temperature")] = PAPER_SCHEDULE.floor
    tau_max: Annotated[Temperature, describe_setting("Highest temperature")] = (
        PAPER_SCHEDULE.ceiling
    )
    alpha: Annotated[Weight, describe_setting("How much a diffuse phrase state warms")] = (
        PAPER_SCHEDULE.alpha
    )
    beta: Annotated[Weight, describe_setting("How much a cadential phrase state cools")] = (
        PAPER_SCHEDULE.beta
    )

    def __post_init__(self) -> None:
        if self.lowest > self.highest:
            raise ValueError(
                f"`lowest` ({self.lowest}) must not be above `highest` ({self.highest})"
            )
        if self.tau_min > self.tau_max:
            raise ValueError(
                f"`tau_min` ({self.tau_min}) must not be above `tau_max` ({self.tau_max})"
            )

    @property
    def schedule(self) -> TemperatureSchedule:
        return TemperatureSchedule(self.tau_min, self.tau_max, self.alpha, self.beta)
