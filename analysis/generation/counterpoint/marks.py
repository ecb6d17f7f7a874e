"""Performance marks for the generated voice: slurs and cadential trills."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from analysis.arrays import IntArray
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.role import Role
from analysis.generation.engine import EngineInput
from analysis.io.musicxml.marks import Mark
from analysis.score.frames import Frames
from analysis.score.table import QUARTER, Notes

# The fraction of the solo's beats with one rhythm that must be slurred identically.
MIN_SLUR_PATTERN_FRACTION = 1 / 3
MAX_SLURRED_SEMITONES = 4  # the widest leap under a slur

type Span = tuple[int, int]  # the rows of a slur's first and last notes
type Rhythm = tuple[int, ...]  # a beat's length, and the onsets within it


def generate_marks(
    voice: Notes, request: EngineInput, context: Context, frames: Frames
) -> tuple[Mark, ...]:
    """Return slurs, except for a beginner, and trills, except in first position."""
    level, marks = request.options.level, []
    if not level.long_notes:
        solo = request.solo.notes.drop_grace_notes()
        marks += generate_slurs(voice, solo, request.solo_marks, frames, context.role)
    if not level.first_position:
        marks += generate_trills(voice, request.analysis.cadences.onset, context)
    return tuple(sorted(marks, key=lambda mark: mark.onset))


def generate_slurs(
    voice: Notes, solo: Notes, solo_marks: Iterable[Mark], frames: Frames, role: Role
) -> list[Mark]:
    """Return the slurs of `voice`, from three sources in order of precedence.

    These are the solo's slurs where both parts have the same rhythm, the solo's usual slur pattern
    for a beat's rhythm, and slurs that give the next bar a down-bow.
    """
    slur_ends = {
        mark.onset: mark.end for mark in solo_marks if mark.kind == "slur" and mark.end is not None
    }
    solo_onsets = np.unique(solo.onset)
    distance = np.abs(np.diff(voice.midi))
    legato = voice.end[:-1] == voice.onset[1:]
    slurrable = (legato & (distance > 0) & (distance <= MAX_SLURRED_SEMITONES)).tolist()
    slurred = [False] * len(voice)  # whether each note is slurred to the next
    spans: list[Span] = []

    def try_add_slur(first: int, last: int) -> bool:
        allowed = first < last and all(slurrable[first:last])
        if allowed := allowed and not any(slurred[max(first - 1, 0) : last + 1]):
            slurred[first:last] = [True] * (last - first)
            spans.append((first, last))
        return allowed

    for span in _find_shared_slurs(voice.onset, solo_onsets, slur_ends):
        try_add_slur(*span)
    patterns = _find_slur_patterns(solo_onsets, slur_ends, frames)
    beats = list(_iter_beat_rhythms(voice.onset, frames))
    for row, rhythm in beats:
        lengths = enumerate(pairwise([*rhythm[1:], rhythm[0]]))
        short_notes = [index for index, (start, end) in lengths if end - start < QUARTER // 2]
        default_spans = [(short_notes[0], short_notes[-1])] if short_notes else []
        for first, last in patterns.get(rhythm, default_spans):
            try_add_slur(row + first, row + last)
    if role.open_strings:
        within_beat = {row + index for row, rhythm in beats for index in range(len(rhythm) - 2)}
        for first, stop in _find_bars_without_rests(voice, frames):
            stroke_count = stop - first - sum(slurred[first:stop])
            steps = (
                row for row in range(first, stop - 1) if row in within_beat and distance[row] <= 2
            )
            if stroke_count % 2:
                any(try_add_slur(row, row + 1) for row in steps)
    onset = voice.onset.tolist()
    return [Mark("slur", onset[first], onset[last]) for first, last in sorted(spans)]


def generate_trills(voice: Notes, cadences: IntArray, context: Context) -> list[Mark]:
    """Return a trill for each long note that steps into one of `cadences` under a sparse solo."""
    segments, solo = context.segments, context.solo
    row = np.flatnonzero(np.isin(voice.onset[1:], cadences))
    note, arrival = voice[row], voice[row + 1]
    segment = np.searchsorted(segments.onset, note.end) - 1
    by_step = np.isin(note.midi - arrival.midi, (1, 2, -1) if context.role.descant else (1, 2))
    is_long = (note.end == arrival.onset) & (note.duration >= 3 * QUARTER // 4)
    solo_is_sparse = (solo.attack_count[segment] <= 2) & ~solo.has_trill[segment].any(axis=1)
    high_enough = note.midi >= context.role.lowest + 7
    onsets = note.onset[by_step & is_long & solo_is_sparse & high_enough]
    return [Mark("trill-mark", onset) for onset in onsets.tolist()]


def _iter_beat_rhythms(onsets: IntArray, frames: Frames) -> Iterator[tuple[int, Rhythm]]:
    """Yield the first row and the rhythm of each beat that has at least two onsets."""
    first = np.append(np.searchsorted(onsets, frames.onset), len(onsets))
    offsets = (onsets - frames.onset[frames.find_rows(onsets)]).tolist()
    for (start, stop), length in zip(pairwise(first.tolist()), frames.length.tolist(), strict=True):
        if stop - start > 1:
            yield start, (length, *offsets[start:stop])


def _find_shared_slurs(
    voice_onsets: IntArray, solo_onsets: IntArray, slur_ends: dict[int, int]
) -> Iterator[Span]:
    """Yield the voice's span for each solo slur under which both parts have the same rhythm."""
    times = np.array([*slur_ends.items()], dtype=np.int64).reshape(-1, 2)
    rows, solo_rows = np.searchsorted(voice_onsets, times), np.searchsorted(solo_onsets, times)
    for index in np.flatnonzero(np.diff(rows) == np.diff(solo_rows)):
        (first, last), (start, end) = rows[index].tolist(), solo_rows[index]
        if np.array_equal(voice_onsets[first : last + 1], solo_onsets[start : end + 1]):
            yield first, last


def _find_slur_patterns(
    onsets: IntArray, slur_ends: dict[int, int], frames: Frames
) -> dict[Rhythm, list[Span]]:
    """Return the solo's usual slurs for each beat rhythm; empty if the solo has no slurs."""
    counts_by_rhythm: dict[Rhythm, Counter[tuple[Span, ...]]] = defaultdict(Counter)
    times = onsets.tolist()
    for row, rhythm in _iter_beat_rhythms(onsets, frames) if slur_ends else ():
        beat = times[row : row + len(rhythm) - 1]
        ends = [(index, slur_ends[time]) for index, time in enumerate(beat) if time in slur_ends]
        spans = tuple((index, sum(time <= end for time in beat) - 1) for index, end in ends)
        counts_by_rhythm[rhythm][spans] += 1
    patterns = {}
    for rhythm, counts in counts_by_rhythm.items():
        spans, count = max(counts.items(), key=lambda item: item[1] * bool(item[0]))
        is_usual = count >= MIN_SLUR_PATTERN_FRACTION * counts.total()
        patterns[rhythm] = list(spans) if is_usual else []
    return patterns


def _find_bars_without_rests(voice: Notes, frames: Frames) -> Iterator[Span]:
    """Yield the first row of each bar that has no rest, and the first row of the next bar."""
    downbeats = np.flatnonzero(np.isin(voice.onset, frames.onset[frames.index == 0]))
    rest_count = np.r_[0, np.cumsum(voice.end[:-1] < voice.onset[1:])]
    for first, stop in pairwise(downbeats.tolist()):
        if rest_count[first] == rest_count[stop]:
            yield first, stop
