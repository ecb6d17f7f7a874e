"""Group pieces that set the same tune, so that no tune leaks into a held-out split.

Bach set many hymn tunes several times, in other keys and metres and with other passing notes, and
the settings share whole phrases. A tune is reduced to n-grams of the intervals between its beats.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.arrays import IntArray
from analysis.errors import UserError
from analysis.score.metre import build_beat_grid
from analysis.score.slices import build_slices
from analysis.score.table import Score

NGRAM_LENGTH = 6  # intervals
MIN_SHARED_FRACTION = 0.35  # of the shorter tune's n-grams
MIN_NGRAM_COUNT = 8  # keeps a short fragment from matching every tune


def extract_tune_ngrams(score: Score) -> IntArray:
    """Return the interval n-grams of the soprano part or, if there is none, the top notes."""
    notes = score.notes
    sopranos = [n for n, part in enumerate(score.parts) if part.name.lower().startswith("sopran")]
    if sopranos:
        notes = notes[notes.part == sopranos[0]]
    top = build_slices(notes, build_beat_grid(score.bars).onset).highest
    return encode_interval_ngrams(notes.midi[top[top >= 0]])


def encode_interval_ngrams(tune: IntArray) -> IntArray:
    """Return the distinct interval n-grams of `tune` as integers, ignoring repeated notes."""
    intervals = np.diff(tune) % 12
    intervals = intervals[intervals > 0]
    if len(intervals) < NGRAM_LENGTH:
        return np.zeros(0, dtype=np.int64)
    return np.unique(sliding_window_view(intervals, NGRAM_LENGTH) @ 12 ** np.arange(NGRAM_LENGTH))


def group_tunes(tunes: Sequence[IntArray]) -> IntArray:
    """Return a 0-based group for each piece's n-grams. Grouping is transitive."""
    pieces_by_ngram: defaultdict[int, list[int]] = defaultdict(list)
    group = np.arange(len(tunes))  # lowest piece index in each piece's group
    for piece, tune in enumerate(tunes):
        postings = [pieces_by_ngram[ngram] for ngram in tune.tolist()]
        for other, shared_count in Counter(chain.from_iterable(postings)).items():
            min_size, max_size = sorted((len(tune), len(tunes[other])))
            threshold = min(MIN_SHARED_FRACTION * max(min_size, MIN_NGRAM_COUNT), max_size)
            if shared_count >= threshold and group[piece] != group[other]:
                first, second = sorted(group[[piece, other]])
                group[group == second] = first
        for pieces in postings:
            pieces.append(piece)
    return np.unique(group, return_inverse=True)[1]


def assign_folds(groups: IntArray, fold_count: int, seed: int) -> IntArray:
    """Return a fold for each piece, keeping each group whole and fold sizes about equal."""
    group_ids, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(group_ids) < fold_count:
        raise UserError(
            f"{fold_count} folds need as many different tunes; the corpus has {len(group_ids)}"
        )
    shuffled = np.random.default_rng(seed).permutation(len(group_ids))
    fold = np.empty(len(group_ids), dtype=np.int64)
    fold_sizes = np.zeros(fold_count, dtype=np.int64)
    for group_index in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold[group_index] = fold_sizes.argmin()
        fold_sizes[fold[group_index]] += sizes[group_index]
    return fold[group]
