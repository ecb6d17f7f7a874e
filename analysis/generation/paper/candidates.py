"""Candidate pitches against an anchor note: the register and the consonance gate."""

import numpy as np

from analysis.arrays import IntArray
from analysis.errors import UserError
from analysis.generation.paper.settings import Settings
from analysis.models.roughness import compute_interval_roughness
from analysis.score.instruments import INSTRUMENTS

MAJOR_SIXTH = 9
CONSONANCES = (0, 3, 4, 5, 7, 8, 9)


def compute_register(settings: Settings, instrument_name: str) -> IntArray:
    """Return the cello register in `settings`, shifted by octaves and clipped to the instrument."""
    pitches = np.arange(settings.lowest, settings.highest + 1)
    if instrument_name == "cello":
        return pitches
    instrument = INSTRUMENTS[instrument_name]
    pitches += 12 * int((instrument.lowest - INSTRUMENTS["cello"].lowest + 4) // 12)
    pitches = pitches[(pitches >= instrument.lowest) & (pitches <= instrument.highest)]
    if not len(pitches):
        raise UserError(
            f"the {instrument_name} plays nothing between `lowest` ({settings.lowest}) "
            f"and `highest` ({settings.highest}), transposed to its register"
        )
    return pitches


def select_candidates(anchor: int, pitches: IntArray, settings: Settings) -> IntArray:
    """Return the `pitches` that pass the gate (equation 13), or else the least rough pitch."""
    roughness = compute_interval_roughness(settings.curve)[anchor]
    if settings.gate == "printed":
        passed = roughness[pitches] <= roughness[min(anchor + MAJOR_SIXTH, 127)]
    else:
        passed = np.isin(abs(pitches - anchor) % 12, CONSONANCES) & (pitches != anchor)
    return pitches[passed] if passed.any() else pitches[[roughness[pitches].argmin()]]
