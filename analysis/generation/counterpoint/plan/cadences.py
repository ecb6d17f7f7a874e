"""Cadence goals: the onset, pitch class and duration of each arrival of the voice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table, find_run_starts, label_runs
from analysis.harmony.tables import NO_PEDAL, Analysis, Harmonies
from analysis.models.network.prediction import Prediction
from analysis.score.frames import Frames, find_section_ends
from analysis.score.slices import find_top_pitches
from analysis.score.table import Score
from analysis.theory.pitch import get_pitch_class

FREE = -1  # sentinel pitch or pitch class: the search chooses it
# The weight of each kind of estimated cadence. An annotated cadence has weight 1.
CADENCE_WEIGHTS = frozendict({"PAC": 1.0, "IAC": 0.15, "HC": 0.15, "DC": 0.1, "PC": 0.1})
PASSING_CADENCE_CURVE = (-3.3, -2.1), (0, 0.45)  # maps the network's cadence log odds to a weight
ELIDED_ENDING_WEIGHT = 0.2  # for the last downbeat of a section that continues into the next


@dataclass(frozen=True, eq=False)
class CadenceGoals(Table):
    """The voice sounds `bass` from `onset` to `end`, and may then rest until `resume`."""

    onset: IntArray
    end: IntArray
    resume: IntArray
    bass: IntArray  # pitch class
    dominant: IntArray  # the pitch class that must precede `bass`, or `FREE`
    weight: FloatArray  # from 0 to 1


class CadenceGoal(NamedTuple):
    end: int
    resume: int
    bass: int
    dominant: int
    weight: float


def is_annotated(harmonies: Harmonies) -> BoolArray:
    """Return a mask of the chords that are annotated, not estimated. The voice follows them."""
    return harmonies.confidence == 1


def plan_cadence_goals(
    solo: Score, prediction: Prediction, analysis: Analysis, pedal: IntArray
) -> CadenceGoals:
    """Return goals for the analysed cadences, the section endings and passing cadences.

    `pedal` has one value per frame.
    """
    frames = prediction.frames
    cadences = dict(_iter_cadence_goals(solo, frames, analysis))
    endings = dict(_iter_section_endings(solo, frames, analysis.harmonies, cadences))
    harmonies = analysis.harmonies
    unplanned = (pedal == FREE) & ~is_annotated(harmonies)[harmonies.at(frames.onset)]
    passing = dict(_iter_passing_goals(solo, prediction, unplanned))
    rows: list[tuple[float, ...]] = []
    ending_until = held_until = 0
    for onset in sorted({*cadences, *endings, *passing}):
        # No goal may interrupt a section ending, and no passing cadence may interrupt another goal.
        candidates = [cadences.get(onset), passing.get(onset) if onset >= held_until else None]
        strongest = max(filter(None, candidates), key=lambda goal: goal.weight, default=None)
        if arrival := endings.get(onset) or (strongest if onset >= ending_until else None):
            rows.append((onset, *arrival))
            held_until = arrival.resume
            ending_until = arrival.end if onset in endings else ending_until
    *columns, weight = np.array(rows).reshape(-1, 6).T
    onsets, end, resume, bass, dominant = (column.astype(np.int64) for column in columns)
    return CadenceGoals(onsets, end, resume, bass, dominant, weight)


def _iter_cadence_goals(
    solo: Score, frames: Frames, analysis: Analysis
) -> Iterator[tuple[int, CadenceGoal]]:
    cadences = analysis.cadences[analysis.cadences.onset < solo.notes.end.max()]
    rows = analysis.harmonies.at(cadences.onset)
    chords, root_ends = analysis.harmonies[rows], _find_root_spans(analysis.harmonies)[1][rows]
    annotated, perfect = is_annotated(chords), cadences.kind == "PAC"
    use_chord_bass = annotated | (chords.pedal != NO_PEDAL)
    bass = np.select([perfect, use_chord_bass], [cadences.tonic, chords.bass], chords.root)
    authentic = perfect | (np.isin(cadences.kind, ("IAC", "DC")) & ~annotated)
    dominant = np.where(authentic, get_pitch_class(cadences.tonic + 1), FREE)
    for index, onset in enumerate(cadences.onset.tolist()):
        weight = 1.0 if annotated[index] else CADENCE_WEIGHTS[cadences.kind[index]]
        end, resume = _compute_arrival_hold(solo, frames, onset, root_ends[index])
        yield onset, CadenceGoal(end, resume, get_pitch_class(bass[index]), dominant[index], weight)


def _iter_passing_goals(
    solo: Score, prediction: Prediction, allowed: BoolArray
) -> Iterator[tuple[int, CadenceGoal]]:
    """Yield dominant-to-tonic goals with no rest after them.

    They lie where the melody reaches a tonic on a stressed beat and the network gives a cadence
    moderate log odds.
    """
    frames = prediction.frames
    if not prediction.cadence.any():
        return  # the network was trained without cadence labels
    melody = find_top_pitches(solo.notes, frames.onset)
    log_odds = prediction.cadence[np.arange(len(frames)), 0, melody % 12]
    stressed_attack = (frames.strength > 1) & np.isin(frames.onset, solo.notes.onset)
    weight = np.interp(log_odds, *PASSING_CADENCE_CURVE) * (stressed_attack & allowed)
    weight[: frames.count[0]] = 0  # too early for a preceding dominant
    for frame in np.flatnonzero(weight):
        onset, tonic = int(frames.onset[frame]), melody[frame] % 12
        end = min(onset + int(frames.length[frame]), solo.length)
        yield onset, CadenceGoal(end, end, tonic, (tonic + 7) % 12, weight[frame])


def _iter_section_endings(
    solo: Score, frames: Frames, harmonies: Harmonies, cadences: dict[int, CadenceGoal]
) -> Iterator[tuple[int, CadenceGoal]]:
    """Yield a goal on the root of each section's last chord, which preserves half cadences."""
    notes, bars = solo.notes, solo.bars
    root_starts, root_ends = _find_root_spans(harmonies)
    roots, tonics = (get_pitch_class(tpc).tolist() for tpc in (harmonies.root, harmonies.tonic))
    ends = bars.end[find_section_ends(bars)]
    edges: IntArray = np.append(0, ends)
    edge_rows = np.searchsorted(notes.onset, edges)
    for start, end, first, stop in zip(edges, ends, edge_rows, edge_rows[1:], strict=False):
        if first == stop:
            continue
        last_onset = notes.onset[stop - 1]
        frame = int(frames.find_rows(last_onset))
        downbeat = max(frames.onset[max(frame - frames.index[frame], 0)], start)
        if (
            stop == len(notes)
            or end - last_onset >= frames.length[frame]
            or bars.offset[bars.find_rows(end)]
        ):
            row = int(harmonies.at(last_onset))
            beats = np.append(frames.onset[: frame + 1], last_onset)
            onset = beats[np.searchsorted(beats, max(min(root_starts[row], last_onset), downbeat))]
            authentic = roots[row] == tonics[row] and root_starts[row] >= downbeat > 0
            dominant = (tonics[row] + 7) % 12 if authentic else FREE
            solo_end = min(notes.end[first:stop].max(), end)
            yield onset, CadenceGoal(int(solo_end), end, roots[row], dominant, 1.0)
        elif downbeat not in cadences:
            row = int(harmonies.at(downbeat))
            hold = _compute_arrival_hold(solo, frames, downbeat, root_ends[row])
            yield downbeat, CadenceGoal(*hold, roots[row], FREE, ELIDED_ENDING_WEIGHT)


