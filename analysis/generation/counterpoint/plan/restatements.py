"""Passages that the solo restates, exactly or in sequence, and the voice's common answer."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.plan.segments import Segments
from analysis.generation.sequences import is_restatement
from analysis.score.frames import Frames
from analysis.score.repeated_bars import MIN_BAR_NOTES
from analysis.score.table import Notes
from analysis.theory.pitch import get_letter_index

MAX_REGRET = 8.0  # nats that one beat can count against an answer


@dataclass(frozen=True, eq=False)
class Restatements(Table):
    """Per-segment columns. A statement is a bar, or half of a long bar."""

    model: IntArray  # the corresponding beat of the first statement
    shift: IntArray  # transposition from `model`, in scale steps up
    statement: IntArray  # the first frame of the segment's statement
    restated: BoolArray  # another segment has the same `model`


def find_restatements(
    notes: Notes, frames: Frames, segments: Segments, source: IntArray, pedal: IntArray
) -> Restatements:
    """Find restatements, except over a `pedal`. `source` is the frame that each frame repeats."""
    model, shift = source.copy(), np.zeros_like(source)
    bar_starts, half_bar_starts = (
        np.union1d(0, np.flatnonzero(frames.strength >= min_strength)) for min_strength in (3, 2)
    )
    # Later passes override earlier ones: a sequence of adjacent bars has the highest priority.
    for starts, lag in ((bar_starts, 4), (bar_starts, 2), (half_bar_starts, 1), (bar_starts, 1)):
        stops = np.append(starts[1:], len(frames))
        edges = np.append(frames.onset[starts], frames.onset[-1] + frames.length[-1])
        first_row = np.searchsorted(notes.onset, edges)
        letter = get_letter_index(np.append(notes.tpc, 0)[first_row[:-1]])
        steps = (letter - np.roll(letter, lag)) % 7
        matches = is_restatement(notes, edges, lag=lag) & (steps != 0)
        matches &= np.diff(first_row) >= MIN_BAR_NOTES
        matches &= stops - starts == np.roll(stops - starts, lag)
        if lag > 1:  # require two consecutive bars, as one can match by chance
            pair = matches & np.roll(matches, -1) & (steps == np.roll(steps, -1))
            matches = pair | np.roll(pair, 1)
        for span in np.flatnonzero(matches):
            model[starts[span] : stops[span]] = np.arange(starts[span - lag], stops[span - lag])
            shift[starts[span] : stops[span]] = steps[span]
    while (model[model] != model).any():
        model, shift = model[model], shift + shift[model]
    frame, eligible = segments.frame, segments.is_full_beat & (pedal == FREE)
    model = np.where(eligible, model[frame], len(frames) + np.arange(len(segments)))
    return Restatements(
        model=model,
        shift=shift[frame],
        statement=half_bar_starts[np.searchsorted(half_bar_starts, frame, side="right") - 1],
        restated=np.bincount(model)[model] > 1,
    )


def find_deviating_candidates(
    restated: Restatements,
    segments: IntArray,
    contour: IntArray,
    cost: FloatArray,
    chosen: IntArray,
) -> BoolArray:
    """Return a mask of the candidates that differ from their passage's best common answer.

    Per candidate, `segments` is its segment and `contour` is a transposition-invariant code.
    `chosen` is the candidate that each segment selected independently; each statement proposes its
    own answer.
    """
    contours, contour = np.unique(contour, return_inverse=True)
    keys, key_index = np.unique(segments * len(contours) + contour, return_inverse=True)
    min_cost = np.full(len(keys), np.inf)
    np.minimum.at(min_cost, key_index, cost)
    chosen_cost = np.zeros(len(restated))
    chosen_cost[segments[chosen]] = cost[chosen]
    segment, key_contour = np.divmod(keys, len(contours))
    saving = MAX_REGRET - (min_cost - chosen_cost[segment]).clip(0, MAX_REGRET)
    answer_code = restated.model[segment] * len(contours) + key_contour
    answers, answer = np.unique(answer_code, return_inverse=True)
    total_saving = np.bincount(answer, saving, len(answers))[answer[key_index[chosen]]]

    chosen_segment = segments[chosen]
    statement, model = restated.statement[chosen_segment], restated.model[chosen_segment]
    order = np.lexsort((-statement, np.bincount(statement, total_saving)[statement], model))
    best_contour = np.zeros(restated.model.max() + 1, dtype=np.int64)
    best = order[np.diff(model[order], append=-1) != 0]
    best_contour[model[best]] = contour[chosen[best]]
    return contour != best_contour[restated.model[segments]]
