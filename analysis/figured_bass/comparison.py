"""Slice-by-slice agreement of two figurings of one score (Ju et al. 2020).

Both metrics first omit the numbers that are implied by convention:

- a plain 3, unless there is a 4 beside it or it resolves a figured 4-3 suspension;
- likewise a plain 5 (with 6, and 6-5) and a plain 8 (with 9, and 9-8);
- the 6 of 6/4/3, and the 6 and 4 of 6/4/2.

*Adjusted* accuracy compares degrees (9 is 2), drops those that no voice sounds, and takes
accidentals from the notes. *Strict* accuracy compares the written numbers and the pitches that
they name, and drops nothing.
"""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, Table
from analysis.figured_bass.notation import Figuring, Stack, reduce_to_degree
from analysis.figured_bass.texture import Texture

# Maps each omissible number to the degree above it whose presence prevents the omission.
IMPLIED_NUMBERS = frozendict({3: 4, 5: 6, 8: 2})


@dataclass(frozen=True, eq=False)
class SliceMatches(Table):
    """Whether the figurings match at each slice, under each metric."""

    adjusted: BoolArray
    strict: BoolArray


def compare_figurings(texture: Texture, reference: Figuring, estimated: Figuring) -> SliceMatches:
    def match_slices(strict: bool) -> BoolArray:
        actual = list_essential_figures(texture, estimated, strict=strict)
        expected = list_essential_figures(texture, reference, strict=strict)
        return np.array([a == b for a, b in zip(actual, expected, strict=True)])

    return SliceMatches(adjusted=match_slices(False), strict=match_slices(True))


def list_essential_figures(
    texture: Texture, figuring: Figuring, *, strict: bool
) -> list[dict[int, int]]:
    """Return, per slice, a mapping from each number that is not implied to its pitch (tpc)."""
    get_pitches = _get_written_pitches if strict else get_sounding_pitches
    result = []
    suspensions: set[int] = set()
    for row, onset in enumerate(texture.onset.tolist()):
        pitches = get_pitches(texture, row, figuring.get(onset, ()))
        diatonic = texture.diatonic_tpc[row]
        unaltered = {n for n, tpc in pitches.items() if tpc == diatonic[reduce_to_degree(n) - 2]}
        essential = remove_implied_numbers(set(pitches), unaltered=unaltered, suspended=suspensions)
        result.append({number: pitches[number] for number in essential})
        suspensions = {d for d in map(reduce_to_degree, pitches) if texture.suspended[row, d - 2]}
    return result


def remove_implied_numbers(
    numbers: Set[int], *, unaltered: Set[int], suspended: Set[int]
) -> set[int]:
    """Return `numbers` without those that are implied by convention.

    `unaltered` holds the numbers with no accidental; `suspended` holds the suspended degrees
    figured on the previous slice.
    """
    degrees = set(map(reduce_to_degree, numbers)) | suspended
    implied = {n for n, above in IMPLIED_NUMBERS.items() if n in unaltered and above not in degrees}
    essential = set(numbers) - implied
    if {6, 4} <= numbers and numbers & {3, 2}:
        essential.remove(6)
    return {2} if essential == {4, 2} else essential


def _get_written_pitches(texture: Texture, row: int, stack: Stack) -> dict[int, int]:
    bass, signature = int(texture.bass_tpc[row]), int(texture.signature[row])
    return {
        figure.interval: figure.compute_tpc(bass, signature) for figure in stack if figure.interval
    }


def get_sounding_pitches(texture: Texture, row: int, stack: Stack) -> dict[int, int]:
    """Map each degree in `stack` that some voice sounds to its pitch (tpc) in slice `row`."""
    degrees = {reduce_to_degree(figure.interval) for figure in stack if figure.interval}
    return {
        degree: int(texture.degree_tpc[row, degree - 2])
        for degree in degrees
        if texture.by_degree[row, degree - 2] >= 0
    }
