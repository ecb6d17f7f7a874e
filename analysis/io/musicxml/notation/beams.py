"""Beam grouping within a measure."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

from analysis.io.musicxml.notation.rhythm import NoteValue

MAX_BEAM_LEVELS = 8


def find_beam_groups(
    beats: int, beat_type: int, values: Sequence[NoteValue], is_rest: Sequence[bool]
) -> list[range]:
    """Return index ranges into `values`: one per beam group or unbeamed note or rest.

    Beams follow the beat. Plain eighths are grouped by half bar in 4/4 and by bar in 3/4.
    """
    starts = [value.tuplets[0].start if value.tuplets else value.start for value in values]
    keys: list[object] = [_compute_beat_index(beats, beat_type, start) for start in starts]
    run = {(4, 4): 4, (3, 4): 6}.get((beats, beat_type), 4 if beat_type <= 2 else 0)
    eighths = [v.length == 0.5 and not rest for v, rest in zip(values, is_rest, strict=True)]
    for first, start in enumerate(starts):
        if run and start * 2 % run == 0 and sum(eighths[first : first + run]) == run:
            keys[first : first + run] = [keys[first]] * run
    for index, value in enumerate(values):
        if is_rest[index] or value.flags < 1:
            keys[index] = object()
    runs = (list(run) for _, run in groupby(range(len(values)), key=keys.__getitem__))
    return [range(run[0], run[-1] + 1) for run in runs]


def _compute_beat_index(beats: int, beat_type: int, time: Fraction) -> int:
    if beat_type < 8:
        return int(time)
    units = int(time * beat_type / 4)
    if beats % 3 == 0:
        return units // 3
    return min(units // 2, beats // 2 - 1) if beats % 2 and units < beats else units // 2


def compute_beam_types(group: Sequence[NoteValue]) -> list[list[str]]:
    """Return, for each note of `group`, the MusicXML `<beam>` value at each beam level."""
    if len(group) == 1:
        return [[]]
    flags = [0, *(min(value.flags, MAX_BEAM_LEVELS) for value in group), 0]
    return [
        [
            _choose_beam_type(value, level, flags[index], flags[index + 2])
            for level in range(flags[index + 1])
        ]
        for index, value in enumerate(group)
    ]


def _choose_beam_type(value: NoteValue, level: int, previous_flags: int, next_flags: int) -> str:
    if previous_flags > level:
        return "continue" if next_flags > level else "end"
    if next_flags > level:
        return "begin"
    starts_pair = value.start % (2 * value.length) == 0
    return "forward hook" if not previous_flags or (next_flags and starts_pair) else "backward hook"
