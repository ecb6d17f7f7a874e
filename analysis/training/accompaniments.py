"""Data augmentation: a melody over an Alberti bass or repeated chords, as in Classical music."""

from dataclasses import replace

import numpy as np

from analysis.arrays import concatenate_tables
from analysis.models.network.prediction import CHORD_CLASSES
from analysis.score.frames import build_frames
from analysis.score.slices import build_slices
from analysis.score.table import Notes
from analysis.theory.pitch import spell_pitch_near
from analysis.training.pieces import TrainingPiece

# The chord tones struck on each division of a beat, counted from the bass (0).
SIMPLE_FIGURES = ("0 2 1 2", "0 1 2 1", "012 012", "0 12", "0 0", "0 2", "0 1 2", "012")
COMPOUND_FIGURES = ("0 1 2", "0 12 12", "0 2 1 2 1 2", "012 012 012")
PASSAGE_BEATS = 12  # each passage keeps the original lower voices, or has one figure
ORIGINAL_RATE = 0.3


def synthesize_accompaniment(piece: TrainingPiece, rng: np.random.Generator) -> TrainingPiece:
    """Return `piece` with its lower voices replaced, in most passages, by a chordal figure."""
    frames = build_frames(piece.bars)
    figures = COMPOUND_FIGURES if frames.compound[0] else SIMPLE_FIGURES
    passage = np.arange(len(frames)) // PASSAGE_BEATS
    choice = rng.integers(len(figures), size=passage[-1] + 1)
    choice[rng.random(len(choice)) < ORIGINAL_RATE] = -1
    columns = []
    for index, figure in enumerate(figures):
        beats, divisions = frames[(choice[passage] == index) & (frames.onset >= 0)], figure.split()
        duration = beats.length // len(divisions)
        for division, tones in enumerate(divisions):
            onset = beats.onset + division * duration
            columns += [(onset, duration, np.full_like(onset, int(tone))) for tone in tones]
    onset, duration, tone = (np.concatenate(column) for column in zip(*columns, strict=True))
    row = piece.find_rows(onset)
    bass_row = build_slices(piece.bass, piece.changes).lowest[row]
    candidates = 43 + (piece.bass.midi[bass_row, None] - 43) % 12 + np.r_[0, 2:20]
    is_tone = CHORD_CLASSES[piece.chords[row, None], candidates % 12]
    is_tone[:, 0] = True
    midi = candidates[np.arange(len(row)), (is_tone.cumsum(axis=1) > tone[:, None]).argmax(axis=1)]
    keys = piece.keys[row]
    centre = spell_pitch_near(keys % 12, piece.bars.fifths[0] + 1) + 2 * (keys < 12)
    added = Notes.from_arrays(onset, duration, midi, spell_pitch_near(midi, centre))
    added = replace(
        added, part=added.part + piece.bass.part[0], staff=added.staff * piece.bass.staff[0]
    )
    added = added[(bass_row >= 0) & (added.end <= piece.bars.end[-1])]

    notes = piece.notes
    on_top = (notes.part == piece.melody.part[0]) & (notes.staff == piece.melody.staff[0])
    kept = notes[on_top | (choice[passage[frames.find_rows(notes.onset)]] < 0)]
    joined = concatenate_tables(kept, added)
    return replace(piece, notes=joined[np.lexsort((joined.midi, joined.part, joined.onset))])
