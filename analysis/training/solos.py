"""Data augmentation: rewrite a keyboard's right hand as unaccompanied string writing.

A solo sometimes includes its bass: it dips to it, plays it in a chord, or follows it while the
melody rests. Each call samples a rate for each technique, so that the network learns to infer from
the solo how reliably its low notes indicate the bass.
"""

from dataclasses import replace

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.ml.viterbi import decode_viterbi
from analysis.models.network.windows import compute_local_mean
from analysis.score.frames import Frames
from analysis.score.slices import build_onset_slices, build_slices
from analysis.score.table import Notes
from analysis.theory.chords import CHORD_TONES
from analysis.theory.pitch import spell_pitch_near
from analysis.training.pieces import BASS_VOICE, TrainingPiece

MELODY_ONLY_RATE = 0.15  # fraction of solos with no bass notes
# Maximum rates at which the bass replaces the melody on a beat, replaces it after a beat, fills its
# gaps, replaces a whole span, or sounds under it in a multiple stop.
MAX_DIP, MAX_LATE_DIP, MAX_FILL, MAX_RUN, MAX_STOP = 0.7, 0.25, 0.9, 0.25, 0.7
BEAT_STRENGTH_WEIGHTS = np.array([0.35, 0.5, 0.7, 1.0])
# A path's preference for each melodic interval, by semitones.
INTERVAL_SCORES = -np.array([2, 0, 0, 0.5, 0.6, 0.8, 1.4, 1, 1.2, 1.1, 1.5, 2, 1.3, *[2] * 8, 4])
MAX_BROKEN, MAX_DISPLACED, MAX_THINNED = 0.2, 0.12, 0.4  # rates of melody variations


def extract_top_notes(notes: Notes) -> Notes:
    """Return the highest note at each onset."""
    return notes[np.diff(notes.onset, append=notes.onset[-1] + 1) > 0]


