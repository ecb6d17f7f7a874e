"""Conventional notation of the selected degrees as figures.

- Accidentals come from the notes; one that is cancelled over the same bass shows its sign.
- A second is written 9 over a third or when it resolves; otherwise its 4, 5 or 6 is added.
- When a figured voice moves over a held bass, its resolution is written: 6 5.
- A figure in the middle of an unfigured note gets a preparation: 8 7, 5 6.
- A bass that passes under a held, figured chord gets an extension line.
"""

from collections.abc import Sequence

import numpy as np

from analysis.figured_bass import notation
from analysis.figured_bass.choice import Degrees, FigureChoice
from analysis.figured_bass.comparison import IMPLIED_NUMBERS
from analysis.figured_bass.notation import Figuring, Stack, build_figure, compute_degree_above
from analysis.figured_bass.texture import Texture


def spell_figures(texture: Texture, choices: Sequence[Sequence[FigureChoice]]) -> Figuring:
    """Return the figuring of each slice's first choice. Only omissible numbers are added."""
    selected = [ranked[0].degrees for ranked in choices]
    _add_resolutions(texture, selected)
    _add_preparations(texture, selected)
    attacked = texture.independent & texture.attacked
    bass_passes = (~attacked.any(axis=1) & ~texture.same_bass & ~texture.bass_resting).tolist()
    onsets = texture.onset.tolist()
    figuring: Figuring = {}
    for row, degrees in enumerate(selected):
        if degrees and not texture.bass_resting[row]:
            stop = row + 1
            while stop < len(selected) and bass_passes[stop] and not selected[stop]:
                stop += 1
            previous = selected[row - 1] if texture.same_bass[row] else frozenset()
            stack = build_slice_stack(texture, row, degrees, previous=previous)
            stacks = notation.add_extension_lines(stack, stop - row - 1)
            figuring.update(zip(onsets[row:stop], stacks, strict=True))
    return figuring


def build_slice_stack(
    texture: Texture, row: int, degrees: Degrees, *, previous: Degrees = frozenset()
) -> Stack:
    """Return the stack of slice `row`. `previous` was figured just before over the same bass."""
    sounding = {degree for degree in range(2, 9) if texture.by_degree[row, degree - 2] >= 0}
    is_ninth = 3 in sounding or texture.suspended[row, 0] or 8 in degrees
    numbers = set(degrees)
    if degrees == {2} and not is_ninth:
        numbers |= {4} & sounding
        if {4, 6} <= sounding:
            numbers.add(6)
        elif _is_diatonic(texture, row, 5):
            numbers.add(5)
    elif degrees == {4, 3}:
        numbers |= {6} & sounding
    figures = []
    for number in sorted((9 if is_ninth and n == 2 else n for n in numbers), reverse=True):
        degree = notation.reduce_to_degree(number)
        tpc = texture.degree_tpc[row, degree - 2]
        diatonic_tpc = texture.diatonic_tpc[row, degree - 2]
        cancels = degree in previous and texture.degree_tpc[row - 1, degree - 2] != tpc
        figures.append(build_figure(number, int(tpc), int(diatonic_tpc), cancels=bool(cancels)))
    return tuple(figures)


def _add_resolutions(texture: Texture, selected: list[Degrees]) -> None:
    for row in np.flatnonzero(texture.same_bass).tolist():
        selected[row] |= {
            resolution
            for resolution, degree in IMPLIED_NUMBERS.items()
            if degree in selected[row - 1]
            and texture.by_degree[row, degree - 2] < 0
            and texture.falls_by_step[texture.by_degree[row - 1, degree - 2]]
            and not texture.suspended[row - 1, degree - 2]
            and _is_diatonic(texture, row, resolution)
        }


def _add_preparations(texture: Texture, selected: list[Degrees]) -> None:
    for row in np.flatnonzero(texture.bass_held & ~np.roll(texture.bass_held, 1)).tolist():
        if not selected[row - 1]:
            origins = texture.previous[texture.by_degree[row, [d - 2 for d in selected[row]]]]
            origin_tpc = texture.notes.tpc[origins[origins >= 0]].tolist()
            degrees = {compute_degree_above(int(texture.bass_tpc[row]), tpc) for tpc in origin_tpc}
            implied = degrees & set(IMPLIED_NUMBERS) - selected[row]
            selected[row - 1] = frozenset(
                degree for degree in implied if _is_diatonic(texture, row - 1, degree)
            )


def _is_diatonic(texture: Texture, row: int, degree: int) -> bool:
    """Return whether `degree` sounds in slice `row` and needs no accidental."""
    return bool(texture.by_degree[row, degree - 2] >= 0 and not texture.altered[row, degree - 2])
