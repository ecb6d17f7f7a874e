"""The network's input features.

The features are transposition-equivariant: transposing the music only rotates the pitch-class axis.
Pitch heights are relative to the piece's register, so they do not depend on the instrument.
"""

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import FloatArray, IntArray
from analysis.ml.network import Float32Array
from analysis.models.network.voice_features import compute_texture_features, compute_voice_features
from analysis.models.network.windows import compute_local_mean, compute_moving_sum
from analysis.score.frames import SLOTS_PER_FRAME, Frames, find_section_ends
from analysis.score.slices import build_slices
from analysis.score.table import Bars, Notes
from analysis.theory.pitch import spell_pitch_near

# New features go last: a stored network reads only as many as it was fitted on.
CLASS_FEATURE_COUNT = 87
BEAT_FEATURE_COUNT = 46
ACTIVATION_SCALE = 64  # features and activations are multiples of its reciprocal; see `forward`
PITCH_CLASSES = np.arange(12)


def extract_network_features(
    notes: Notes, bars: Bars, frames: Frames
) -> tuple[Float32Array, Float32Array]:
    """Return pitch-class features and beat features. `notes` must have no grace notes.

    The shapes are (frames, 12, CLASS_FEATURE_COUNT) and (frames, BEAT_FEATURE_COUNT).
    """
    class_beats = _compute_class_beats(notes, frames)
    by_class = np.concatenate(
        [
            _compute_slot_features(notes, frames),
            _compute_onset_features(notes, frames),
            _compute_context_features(notes, bars, frames, class_beats),
            compute_voice_features(notes, frames),
        ],
        axis=2,
        dtype=np.float32,
    )
    by_beat = np.column_stack(
        [
            *_compute_metre_features(frames),
            *_compute_form_features(bars, frames),
            *_compute_activity_features(notes, frames),
            *compute_texture_features(notes, frames),
        ]
    )
    return quantize_activations(by_class), quantize_activations(by_beat.astype(np.float32))


def quantize_activations(values: Float32Array) -> Float32Array:
    """Round `values` in place to multiples of 1 / `ACTIVATION_SCALE`, and return them."""
    values *= ACTIVATION_SCALE
    np.rint(values, out=values)
    values /= ACTIVATION_SCALE
    return values


def _compute_slot_features(notes: Notes, frames: Frames) -> FloatArray:
    slices = build_slices(notes, np.maximum.accumulate(frames.slot_times.ravel()))
    row, column = np.nonzero(slices.sounding)
    sounding = np.zeros((len(frames), 12, SLOTS_PER_FRAME))
    sounding[
        row // SLOTS_PER_FRAME, notes.midi[slices.members[row, column]] % 12, row % SLOTS_PER_FRAME
    ] = 1
    sounding[~frames.compound, :, 2:4] = 0
    return sounding


def _compute_class_beats(notes: Notes, frames: Frames) -> FloatArray:
    """Return the beats of each pitch class that start in each frame, at most 2 per note."""
    frame = frames.find_rows(notes.onset)
    beats = np.minimum(notes.duration / frames.length[frame], 2)
    cells = np.bincount(12 * frame + notes.midi % 12, beats, minlength=12 * len(frames))
    return cells.reshape(-1, 12).astype(np.float64)


def _is_group_minimum(values: IntArray, group: IntArray) -> NDArray[np.bool_]:
    minima = np.full(group.max() + 1, values.max())
    np.minimum.at(minima, group, values)
    return np.equal(values, minima[group])


def _compute_onset_features(notes: Notes, frames: Frames) -> Float32Array:
    """Return features of the notes that start in each frame, max-pooled per pitch class."""
    midi, frame = notes.midi, frames.find_rows(notes.onset)
    _, first, event, size = np.unique(
        notes.onset, return_index=True, return_inverse=True, return_counts=True
    )
    low, high = midi[first], midi[first + size - 1]
    # Intervals to and from a chord use its nearest note.
    before, after = np.maximum(event - 1, 0), np.minimum(event + 1, len(first) - 1)
    approach = midi - midi.clip(low[before], high[before])
    departure = midi.clip(low[after], high[after]) - midi
    slices = build_slices(notes, notes.onset[first])
    is_chordal = slices.size[event] > 1
    on_beat = notes.onset == frames.onset[frame]
    depth = (compute_local_mean(midi, frame, len(frames), 3)[frame] - midi) / 10
    register = (np.median(midi) - midi) / 12
    lowest = _is_group_minimum(midi, frame)
    bar = np.cumsum(frames.index == 0)[frame]
    note_features = np.column_stack(
        [
            np.ones(len(notes)),
            on_beat,
            lowest,
            _is_group_minimum(-midi, frame),
            _is_group_minimum(midi, bar),
            _is_group_minimum(-notes.onset, frame),
            is_chordal & (midi == midi[slices.lowest[event]]),
            is_chordal & (midi == midi[slices.highest[event]]),
            depth.clip(0, 2),
            (-depth).clip(0, 2),
            register.clip(0, 2),
            (-register).clip(0, 2),
            on_beat * depth.clip(0, 2),
            (approach > 2) * np.minimum(approach, 14) / 8,
            (approach < -2) * np.minimum(-approach, 14) / 8,
            (departure > 2) * np.minimum(departure, 14) / 8,
            (departure < -2) * np.minimum(-departure, 14) / 8,
            (np.abs(approach) <= 2) & (approach * departure > 0) & (np.abs(departure) <= 2),
            (np.abs(approach) <= 2) & (approach == -departure) & (approach != 0),
            on_beat & (departure < 0) & (departure >= -2),
            on_beat & (departure > 0) & (departure <= 2),
            on_beat & (np.abs(departure) > 2),
            np.minimum(notes.duration / frames.length[frame], 3) / 2,
        ]
    )
    cell = 12 * frame + midi % 12
    order = np.argsort(cell, kind="stable")
    cells, starts = np.unique(cell[order], return_index=True)
    result = np.zeros((12 * len(frames), note_features.shape[1]), dtype=np.float32)
    result[cells] = np.maximum.reduceat(note_features[order], starts)
    return result.reshape(len(frames), 12, -1)


