"""Features of the default model: each degree above the bass, its voice leading and its context.

No feature depends on the key, the number of voices or the staff layout.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.figured_bass.comparison import IMPLIED_NUMBERS
from analysis.figured_bass.texture import DEGREES, Texture

ABSENT = -20  # sentinel for a degree that no voice sounds, and for motion from or to a rest
SUMMARY_COLUMN_COUNT = 6  # a degree's interval, accidental, and motion and time before and after
MAX_MOTION_SEMITONES = 5  # wider leaps are clipped to this


@dataclass(frozen=True, eq=False)
class FigureFeatures(Table):
    context: NDArray[np.float32]  # (slices, columns)
    degrees: NDArray[np.float32]  # (slices, 7, columns)
    eligible: BoolArray  # (slices, 7): the degree sounds, and the omission rules may keep it

    @property
    def flat(self) -> NDArray[np.float32]:
        return np.hstack([self.context, self.degrees.reshape(len(self), -1)])

    @property
    def summary(self) -> NDArray[np.float32]:
        """The context and the first `SUMMARY_COLUMN_COUNT` columns of every degree."""
        degrees = self.degrees[:, :, :SUMMARY_COLUMN_COUNT].reshape(len(self), -1)
        return np.hstack([self.context, degrees])


def extract_figure_features(texture: Texture) -> FigureFeatures:
    sounding = texture.by_degree >= 0
    degrees = np.stack(_build_degree_columns(texture), axis=2, dtype=np.float32)
    degrees[~sounding] = ABSENT
    # An implied degree is retained if the degree above it sounds, or was just suspended.
    retained = np.roll(sounding | shift_slices(texture.suspended, -1), -1, axis=1) | texture.altered
    return FigureFeatures(
        context=np.column_stack(_build_context_columns(texture)).astype(np.float32),
        degrees=degrees,
        eligible=sounding & (retained | ~np.isin(DEGREES, list(IMPLIED_NUMBERS))),
    )


def shift_slices(values: NDArray[Any], offset: int) -> NDArray[Any]:
    """Return `values` from `offset` slices later, repeating the first or last at the edges."""
    return np.take(values, np.arange(len(values)) + offset, axis=0, mode="clip")


def _compute_clipped_motion(texture: Texture) -> tuple[IntArray, IntArray]:
    approach = texture.approach.clip(-MAX_MOTION_SEMITONES, MAX_MOTION_SEMITONES)
    departure = texture.departure.clip(-MAX_MOTION_SEMITONES, MAX_MOTION_SEMITONES)
    approach[texture.previous < 0] = ABSENT
    departure[texture.following < 0] = ABSENT
    return approach, departure


def _ticks_to_beats(texture: Texture, ticks: IntArray) -> FloatArray:
    beats: FloatArray = (ticks.T / texture.beat_length).T.clip(0, 3)
    return beats


def _find_reference_slices(texture: Texture) -> list[IntArray]:
    """Return indices of the previous and next slice and of this, the next and the previous beat."""
    index = np.arange(len(texture))
    beat_onset = texture.onset - texture.position % texture.beat_length
    times = (beat_onset + step * texture.beat_length for step in (0, 1, -1))
    beat_slices = [(texture.onset.searchsorted(time, side="right") - 1).clip(0) for time in times]
    return [shift_slices(index, -1), shift_slices(index, 1), *beat_slices]


def _build_degree_columns(texture: Texture) -> list[NDArray[Any]]:
    rows, notes, onset = texture.by_degree, texture.notes, texture.onset[:, None]
    bass, tpc = texture.bass[:, None], texture.degree_tpc
    approach, departure = _compute_clipped_motion(texture)
    top_midi = notes.midi[texture.slices.highest][:, None]
    height = notes.midi[rows] - notes.midi[bass]
    has_degree = texture.member_degree[:, :, None] == DEGREES
    return [
        tpc - texture.bass_tpc[:, None],
        (tpc - texture.diatonic_tpc) // 7,
        approach[rows],
        departure[rows],
        _ticks_to_beats(texture, onset - notes.onset[rows]),
        _ticks_to_beats(texture, notes.end[rows] - onset),
        approach[texture.previous[rows]],
        departure[texture.following[rows]],
        _ticks_to_beats(texture, notes.duration[texture.previous[rows]]),
        np.sign(notes.end[rows] - notes.end[bass]),
        notes.end[rows] == shift_slices(onset, 1),
        texture.suspended,
        np.roll(shift_slices(texture.suspended, -1), -1, axis=1),
        (top_midi - notes.midi[rows]).clip(0, 24),
        (height - height.min(axis=1, where=rows >= 0, initial=99, keepdims=True)).clip(0, 24),
        (has_degree & ~texture.doubles_bass[:, :, None]).sum(axis=1).clip(0, 3),
        (has_degree & texture.attacked[:, :, None]).any(axis=1),
        *(texture.contains_tpc(tpc, slices) for slices in _find_reference_slices(texture)),
    ]


def _build_context_columns(texture: Texture) -> list[NDArray[Any]]:
    notes, bass, onset, members = texture.notes, texture.bass, texture.onset, texture.slices.members
    approach, departure = _compute_clipped_motion(texture)
    bars = texture.bars[texture.bars.find_rows(onset)]
    length = _ticks_to_beats(texture, np.diff(onset, append=notes.end.max()))
    attack_count = (texture.independent & texture.attacked).sum(axis=1)
    attacked = attack_count / texture.independent.sum(axis=1).clip(1)
    fermata = np.asarray((notes.fermata[members] & texture.slices.sounding).any(axis=1))
    strength = np.select(
        [texture.position % unit == 0 for unit in (bars.full_length, 2 * texture.beat_length)]
        + [texture.on_beat, 2 * texture.position % texture.beat_length == 0],
        [4, 3, 2, 1],
    )
    quality = texture.degree_tpc - texture.bass_tpc[:, None]
    quality = np.where(texture.by_degree < 0, ABSENT, quality)
    windowed = (strength, length, attacked, texture.bass_held)
    bass_tpc = texture.bass_tpc[:, None]
    return [
        *(shift_slices(column, offset) for column in windowed for offset in (-1, 0, 1)),
        *(shift_slices(fermata, offset) for offset in (-1, 0, 1, 2)),
        *(shift_slices(quality, offset) for offset in (-1, 1)),
        texture.same_bass,
        shift_slices(texture.same_bass, 1),
        approach[bass],
        departure[bass],
        approach[texture.previous[bass]],
        departure[texture.following[bass]],
        _ticks_to_beats(texture, onset - notes.onset[bass]),
        _ticks_to_beats(texture, notes.end[bass] - onset),
        _ticks_to_beats(texture, notes.duration[texture.previous[bass]]),
        texture.bass_tpc - texture.signature,
        bars.beats % 3 == 0,
        texture.slices.size.clip(5, 7),
        *(texture.contains_tpc(bass_tpc, slices) for slices in _find_reference_slices(texture)),
    ]