def synthesize_solo(piece: TrainingPiece, frames: Frames, rng: np.random.Generator) -> Notes:
    melody, bass = _vary_melody(extract_top_notes(piece.melody), piece, frames, rng), piece.bass
    if rng.random() < MELODY_ONLY_RATE:
        top = piece.melody
        plain = Notes.from_arrays(top.onset, top.duration, top.midi, top.tpc)
        return plain if rng.random() < 0.5 else _trim_overlaps(melody, melody.onset)
    times = np.union1d(melody.onset, bass.onset)
    frame = frames.find_rows(times)
    top_row = np.searchsorted(melody.onset, times, side="right") - 1
    bass_row = build_slices(bass, times).lowest
    has_melody, has_bass = np.isin(times, melody.onset), np.isin(times, bass.onset)
    weight = (times == frames.onset[frame]) * BEAT_STRENGTH_WEIGHTS[frames.strength[frame]]
    is_long = has_melody & (4 * melody.duration[top_row] >= 3 * frames.length[frame])
    dip_rate, late_dip_rate, fill_rate, run_rate = rng.random(4) * (
        MAX_DIP,
        MAX_LATE_DIP,
        MAX_FILL,
        MAX_RUN,
    )
    stop_rate = MAX_STOP * rng.random() ** 2

    # Solos repeat figures, so one random draw applies to the same bar position for several bars.
    passage = np.cumsum(frames.index == 0)[frame] // rng.choice([1, 2, 4, 8])
    offset = times - frames.onset[frame - frames.index[frame].clip(None, frame)]
    group = np.unique(np.column_stack([passage, offset]), axis=0, return_inverse=True)[1]

    def sample_groups(rate: object) -> BoolArray:
        mask: BoolArray = np.less(rng.random(len(times))[group], np.asarray(rate))
        return mask

    def sample_spans(rate: float, beats: int) -> BoolArray:
        return (rng.random(len(frames)) < rate)[frame // beats]

    in_run = sample_spans(run_rate, int(rng.integers(1, 5)))
    in_run &= np.bincount(frame, has_bass)[frame] >= np.bincount(frame, has_melody)[frame] / 2
    late = (
        (weight == 0)
        & has_melody
        & sample_groups(late_dip_rate / 2)
        & (bass.onset[bass_row] <= frames.onset[frame])
    )
    use_bass = (bass_row >= 0) & (
        (has_bass & (in_run | (~has_melody & sample_spans(fill_rate, 2))))
        | (has_melody & ~is_long & sample_groups(dip_rate * weight))
        | late
    )
    use_melody = has_melody & ~use_bass & ~in_run
    stopped = use_melody & (bass_row >= 0) & sample_groups(stop_rate * weight * (1 + is_long))

    mean_pitch = compute_local_mean(
        melody.midi[top_row.clip(0)], np.arange(len(times)), len(times), 3
    )
    ceiling = np.rint(mean_pitch - rng.uniform(0, 7)).astype(np.int64)
    ceiling = np.where(stopped, melody.midi[top_row] - rng.integers(3, 10), ceiling)
    has_low = use_bass | stopped
    inner = _select_inner_notes(piece.notes, times[stopped & sample_groups(0.6)], melody)
    onset = np.r_[times[use_melody], times[has_low], inner.onset]
    end = np.r_[melody.end[top_row[use_melody]], bass.end[bass_row[has_low]], inner.end]
    midi = np.r_[
        melody.midi[top_row[use_melody]],
        _transpose_below(bass.midi[bass_row[has_low]], ceiling[has_low]),
        inner.midi,
    ]
    tpc = np.r_[melody.tpc[top_row[use_melody]], bass.tpc[bass_row[has_low]], inner.tpc]
    if not len(onset):
        return melody
    voice = np.repeat([1, BASS_VOICE, 1], [int(use_melody.sum()), int(has_low.sum()), len(inner)])
    solo = replace(Notes.from_arrays(onset, end - onset, midi, tpc), voice=voice)
    solo = solo[np.lexsort((midi, onset))]
    return _trim_overlaps(solo, np.unique(onset))


def synthesize_path(piece: TrainingPiece, frames: Frames, rng: np.random.Generator) -> Notes:
    """Return a random path through all voices that prefers steps and, on strong beats, the bass."""
    slices = build_onset_slices(piece.notes)
    notes, times = piece.notes[slices.members], slices.onset
    in_bass = np.zeros_like(slices.sounding)
    in_bass[:, 0] = build_slices(piece.bass, times).size > 0
    # The outer voices are moved to within about a tenth of each other, as on one instrument.
    gap = np.median(piece.melody.midi) - np.median(piece.bass.midi) - rng.uniform(7, 15)
    midi = notes.midi + 12 * max(round(gap / 12), 0) * in_bass
    frame = frames.find_rows(times)
    accent = (times == frames.onset[frame]) * BEAT_STRENGTH_WEIGHTS[frames.strength[frame]]
    scores = rng.gumbel(size=midi.shape) * 0.6 + 2.5 * (notes.onset == times[:, None])
    scores += in_bass * (rng.uniform(-2, -0.5) + rng.uniform(1, 4) * accent[:, None])
    scores[~slices.sounding] = -np.inf
    sizes = np.abs(midi[1:, None, :] - midi[:-1, :, None]).clip(max=len(INTERVAL_SCORES) - 1)
    chosen = np.arange(len(times)), decode_viterbi(scores, INTERVAL_SCORES[sizes])
    solo = Notes.from_arrays(times, notes.end[chosen] - times, midi[chosen], notes.tpc[chosen])
    return _trim_overlaps(replace(solo, voice=np.where(in_bass[chosen], BASS_VOICE, 1)), times)


def _vary_melody(
    melody: Notes, piece: TrainingPiece, frames: Frames, rng: np.random.Generator
) -> Notes:
    """Return a random variation of `melody` on the same harmony, to prevent memorization.

    Some beats lose their shortest notes, some arpeggiate the chord instead of the melody, and some
    move by an octave.
    """
    frame, slot = frames.find_rows(melody.onset), frames.find_slots(melody.onset)

    def sample_spans(max_rate: float, beats: int) -> BoolArray:
        return (rng.random(len(frames)) < max_rate * rng.random())[frame // beats]

    _, chords = piece.get_harmony_at(melody.onset)
    chord_tone = (chords + CHORD_TONES[chords // 12, rng.integers(4, size=len(melody))]) % 12
    broken = sample_spans(MAX_BROKEN, int(rng.integers(1, 5)))
    midi = melody.midi + broken * ((chord_tone - melody.midi + 7) % 12 - 7)
    centre = np.rint(compute_local_mean(melody.tpc, frame, len(frames), 4)).astype(np.int64)
    tpc = np.where(midi == melody.midi, melody.tpc, spell_pitch_near(midi, centre[frame]))
    leaps = np.cumsum(np.abs(np.diff(midi, prepend=midi[0])) > 2)
    midi -= 12 * (rng.random(len(melody)) < MAX_DISPLACED * rng.random())[leaps]
    keep = ~(sample_spans(MAX_THINNED, 2) & (slot % 2 == 1))
    keep[0] = True
    rows = np.flatnonzero(keep)
    end = np.maximum.reduceat(melody.end, rows)
    return Notes.from_arrays(melody.onset[rows], end - melody.onset[rows], midi[rows], tpc[rows])


def _transpose_below(midi: IntArray, ceiling: IntArray) -> IntArray:
    """Move each pitch to the octave just below its `ceiling`, preserving stepwise motion."""
    result = ceiling - (ceiling - midi) % 12
    for row in np.flatnonzero(np.abs(np.diff(midi)) <= 2) + 1:
        stepwise = result[row - 1] + midi[row] - midi[row - 1]
        if -16 < stepwise - ceiling[row] < 4:
            result[row] = stepwise
    return result


def _select_inner_notes(notes: Notes, times: IntArray, melody: Notes) -> Notes:
    """Return one inner voice of the chord at each of `times`, just below `melody`."""
    slices = build_slices(notes, times)
    has_inner = slices.size > 2
    inner, times = notes[slices.members[has_inner, slices.size[has_inner] - 2]], times[has_inner]
    ceiling = melody.midi[np.searchsorted(melody.onset, times)] - 3
    return Notes.from_arrays(
        times, inner.end - times, ceiling - (ceiling - inner.midi) % 12, inner.tpc
    )


def _trim_overlaps(notes: Notes, onsets: IntArray) -> Notes:
    """Return `notes` with each cut off at the next of `onsets`."""
    next_onset = np.append(onsets, notes.end.max())[np.searchsorted(onsets, notes.onset) + 1]
    duration = np.minimum(notes.end, next_onset) - notes.onset
    return replace(notes, duration=duration)