def _find_root_spans(harmonies: Harmonies) -> tuple[IntArray, IntArray]:
    """Return, per row of `harmonies`, the start and end time of its run of equal roots."""
    run, starts = label_runs(harmonies.root), harmonies.onset[find_run_starts(harmonies.root)]
    return starts[run], np.append(starts[1:], harmonies.end[-1])[run]


def _compute_arrival_hold(
    solo: Score, frames: Frames, onset: int, chord_end: int
) -> tuple[int, int]:
    """Return (end, resume): an arrival lasts with its chord, until the next stress's upbeat."""
    frame = int(frames.find_rows(np.array(onset)))
    beat, index = int(frames.length[frame]), int(frames.index[frame])
    group, start = int(frames.group[frame]), int(frames.onset[frame])
    bar_end = start + (int(frames.count[frame]) - index) * beat
    resume = start + (group - index % group) * beat
    while resume < min(chord_end, bar_end):
        resume += group * beat
    resume = min(resume, bar_end, solo.length)
    if resume - start > beat:
        end = max(min(resume - beat, chord_end - (chord_end - start) % beat), start + beat)
    else:
        end = resume - beat // 3 * int(frames.compound[frame])
    first, stop = np.searchsorted(solo.notes.onset, [end, resume])
    solo_holds = first == stop and solo.notes.end[first - 1] >= resume
    return (resume if solo_holds or end <= onset else end), resume
