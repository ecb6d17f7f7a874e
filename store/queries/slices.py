"""A score's slices as rows."""

from functools import cache
from itertools import pairwise

import numpy as np

from analysis.harmony.names import ChordNames, list_chord_names
from analysis.harmony.slice_table import SliceTable
from analysis.harmony.tables import Harmonies
from analysis.score.slices import Slices
from analysis.score.table import QUARTER, Score
from analysis.theory.voice_leading import FIFTH, OCTAVE
from store.queries.columns import Columns, build_time_columns, format_note_names, transpose_records


def build_slice_columns(score: Score, table: SliceTable, harmonies: Harmonies) -> Columns:
    """Return the columns of `piece_slices`."""
    names = list_chord_names(harmonies)
    moves = zip(table.steps.tolist(), table.stepping.tolist(), strict=True)
    return {
        "position": np.arange(len(table.slices)),
        **build_time_columns(score.bars, table.slices.onset),
        "duration": table.duration / QUARTER,
        "fermata": table.fermata,
        **_build_voicing_columns(table.slices),
        "roughness": table.roughness,
        **transpose_records(ChordNames, [names[row] for row in table.harmony.tolist()]),
        "inversion": harmonies.inversion[table.harmony],
        "bass_degree": table.bass_degree,
        "top_degree": table.top_degree,
        "non_chord_notes": table.non_chord_notes,
        "follows": table.follows,
        "motion": abs(table.steps).sum(axis=1),
        "moves": [" ".join(map(_format_voice_motion, *row, strict=False)) for row in moves],
        "bass_motion": table.bass_motion,
        "top_motion": table.top_motion,
        "parallel_fifths": _format_parallel_parts(score, table, FIFTH),
        "parallel_octaves": _format_parallel_parts(score, table, OCTAVE),
    }


def _build_voicing_columns(slices: Slices) -> Columns:
    names, numbers = format_note_names(slices.notes), list(map(str, slices.notes.midi.tolist()))
    members = slices.members[slices.sounding].tolist()
    names, numbers = [names[note] for note in members], [numbers[note] for note in members]
    spans = list(pairwise([0, *slices.size.cumsum().tolist()]))
    return {
        "size": slices.size,
        "notes": [" ".join(names[start:stop]) for start, stop in spans],
        "pitches": [" ".join(numbers[start:stop]) for start, stop in spans],
        "bass": [names[start] for start, _ in spans],
        "top": [names[stop - 1] for _, stop in spans],
    }


def _format_parallel_parts(score: Score, table: SliceTable, interval: int) -> list[str | None]:
    labels: list[str | None] = [None] * len(table.slices)
    parallels = (parallel for parallel in table.parallels if parallel.interval == interval)
    for row, _, parts in parallels:
        pair = " and ".join(score.parts[part].name or f"part {part + 1}" for part in parts)
        labels[row] = f"{labels[row]}; {pair}" if labels[row] else pair
    return labels


@cache
def _format_voice_motion(semitones: int, is_sounding: bool) -> str:
    return str(semitones) if is_sounding else "."
