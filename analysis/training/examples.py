"""One epoch of training examples: each piece in full, and as newly synthesized solos."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.models.network.features import ACTIVATION_SCALE, extract_network_features
from analysis.score.frames import build_frames
from analysis.score.table import Notes
from analysis.training.accompaniments import synthesize_accompaniment
from analysis.training.pieces import TrainingPiece
from analysis.training.preludes import synthesize_prelude
from analysis.training.solos import synthesize_path, synthesize_solo
from analysis.training.targets import build_targets

type Example = dict[str, NDArray[Any]]  # features and targets, one row per frame

# The fraction of the pieces that each epoch shows in each form.
SOLO_RATE, PATH_RATE, PRELUDE_RATE, ACCOMPANIMENT_RATE = 0.55, 0.15, 0.2, 0.12
RESCALE_RATE = 0.3


def iter_examples(
    pieces: Sequence[TrainingPiece],
    full_rate: float,
    rng: np.random.Generator,
    *,
    solo_factor: float = 1,
) -> Iterator[Example]:
    """Yield one epoch's examples. A fraction `full_rate` of `pieces` is shown as written.

    `solo_factor` scales the rates of all synthesized forms.
    """
    for piece in pieces:
        if rng.random() < RESCALE_RATE:
            piece = _rescale_piece(piece)
        if rng.random() < full_rate or not len(piece.bass):
            yield build_example(piece, piece.notes)
        if not len(piece.bass) or rng.random() >= solo_factor:
            continue
        for rate, synthesize in ((SOLO_RATE, synthesize_solo), (PATH_RATE, synthesize_path)):
            if rng.random() < rate:
                yield build_example(piece, synthesize(piece, build_frames(piece.bars), rng))
        if rng.random() < PRELUDE_RATE:
            prelude = synthesize_prelude(piece, rng)
            yield build_example(prelude, prelude.melody)
        if rng.random() < ACCOMPANIMENT_RATE:
            accompanied = synthesize_accompaniment(piece, rng)
            yield build_example(accompanied, accompanied.notes)


def build_example(piece: TrainingPiece, notes: Notes) -> Example:
    """Return the features of `notes`, times `ACTIVATION_SCALE`, and the targets, as bytes."""
    frames = build_frames(piece.bars)
    by_class, by_beat = extract_network_features(notes, piece.bars, frames)
    targets = build_targets(piece, notes, frames)
    return {name: values.astype(np.int8) for name, values in targets.items()} | {
        "by_class": (by_class * ACTIVATION_SCALE).astype(np.uint8),
        "by_beat": (by_beat * ACTIVATION_SCALE).astype(np.uint8),
    }


def _rescale_piece(piece: TrainingPiece) -> TrainingPiece:
    beats_per_note = len(build_frames(piece.bars)) / len(np.unique(piece.notes.onset))
    if beats_per_note > 0.35 and piece.bars.beat_type.max() <= 4:
        return piece.scale_durations(1, 2)
    return piece.scale_durations(2, 1) if (piece.bars.beat_type % 2 == 0).all() else piece
