"""Align two versions of a score bar by bar, and map times and notes from one to the other."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from analysis.score.table import Notes, Score

# Two bars are paired by content if at least this Dice coefficient of their notes is shared.
MIN_BAR_SIMILARITY = 0.3

type _BarNotes = frozenset[tuple[int, int]]  # (ticks from the downbeat, pitch class)


class Span(NamedTuple):
    """The old ticks from `start` to `end`, which are `shift` ticks later in the new score."""

    start: int
    end: int
    shift: int


@dataclass(frozen=True, eq=False)
class Alignment:
    old: Score
    new: Score
    bar_spans: list[Span]  # one for each old measure that has a counterpart
    new_ends: list[int]  # the end of each counterpart, which may be longer than its span

    @cached_property
    def spans(self) -> list[Span]:
        """`bar_spans`, with adjacent spans of equal shift merged."""
        merged: list[Span] = []
        for span in self.bar_spans:
            if merged and (merged[-1].end, merged[-1].shift) == (span.start, span.shift):
                span = span._replace(start=merged.pop().start)
            merged.append(span)
        return merged

    @cached_property
    def shared_note_count(self) -> int:
        """The number of old notes whose pitch class sounds at their mapped onset."""
        mapped = {
            (self.map_time(onset), pitch) for onset, pitch in _collect_attacks(self.old.notes)
        }
        return len(mapped & _collect_attacks(self.new.notes))

    @property
    def containment(self) -> float:
        """The fraction of the shorter score's notes that the other shares, from 0 to 1."""
        note_counts = (len(_collect_attacks(score.notes)) for score in (self.old, self.new))
        return self.shared_note_count / max(min(note_counts), 1)

    def map_time(self, time: int, duration: int = 0) -> int | None:
        """Return the new tick of `time`, or None unless all of `duration` maps in one span."""
        index = bisect_right(self.spans, time, key=lambda span: span.start) - 1
        if index < 0 or time + max(duration, 1) > self.spans[index].end:
            return None
        return time + self.spans[index].shift

    def map_note_rows(self) -> dict[int, int]:
        """Map rows of the old notes to rows of the new, including notes with a corrected pitch."""
        old, new, old_ends = self.old.notes, self.new.notes, self.old.bars.end
        mapping: dict[int, int] = {}
        for (start, _, shift), new_end in zip(self.bar_spans, self.new_ends, strict=True):
            old_end = old_ends[np.searchsorted(old_ends, start, side="right")]
            old_first, old_stop = np.searchsorted(old.onset, [start, old_end]).tolist()
            new_first, new_stop = np.searchsorted(new.onset, [start + shift, new_end]).tolist()
            pairs = _pair_notes(old[old_first:old_stop], new[new_first:new_stop], shift)
            mapping |= {old_first + i: new_first + j for i, j in pairs.items()}
        return mapping


def align_scores(old: Score, new: Score) -> Alignment:
    """Pair the bars of two scores or, if that keeps more notes (as after rebarring), the ticks."""
    spans, new_ends = [], []
    old_downbeats, new_downbeats = (s.bars.onset - s.bars.offset for s in (old, new))
    old_ends, new_bar_ends = old.bars.end.tolist(), new.bars.end.tolist()
    for i, j in _pair_bars(_list_bar_notes(old), _list_bar_notes(new)):
        shift = int(new_downbeats[j] - old_downbeats[i])
        start = int(max(old.bars.onset[i], new.bars.onset[j] - shift))
        if start < (end := min(old_ends[i], new_bar_ends[j] - shift)):
            spans.append(Span(start, end, shift))
            new_ends.append(new_bar_ends[j])
    unshifted = [
        Span(start, min(end, new.length), 0)
        for start, end in zip(old.bars.onset.tolist(), old_ends, strict=True)
        if start < min(end, new.length)
    ]
    by_bar = Alignment(old, new, spans, new_ends)
    by_tick = Alignment(old, new, unshifted, [span.end for span in unshifted])
    return max(by_bar, by_tick, key=lambda alignment: alignment.shared_note_count)


