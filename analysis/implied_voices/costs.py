"""Perceptual costs of assigning the notes of a solo to streams.

Each rule tests a pair of notes, of which the earlier is the latest note of its stream.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.arrays import BoolArray, FloatArray
from analysis.implied_voices.features import (
    FOURTH,
    MAJOR_THIRD,
    MEMORY_NOTES,
    STEP,
    NoteFeatures,
    NotePairs,
)
from analysis.implied_voices.search import AssignmentCosts
from analysis.implied_voices.table import BASS, SOPRANO, STREAM_NAMES
from analysis.implied_voices.tunes import is_plain_tune
from analysis.score.slices import build_onset_slices
from analysis.score.table import Notes

type PairRule = Callable[[NotePairs], BoolArray]


def is_step(pair: NotePairs) -> BoolArray:
    """A step or a repeated note continues the same stream."""
    return pair.adjacent & (pair.size <= STEP) & ~is_against_drone(pair)


def is_offbeat_step(pair: NotePairs) -> BoolArray:
    """A scale changes stream on a beat, not between beats."""
    return is_step(pair) & ~pair.later.on_beat


def is_resolution(pair: NotePairs) -> BoolArray:
    """A non-chord tone is in the same stream as its stepwise resolution."""
    return is_step(pair) & ~pair.earlier.chord_tone


def is_leading_note_resolution(pair: NotePairs) -> BoolArray:
    """A leading note resolves up to its tonic, even across intervening notes."""
    rises: BoolArray = (pair.semitones == 1) & (pair.later.tpc - pair.earlier.tpc == -5)
    return pair.earlier.leading & rises & pair.has_gap_within(4)


def is_melodic_third(pair: NotePairs) -> BoolArray:
    """A third that is not part of an arpeggio continues the same stream."""
    return pair.adjacent & (pair.size > STEP) & (pair.size <= MAJOR_THIRD) & ~is_arpeggio(pair)


def is_filled_third(pair: NotePairs) -> BoolArray:
    """A third that the next note fills in continues the same stream."""
    next_interval = pair.semitones + pair.later.next_interval
    between: BoolArray = (next_interval * pair.semitones > 0) & (np.abs(next_interval) < pair.size)
    return pair.adjacent & (pair.size <= MAJOR_THIRD) & between


def is_repeated_pitch(pair: NotePairs) -> BoolArray:
    """A pitch repeated within a beat continues the same stream."""
    return (pair.size < 1) & pair.has_gap_within(1) & ~is_against_drone(pair)


def is_delayed_step(pair: NotePairs) -> BoolArray:
    """A step from a note still in memory continues its stream, across intervening notes."""
    return ~pair.adjacent & (pair.size <= STEP) & pair.in_memory


def is_across_drone(pair: NotePairs) -> BoolArray:
    """Where a drone and a melody alternate, each continues its own stream."""
    alternate: BoolArray = pair.row_distance == 2
    return alternate & (pair.size <= FOURTH) & pair.later.near_drone


def is_same_written_voice(pair: NotePairs) -> BoolArray:
    """Notes of one notated voice belong to the same stream."""
    voice = pair.later.written_voice
    same: BoolArray = (voice > 0) & (voice == pair.earlier.written_voice)
    return same & pair.has_gap_within(0) & (pair.size <= FOURTH)


def is_arpeggio(pair: NotePairs) -> BoolArray:
    """A leap between two notes of one chord changes stream."""
    same_chord: BoolArray = pair.earlier.harmony == pair.later.harmony
    both_chord_tones = same_chord & pair.earlier.chord_tone & pair.later.chord_tone
    return pair.adjacent & (pair.size > STEP) & both_chord_tones & (pair.later.written_voice < 1)


def is_against_drone(pair: NotePairs) -> BoolArray:
    """A drone and the melody that moves against it are different streams."""
    differ: BoolArray = pair.earlier.drone != pair.later.drone
    return pair.has_gap_within(0) & differ


def is_simultaneous(pair: NotePairs) -> BoolArray:
    """Overlapping notes belong to different streams."""
    return pair.gap < 0


PROHIBITIVE_COST = 1000.0
# The cost of assigning the two notes to different streams, and to the same stream.
SPLIT_COSTS: frozendict[PairRule, float] = frozendict(
    {
        is_step: 2.2,
        is_offbeat_step: 0.8,
        is_resolution: 1.5,
        is_leading_note_resolution: 2.5,
        is_melodic_third: 1.0,
        is_filled_third: 2.0,
        is_repeated_pitch: 2.0,
        is_delayed_step: 0.8,
        is_across_drone: 4.0,
        is_same_written_voice: 3.0,
    }
)
MERGE_COSTS: frozendict[PairRule, float] = frozendict(
    {is_arpeggio: 0.7, is_against_drone: 4.0, is_simultaneous: PROHIBITIVE_COST}
)
# The cost of a move within a stream, indexed by semitones, and of an entry after a long rest.
UPPER_MOVE_COSTS = np.array([0, 0, 0, 0.5, 0.6, 1.8, 2.0, 2.2, 2.6, 2.7, 3.0, 3.2, 3.2, 3.8])
BASS_MOVE_COSTS = np.array([0, 0, 0, 0.3, 0.3, 0.4, 0.6, 0.4, 0.7, 0.7, 0.8, 0.9, 0.5, 1.2])
UPPER_ENTRY_COST, BASS_ENTRY_COST = 2.0, 0.4
BASS_ARPEGGIO_COST = 0.8  # for rising from a bass note that should be sustained
CROSSING_COST, STALE_CROSSING_COST = 3.0, 0.1
# Typical semitones of tenor, alto and soprano below the highest note within the window.
STREAM_DEPTHS, WINDOW_RADIUS = (12, 8, 3), 10
REGISTER_COST = 0.04  # per semitone from the stream's depth
SOPRANO_DRONE_COST = 1.0  # it would leave no stream for the notes above the drone
BASS_FIGURATION_COST = 1.0  # notes between drone notes only appear low and accented
TUNE_SPLIT_COST = 20.0
NOTES_PER_CHUNK = 512  # bounds the note pairs in memory


def iter_assignment_costs(
    notes: Notes, features: NoteFeatures, bass_log_odds: FloatArray
) -> Iterator[AssignmentCosts]:
    """Yield the stream assignment costs of `notes` in order, one chunk at a time."""
    unary = _compute_unary_costs(notes, features, bass_log_odds)
    for start in range(0, len(notes), NOTES_PER_CHUNK):
        rows = features.row[start : start + NOTES_PER_CHUNK]
        previous = rows[:, None] - 1 - np.arange(MEMORY_NOTES + 1)
        previous[:, MEMORY_NOTES] = -1
        valid = previous >= 0
        pair = NotePairs(features[previous.clip(0)], features[rows[:, None]])
        split_cost = _sum_rule_costs(SPLIT_COSTS, pair)
        merge_cost = _sum_rule_costs(MERGE_COSTS, pair)
        crossing = np.select(
            [is_simultaneous(pair), pair.in_memory],
            [PROHIBITIVE_COST, CROSSING_COST],
            STALE_CROSSING_COST,
        )
        size = pair.size.clip(0, len(UPPER_MOVE_COSTS) - 1)
        rises_in_arpeggio = is_arpeggio(pair) & (pair.semitones > 0)
        bass_cost = BASS_MOVE_COSTS[size] + BASS_ARPEGGIO_COST * rises_in_arpeggio
        yield AssignmentCosts(
            unary=unary[rows],
            follows=np.where(valid, UPPER_MOVE_COSTS[size] + merge_cost, UPPER_ENTRY_COST),
            follows_in_bass=np.where(valid, bass_cost + merge_cost, BASS_ENTRY_COST),
            over=valid * (split_cost + (pair.semitones < 0) * crossing),
            under=valid * (split_cost + (pair.semitones > 0) * crossing),
        )


def _sum_rule_costs(rules: Mapping[PairRule, float], pair: NotePairs) -> FloatArray:
    total = np.zeros(pair.gap.shape)
    for rule, weight in rules.items():
        total += weight * rule(pair)
    return total


def _compute_unary_costs(
    notes: Notes, features: NoteFeatures, bass_log_odds: FloatArray
) -> FloatArray:
    window = sliding_window_view(np.pad(notes.midi, WINDOW_RADIUS), 2 * WINDOW_RADIUS + 1)
    deviation = np.abs((window.max(axis=1) - notes.midi)[:, None] - STREAM_DEPTHS)
    deviation -= deviation.min(axis=1, keepdims=True)
    costs: FloatArray = np.column_stack(
        [-bass_log_odds, REGISTER_COST * deviation * ~features.near_drone[:, None]]
    )
    exceeded_drones = features.drone[:-1][np.diff(features.midi) > 0]
    is_exceeded = np.isin(features.drone, exceeded_drones[exceeded_drones > 0])
    costs[is_exceeded, SOPRANO] += SOPRANO_DRONE_COST
    costs[features.near_drone & (features.drone == 0), BASS] += BASS_FIGURATION_COST
    if is_plain_tune(notes):
        costs[:, BASS:SOPRANO] += TUNE_SPLIT_COST
    return np.asarray(costs + PROHIBITIVE_COST * _find_infeasible_streams(notes))


def _find_infeasible_streams(notes: Notes) -> BoolArray:
    """Return a (notes, streams) mask of streams that leave too few for simultaneous notes."""
    slices = build_onset_slices(notes)
    row, rank = np.nonzero(slices.sounding)
    below, above = np.zeros((2, len(notes)), dtype=np.int64)
    np.maximum.at(below, slices.members[row, rank], rank)
    np.maximum.at(above, slices.members[row, rank], slices.size[row] - 1 - rank)
    stream = np.arange(len(STREAM_NAMES))
    return (stream < below[:, None]) | (stream > SOPRANO - above[:, None])
