"""Compare the notes of two scores or voices for equality or similarity."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from analysis.arrays import BoolArray
from analysis.score.table import Notes, Score


def is_main_note(notes: Notes) -> BoolArray:
    """Return a mask of each chord's lowest note, excluding notes that start while it sounds."""
    is_main, previous_end = np.zeros(len(notes), dtype=bool), 0
    for row, (onset, end) in enumerate(zip(notes.onset.tolist(), notes.end.tolist(), strict=True)):
        if previous_end <= onset < end:
            is_main[row], previous_end = True, end
    return is_main


def select_main_notes(notes: Notes) -> Notes:
    """Reduce a part with double stops to the single notes that metrics and figures use."""
    return notes[is_main_note(notes)]


def has_matching_note(notes: Notes, others: Notes) -> BoolArray:
    """Return a mask of `notes` that match one of `others` in onset, duration and pitch."""
    other_rows = set(_list_note_tuples(others))
    return np.array([note in other_rows for note in _list_note_tuples(notes)], dtype=bool)


def has_same_notes(first: Notes, second: Notes) -> bool:
    return set(_list_note_tuples(first)) == set(_list_note_tuples(second))


def compute_note_similarity(first: Notes, second: Notes) -> float:
    """Return the Dice coefficient of the (onset, pitch) pairs of `first` and `second`."""
    first_set, second_set = (
        {(onset, midi) for onset, _, midi in _list_note_tuples(n)} for n in (first, second)
    )
    return 2 * len(first_set & second_set) / max(len(first_set) + len(second_set), 1)


def compute_melodic_similarity(first: Sequence[int], second: Sequence[int]) -> float:
    """Return the fraction of pitch classes that two melodies share in order, ignoring rhythm."""
    first, second = ([midi % 12 for midi in melody] for melody in (first, second))
    return SequenceMatcher(None, first, second, autojunk=False).ratio()


def _list_note_tuples(notes: Notes) -> list[tuple[int, int, int]]:
    columns = notes.onset.tolist(), notes.duration.tolist(), notes.midi.tolist()
    return list(zip(*columns, strict=True))


def compute_solo_similarity(duet: Score, piece: Score) -> float:
    """Return the similarity of the duet's first parts to `piece`; 0 if bar durations differ."""
    if not np.array_equal(duet.bars.duration, piece.bars.duration):
        return 0
    solo_notes = duet.notes[duet.notes.part < len(piece.parts)]
    return compute_note_similarity(solo_notes.drop_grace_notes(), piece.notes.drop_grace_notes())
