"""The network's training targets, for each frame of a piece."""

import numpy as np

from analysis.arrays import IntArray
from analysis.models.network.forward import CADENCE_FAMILIES
from analysis.score.frames import EIGHTHS_PER_FRAME, SLOTS_PER_FRAME, Frames
from analysis.score.slices import build_slices
from analysis.score.table import Notes
from analysis.training.pieces import BASS_VOICE, TrainingPiece

SILENT_BASS = 12  # class after the 12 pitch classes
IGNORE_INDEX = -100  # a target that the loss ignores


def build_targets(piece: TrainingPiece, notes: Notes, frames: Frames) -> dict[str, IntArray]:
    """Return the targets by output name. `notes` are the network's input."""
    times = np.maximum.accumulate(frames.slot_times[:, ::2].ravel())
    bass = _build_bass_targets(piece, notes, frames, times)
    if not len(piece.bass):
        bass = {name: np.full_like(target, IGNORE_INDEX) for name, target in bass.items()}
    rows = piece.find_rows(times).reshape(-1, EIGHTHS_PER_FRAME)
    is_labelled = piece.is_labelled[rows]
    is_labelled[~frames.compound, 1] = False
    return (
        bass
        | _build_cadence_targets(piece, frames)
        | {
            "key": np.where(is_labelled, piece.keys[rows], IGNORE_INDEX)[:, 0],
            "chord": np.where(is_labelled, piece.chords[rows], IGNORE_INDEX),
            "inversion": np.where(is_labelled, piece.inversions[rows], IGNORE_INDEX),
        }
    )


def _build_bass_targets(
    piece: TrainingPiece, notes: Notes, frames: Frames, times: IntArray
) -> dict[str, IntArray]:
    bass = piece.bass
    sounding = np.append(bass.midi % 12, SILENT_BASS)[build_slices(bass, times).lowest]
    sounding = sounding.reshape(-1, EIGHTHS_PER_FRAME)
    sounding[~frames.compound, 1] = IGNORE_INDEX
    attack = np.zeros((len(frames), SLOTS_PER_FRAME), dtype=np.int64)
    attack[frames.find_rows(bass.onset), frames.find_slots(bass.onset)] = 1
    attack[~frames.compound, 2:4] = IGNORE_INDEX

    slices = build_slices(piece.notes, frames.onset)
    row, column = np.nonzero(slices.sounding)
    classes = np.zeros((len(frames), 12), dtype=np.int64)
    classes[row, piece.notes.midi[slices.members[row, column]] % 12] = 1

    role = np.full((len(frames), 12, SLOTS_PER_FRAME), IGNORE_INDEX)
    if notes is not piece.notes:
        cells = frames.find_rows(notes.onset), notes.midi % 12, frames.find_slots(notes.onset)
        np.maximum.at(role, cells, notes.voice == BASS_VOICE)
    current, previous = sounding[:, 0], np.r_[SILENT_BASS, sounding[:-1, 0]]
    is_move = (current != SILENT_BASS) & (previous != SILENT_BASS)
    return {
        "bass": np.where(sounding == SILENT_BASS, IGNORE_INDEX, sounding),
        "rest": np.where(sounding == IGNORE_INDEX, IGNORE_INDEX, sounding == SILENT_BASS),
        "attack": attack,
        "texture": classes,
        "approach": np.where(is_move, (current - previous) % 12, IGNORE_INDEX),
        "role": role,
    }


def _build_cadence_targets(piece: TrainingPiece, frames: Frames) -> dict[str, IntArray]:
    cadences = piece.cadences
    frame, root = frames.find_rows(cadences.onset), piece.get_harmony_at(cadences.onset)[1] % 12
    arrivals = np.zeros((len(frames), 12, len(CADENCE_FAMILIES)), dtype=np.int64)
    for family, kinds in enumerate(CADENCE_FAMILIES):
        is_member = np.isin(cadences.kind, kinds)
        arrivals[frame[is_member], root[is_member], family] = 1
    arrivals[~piece.is_labelled[piece.find_rows(frames.onset)] | (not len(cadences))] = IGNORE_INDEX
    perfect = np.where(arrivals[..., 0] == 1, 0, IGNORE_INDEX)
    perfect[frame[cadences.kind == "PAC"], root[cadences.kind == "PAC"]] = 1
    return {"cadence": arrivals, "perfect": perfect}