def _compute_context_features(
    notes: Notes, bars: Bars, frames: Frames, class_beats: FloatArray
) -> FloatArray:
    def normalize_profile(weights: FloatArray) -> FloatArray:
        by_class: FloatArray = np.sqrt(3 * weights / (weights.sum(axis=1, keepdims=True) + 0.1))
        return by_class

    bar = np.cumsum(frames.index == 0)
    in_bar = np.zeros((bar[-1] + 1, 12))
    np.add.at(in_bar, bar, class_beats)
    frame = frames.find_rows(notes.onset)
    centre = compute_local_mean(notes.tpc, frame, len(frames), 8)[:, None]
    fifths = spell_pitch_near(PITCH_CLASSES, np.rint(centre).astype(np.int64))
    fifths[frame, notes.midi % 12] = notes.tpc
    sharpness = ((fifths - centre) / 5).clip(-2, 2)
    signature = bars.fifths[frames.bar][:, None] + 2
    downbeats = _find_downbeat_basses(notes, frames)
    columns = [
        np.minimum(class_beats, 2),
        normalize_profile(in_bar)[bar],
        *(
            normalize_profile(compute_moving_sum(class_beats, before, after).clip(0))
            for before, after in ((2, 2), (6, 0), (0, 6), (16, 16))
        ),
        normalize_profile(class_beats.sum(axis=0, keepdims=True)),
        sharpness.clip(0),
        (-sharpness).clip(0),
        (class_beats > 0) * np.abs(sharpness) ** 2 / 2,
        np.abs(spell_pitch_near(PITCH_CLASSES, signature) - signature) <= 3,
        notes.midi[np.searchsorted(notes.onset, notes.onset[-1])] % 12 == PITCH_CLASSES,
        downbeats[downbeats.any(axis=1).argmax()],
        _compute_recency(class_beats > 0),
        _compute_recency(class_beats[::-1] > 0)[::-1],
        _compute_recency(downbeats),
    ]
    return np.stack([np.broadcast_to(column, class_beats.shape) for column in columns], axis=2)


def _find_downbeat_basses(notes: Notes, frames: Frames) -> NDArray[np.bool_]:
    """Return a (frames, 12) mask of the lowest pitch class on each downbeat."""
    rows = np.flatnonzero(frames.index == 0)
    lowest = build_slices(notes, frames.onset[rows]).lowest
    mask = np.zeros((len(frames), 12), dtype=bool)
    mask[rows[lowest >= 0], notes.midi[lowest[lowest >= 0]] % 12] = True
    return mask


def _compute_recency(present: NDArray[np.bool_]) -> FloatArray:
    """Return 1 where a pitch class is `present`, decaying linearly to 0 over six frames."""
    row = np.arange(len(present))[:, None]
    last = np.maximum.accumulate(np.where(present, row, -100), axis=0)
    return (1 - (row - last) / 6).clip(0)


def _compute_metre_features(frames: Frames) -> list[NDArray[np.generic]]:
    index, count, strength = frames.index, frames.count, frames.strength
    return [
        np.ones(len(frames)),
        frames.compound,
        *(strength == level for level in (1, 2, 3)),
        index == 1,
        index == count - 1,
        (index % 3 == 0) & (count % 3 == 0),
        index / count,
        *(count == beats for beats in (1, 2, 3, 4)),
        count > 4,
    ]


def _compute_form_features(bars: Bars, frames: Frames) -> list[NDArray[np.generic]]:
    """Return features of each frame's position in its section and in the piece."""
    ends = np.searchsorted(frames.onset, bars.end[find_section_ends(bars)])
    row = np.arange(len(frames))
    section = np.searchsorted(ends, row, side="right")
    start, last = np.r_[0, ends][section], ends[section] - 1
    downbeats = np.r_[0, np.cumsum(frames.index == 0)]
    bars_elapsed = downbeats[row + 1] - downbeats[start]
    bars_left = downbeats[last + 1] - downbeats[row + 1]
    return [
        bars_elapsed == 0,
        bars_elapsed == 1,
        bars_elapsed % 2 == 0,
        bars_elapsed % 4 == 0,
        bars_left == 0,
        bars_left == 1,
        (1 - (last - row) / 12).clip(0),
        (1 - row / 16).clip(0),
        (1 - row[::-1] / 16).clip(0),
        row / len(frames),
    ]


def _compute_activity_features(notes: Notes, frames: Frames) -> list[NDArray[np.generic]]:
    onsets = np.unique(notes.onset)
    frame = frames.find_rows(onsets)
    has_onset = np.zeros((len(frames), SLOTS_PER_FRAME))
    has_onset[frame, frames.find_slots(onsets)] = 1
    density = np.minimum(np.bincount(frame, minlength=len(frames)), 8) / 4
    note_count = build_slices(notes, frames.onset).size
    return [
        *has_onset.T,
        density,
        np.full(len(frames), density.mean()),
        note_count == 0,
        note_count > 1,
    ]