def _collect_attacks(notes: Notes) -> set[tuple[int, int]]:
    return set(zip(notes.onset.tolist(), (notes.midi % 12).tolist(), strict=True))


def _list_bar_notes(score: Score) -> list[_BarNotes]:
    bars, notes = score.bars, score.notes
    rows = bars.find_rows(notes.onset)
    positions = notes.onset - (bars.onset - bars.offset)[rows]
    by_bar = defaultdict(list)
    for row, position, midi in zip(
        *(a.tolist() for a in (rows, positions, notes.midi)), strict=True
    ):
        by_bar[row].append((position, midi % 12))
    return [frozenset(by_bar[row] or [(0, -1)]) for row in range(len(bars))]


def _pair_bars(old: list[_BarNotes], new: list[_BarNotes]) -> list[tuple[int, int]]:
    """Return the pairs of similar bars, and of rewritten bars in gaps of equal length."""
    anchors = [(-1, -1), *_pair_similar_bars(old, new), (len(old), len(new))]
    pairs = []
    for (i, j), (next_i, next_j) in pairwise(anchors):
        step_count = next_i - i if next_i - i == next_j - j else 1
        pairs += [(i + step, j + step) for step in range(step_count)]
    return pairs[1:]


def _pair_similar_bars(old: list[_BarNotes], new: list[_BarNotes]) -> list[tuple[int, int]]:
    """Return the increasing pairs of greatest total similarity; ties go to the earliest bars.

    `difflib` takes the longest match first, which pairs a repeated section with its other copy.
    """
    rows_by_note = defaultdict(list)
    for row, bar in enumerate(new):
        for note in bar:
            rows_by_note[note].append(row)
    new_sizes = np.array(list(map(len, new)))
    totals = np.zeros(len(new) + 1, dtype=np.int64)
    skips_old, skips_new = np.zeros((2, len(old), len(new)), dtype=bool)
    for i, bar in enumerate(old):
        rows = np.array([row for note in bar for row in rows_by_note[note]], dtype=np.int64)
        similarity = 2 * np.bincount(rows, minlength=len(new)) / (len(bar) + new_sizes)
        gain = (1000 * similarity * (similarity >= MIN_BAR_SIMILARITY)).astype(np.int64)
        updated = np.maximum.accumulate(np.r_[0, np.maximum(totals[1:], totals[:-1] + gain)])
        skips_old[i], skips_new[i] = updated[1:] == totals[1:], updated[1:] == updated[:-1]
        totals = updated
    pairs, i, j = [], len(old) - 1, len(new) - 1
    while min(i, j) >= 0:
        if skips_old[i, j]:
            i -= 1
        elif skips_new[i, j]:
            j -= 1
        else:
            pairs.append((i, j))
            i, j = i - 1, j - 1
    return pairs[::-1]


def _pair_notes(old: Notes, new: Notes, shift: int) -> dict[int, int]:
    """Pair the rows of two bars by pitch, then the remaining rows by onset."""
    old_onsets, new_onsets = (old.onset + shift).tolist(), new.onset.tolist()
    has_same_rhythm = set(old_onsets) == set(new_onsets)
    old_keys, new_keys = (
        [(onset * has_same_rhythm, midi) for onset, midi in zip(onsets, notes.midi, strict=True)]
        for onsets, notes in ((old_onsets, old), (new_onsets, new))
    )
    blocks = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_matching_blocks()
    pairs = {i + step: j + step for i, j, size in blocks for step in range(size)}
    unpaired = defaultdict(list)
    for j in sorted(set(range(len(new))) - set(pairs.values())):
        unpaired[new_onsets[j]].append(j)
    for i, onset in enumerate(old_onsets):
        if i not in pairs and unpaired[onset]:
            pairs[i] = unpaired[onset].pop(0)
    return pairs
