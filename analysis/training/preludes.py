"""Data augmentation: arpeggio preludes, a style that dances lack, from a passage's chords.

Each beat becomes a bar or half a bar of one repeated figure, sometimes over a pedal.
"""

from dataclasses import replace

import numpy as np

from analysis.arrays import IntArray
from analysis.models.network.prediction import CHORD_CLASSES
from analysis.score.frames import build_frames
from analysis.score.slices import build_slices
from analysis.score.table import QUARTER, Notes
from analysis.theory.chords import CHORD_TONES
from analysis.theory.keys import MAJOR_SCALE, NATURAL_MINOR_SCALE
from analysis.theory.pitch import spell_pitch_near
from analysis.training.pieces import BASS_VOICE, TrainingPiece

BAR_COUNT = 12
VOICE_COUNT = 5
# (beats, beat type, notes per figure, figures per bar)
METRES = (
    (4, 4, 8, 2),
    (4, 4, 4, 4),
    (3, 4, 12, 1),
    (3, 4, 4, 3),
    (3, 4, 6, 1),
    (2, 2, 8, 1),
    (12, 8, 6, 2),
    (3, 8, 6, 1),
)
BASS_FIRST_RATE, NEIGHBOUR_RATE, PEDAL_RATE = 0.65, 0.3, 0.3


def synthesize_prelude(piece: TrainingPiece, rng: np.random.Generator) -> TrainingPiece:
    """Return a prelude on the chords of `piece`. Its `melody` is already a solo."""
    beats, beat_type, length, figures = METRES[rng.integers(len(METRES))]
    chords_per_bar = 2 if figures % 2 == 0 and rng.random() < 0.4 else 1
    times = build_frames(piece.bars).onset
    bass_row = build_slices(piece.bass, times).lowest
    start = rng.integers(max(len(times) - BAR_COUNT, 1))
    rows = np.resize(np.flatnonzero(bass_row >= 0), start + 2 * BAR_COUNT)[start:][
        : BAR_COUNT * chords_per_bar
    ]
    keys, chords = piece.get_harmony_at(times[rows])
    bass = piece.bass[bass_row[rows]]

    lowest = 42 + (bass.midi - 42 - (shift := rng.integers(-4, 4))) % 12 + shift
    if rng.random() < PEDAL_RATE:
        for row in np.flatnonzero(np.isin((lowest - keys) % 12, (0, 7)))[::2]:
            lowest[row : row + 3] = lowest[row]
    candidates = np.arange(3 + rng.integers(6), 40) + lowest[:, None]
    is_tone = CHORD_CLASSES[chords[:, None], candidates % 12]
    upper = np.take_along_axis(candidates, np.argsort(~is_tone, axis=1, kind="stable"), axis=1)
    midi = np.column_stack([lowest, upper[:, : VOICE_COUNT - 1]])[:, _sample_figure(length, rng)]
    for index in np.flatnonzero(rng.random(length - 2) < NEIGHBOUR_RATE / 2) + 1:
        midi[:, index] = _find_lower_neighbour(midi[:, index + 1], keys)
    midi = np.tile(midi, figures // chords_per_bar)

    span = 4 * QUARTER * beats // beat_type // chords_per_bar
    onsets, note_ticks = np.arange(len(rows)) * span, span // midi.shape[1]
    centre = (spell_pitch_near(keys % 12, piece.bars.fifths[0] + 1) + 2 * (keys < 12))[:, None]
    solo = Notes.from_arrays(
        np.arange(midi.size) * note_ticks,
        np.full(midi.size, note_ticks),
        midi.ravel(),
        spell_pitch_near(midi, centre).ravel(),
    )
    bass_line = Notes.from_arrays(
        onsets, np.full(len(rows), span), lowest, spell_pitch_near(lowest, centre[:, 0])
    )
    zeros = np.zeros(BAR_COUNT, dtype=np.int64)
    bars = replace(
        piece.bars[zeros],
        onset=np.arange(BAR_COUNT) * span * chords_per_bar,
        duration=zeros + span * chords_per_bar,
        offset=zeros,
        beats=zeros + beats,
        beat_type=zeros + beat_type,
        repeat_start=zeros > 0,
        repeat_times=zeros,
        double_bar=zeros > 0,
    )
    voices = np.column_stack([lowest, upper[:, :3]]).ravel()
    notes = Notes.from_arrays(onsets.repeat(4), np.full(len(voices), span), voices, voices * 0)
    is_bass = (chords[:, None] + CHORD_TONES[chords // 12] - lowest[:, None]) % 12 == 0
    labels = (
        onsets,
        keys,
        chords,
        is_bass.argmax(axis=1),
        piece.is_labelled[piece.find_rows(times[rows])],
    )
    solo = replace(solo, voice=np.where(midi == lowest[:, None], BASS_VOICE, 1).ravel())
    return TrainingPiece(bars, solo, bass_line, notes, *labels, piece.cadences[:0])


def _sample_figure(length: int, rng: np.random.Generator) -> IntArray:
    """Return `length` voice indices, counted from the bass (0), which occurs at least once."""
    figure = np.cumsum(rng.choice([1, 1, -1, 2], length)) % (VOICE_COUNT - 1) + 1
    figure[0 if rng.random() < BASS_FIRST_RATE else rng.integers(length)] = 0
    result: IntArray = figure
    return result


def _find_lower_neighbour(midi: IntArray, keys: IntArray) -> IntArray:
    degree = (midi - 1 - keys) % 12
    in_key = np.where(keys < 12, np.isin(degree, MAJOR_SCALE), np.isin(degree, NATURAL_MINOR_SCALE))
    return midi - 2 + in_key
