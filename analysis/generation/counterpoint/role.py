"""The voice's role: rule weights and range, derived from instrument, style and difficulty."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import IntArray
from analysis.generation.options import Options
from analysis.models.roughness import Curve
from analysis.score.table import Notes
from analysis.theory.voice_leading import C3

# Multipliers of rule weights, by trait. A rule with a `required_trait` has weight 0 in a role
# without that trait.
TRAIT_WEIGHT_FACTORS: frozendict[str, dict[str, float]] = frozendict(
    below={},
    descant={"doubles_the_solo": 2, "leap": 1.6, "outside_the_chord": 2},
    # The network treats a melody's low notes as its bass, as they are in Bach's solos.
    under_a_tune={
        "unlikely_bass": 0.5,
        "doubles_the_solo": 1.2,
        "other_inversion": 0,
        "six_four": 1.5,
        "unlikely_move": 0.5,
    },
    duet={
        "unlikely_attack": 0.8,
        "doubles_the_solo": 1.4,
        "new_note": 2,
        "against_a_run": 3,
        "into_a_gap": 2,
        "struck_again": 1.5,
        "runs_on": 0.5,
    },
    first_position={"leap": 1.6, "new_note": -2, "sixteenth": 50},
    open_strings={
        "leap": 0.4,
        "disjunct_beats": 0,
        "struck_again": 0.3,
        "outside_the_chord": 10,
        "clash": 6,
        "rests_in_mid_phrase": 2,
    },
    long_notes={"unlikely_attack": 0, "under_a_held_note": 0, "same_note_over_the_bar_line": 0},
)
PREFERRED_DISTANCES = frozendict({"bass": 12, "duet": 10})  # semitones below the solo, by style
MAX_TUNE_RANGE_SEMITONES = 16  # a solo within this range has no implied bass line
MIN_BASS_GAP_SEMITONES = 11  # from the solo's median down to the instrument's lowest note
MIN_SOLO_RANGE_SEMITONES = 26  # from the solo's top note to its instrument's assumed lowest
AMPLE_RANGE_SEMITONES = 17  # with this much range below `floor`, use the instrument's lowest note


@dataclass(frozen=True, eq=False)
class Role:
    traits: frozenset[str]
    weights: dict[str, float]  # by rule name
    curve: Curve
    playable: IntArray  # MIDI numbers, ascending
    open_strings: tuple[int, ...]
    distance: int
    # The lowest pitch that the structural bass assumes. It derives from the solo, so it follows a
    # transposition and is independent of the instrument, unless the instrument reaches far lower.
    floor: int

    @property
    def lowest(self) -> int:
        return int(self.playable[0])

    @property
    def descant(self) -> bool:
        return "descant" in self.traits


def derive_role_traits(options: Options, solo: Notes) -> frozenset[str]:
    """Return the role's traits. An instrument with no range below `solo` plays a descant."""
    median = max(float(np.median(solo.midi)), C3)
    descant = options.played_on.lowest + MIN_BASS_GAP_SEMITONES > median
    traits = {"descant": descant, "below": not descant, "duet": options.style == "duet"}
    traits["under_a_tune"] = not descant and bool(np.ptp(solo.midi) <= MAX_TUNE_RANGE_SEMITONES)
    traits |= options.level._asdict()
    return frozenset(name for name, enabled in traits.items() if enabled)


def build_role(
    options: Options, solo: Notes, traits: frozenset[str], weights: dict[str, float], curve: Curve
) -> Role:
    instrument, weights = options.played_on, dict(weights)
    for trait in sorted(traits):
        for name, factor in TRAIT_WEIGHT_FACTORS[trait].items():
            weights[name] *= factor
    floor = min(int(solo.midi.min()), int(solo.midi.max()) - MIN_SOLO_RANGE_SEMITONES)
    return Role(
        traits=traits,
        weights=weights,
        curve=curve,
        playable=np.array(options.playable),
        open_strings=instrument.open_strings,
        distance=PREFERRED_DISTANCES[options.style],
        floor=floor if floor - instrument.lowest < AMPLE_RANGE_SEMITONES else instrument.lowest,
    )
