"""Input features that describe the voices within each slot, and the outer voices of each beat."""

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.ml.network import Float32Array
from analysis.models.network.windows import compute_local_mean
from analysis.score.frames import SLOTS_PER_FRAME, Frames
from analysis.score.slices import build_slices
from analysis.score.staves import compute_staff_indices, is_solo
from analysis.score.table import Notes

STEP_SEMITONES = 2


def compute_voice_features(notes: Notes, frames: Frames) -> Float32Array:
    """Return seven features for each slot of each pitch class, shape (frames, 12, 7 * slots)."""
    features = np.zeros((len(frames), 12, SLOTS_PER_FRAME, 7), dtype=np.float32)
    frame, slot = frames.find_rows(notes.onset), frames.find_slots(notes.onset)
    approach, departure = _compute_melodic_intervals(notes)
    depth = compute_local_mean(notes.midi, frame, len(frames), 3)[frame] - notes.midi
    struck = np.column_stack(
        [
            np.ones(len(notes)),
            (1 + depth / 12).clip(0, 2),
            (approach != 0) & (np.abs(approach) <= STEP_SEMITONES),
            (departure != 0) & (np.abs(departure) <= STEP_SEMITONES),
            (np.abs(approach) + np.abs(departure)).clip(0, 24) / 12,
        ]
    )
    np.maximum.at(features[..., :5], (frame, notes.midi % 12, slot), struck.astype(np.float32))
    slices = build_slices(notes, np.maximum.accumulate(frames.slot_times.ravel()))
    sounding = np.flatnonzero(slices.size)
    frame, slot = np.divmod(sounding, SLOTS_PER_FRAME)
    for column, outer in enumerate((slices.lowest, slices.highest), 5):
        features[frame, notes.midi[outer[sounding]] % 12, slot, column] = 1
    features[~frames.compound, :, 2:4] = 0
    return features.reshape(len(frames), 12, -1)


def compute_texture_features(notes: Notes, frames: Frames) -> list[FloatArray]:
    """Return twelve columns of one value per frame: the density, and the outer staves' rhythm."""
    staff = compute_staff_indices(notes)
    slices = build_slices(notes, frames.onset)
    fermata_counts = np.bincount(frames.find_rows(notes.onset), notes.fermata, len(frames))
    return [
        np.full(len(frames), float(is_solo(notes))),
        np.minimum(slices.size, 6) / 3,
        np.full(len(frames), min(float(slices.size.mean()), 6) / 3),
        np.minimum(fermata_counts, 1.0),
        *_compute_repose(notes[staff == 0], frames),
        *_compute_repose(notes[staff == staff.max()], frames),
    ]


def _compute_repose(notes: Notes, frames: Frames) -> list[FloatArray]:
    """Return, for one staff: its onset on the beat, the wait for the next, and two rest flags."""
    onsets = np.unique(notes.onset)
    following = np.append(onsets, frames.onset[-1] + 4 * frames.length[-1])
    wait = following[np.searchsorted(onsets, frames.onset, side="right")] - frames.onset
    return [
        np.isin(frames.onset, onsets) * 1.0,
        np.minimum(wait / frames.length, 4) / 2,
        *(
            (build_slices(notes, np.maximum.accumulate(times)).size == 0) * 1.0
            for times in (frames.onset, frames.slot_times[:, -1])
        ),
    ]


def _compute_melodic_intervals(notes: Notes) -> tuple[IntArray, IntArray]:
    """Return the semitones into and out of each note, from the nearest pitch on its staff."""
    staff = compute_staff_indices(notes)
    _, event = np.unique(staff * (notes.onset.max() + 1) + notes.onset, return_inverse=True)
    keys = np.sort(event * 256 + notes.midi)
    staff_of_event = np.full(event.max() + 2, -1)
    staff_of_event[event] = staff

    def find_interval_to(other_event: IntArray) -> IntArray:
        target = other_event * 256 + notes.midi
        neighbours = (np.searchsorted(keys, target) - [[1], [0]]).clip(0, len(keys) - 1)
        below, above = keys[neighbours] - target
        nearest = np.where(np.abs(below) < np.abs(above), below, above)
        return np.asarray(nearest * (staff_of_event[other_event] == staff))

    return -find_interval_to(event - 1), find_interval_to(event + 1)
