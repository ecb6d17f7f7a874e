"""Metrics of a second voice against a reference: expert chord labels or an arrangement."""

from dataclasses import replace

import numpy as np

from analysis.errors import UserError
from analysis.evaluation.voice_metrics import has_cadential_bass
from analysis.harmony.tables import Analysis, Harmonies, compare_keys_and_roots, has_chord_at
from analysis.ml.ratios import Ratio, compute_ratio
from analysis.score.metre import build_beat_grid
from analysis.score.slices import SILENT, build_slices, find_top_pitches
from analysis.score.staves import is_on_bass_staff
from analysis.score.table import Bars, Notes, Score

# Fraction of the solo's notes that an arrangement must have at the same onsets to match it.
MIN_ALIGNED_FRACTION = 0.8


class MisalignedError(UserError):
    """The arrangement does not align with the solo."""


def compute_chord_tone_ratio(solo: Score, voice: Notes, labels: Harmonies) -> dict[str, Ratio]:
    beats = build_beat_grid(solo.bars).onset
    pitch = find_top_pitches(voice, beats)
    mask = (pitch != SILENT) & has_chord_at(labels, beats)
    tones = labels.pitch_classes[labels.at(beats[mask])]
    return {"chord_tones": compute_ratio((tones == pitch[mask, None] % 12).any(axis=1))}


def evaluate_against_labels(
    solo: Score, voice: Notes, estimated: Analysis, reference: Analysis
) -> dict[str, Ratio]:
    """Evaluate the chord tones and cadences of `voice` against the `reference` labels.

    Also evaluate the keys and roots of `estimated`, the analysis that the voice was generated from.
    """
    beats = build_beat_grid(solo.bars).onset
    beats = beats[has_chord_at(reference.harmonies, beats)]
    same_key, same_root = compare_keys_and_roots(estimated.harmonies, reference.harmonies, beats)
    metrics = compute_chord_tone_ratio(solo, voice, reference.harmonies)
    metrics |= {"keys": compute_ratio(same_key), "roots": compute_ratio(same_root)}
    if len(reference.cadences):
        metrics["labelled_cadence"] = compute_ratio(has_cadential_bass(voice, reference.cadences))
    return metrics


def extract_arranged_bass(solo: Score, arrangement: Score) -> Notes:
    """Return the bass staff of `arrangement`, aligned to the solo's key and bars."""
    notes = align_arrangement(solo, arrangement)
    return notes[is_on_bass_staff(notes)]


def align_arrangement(solo: Score, arrangement: Score) -> Notes:
    """Return the notes of `arrangement`, in the solo's bars and transposed up to its key."""
    notes = _align_bars(solo, arrangement)
    solo_notes = solo.notes.drop_grace_notes()
    solo_keys = solo_notes.onset * 12 + solo_notes.midi % 12
    matches = [np.isin(solo_keys, notes.onset * 12 + (notes.midi + n) % 12) for n in range(12)]
    semitones = int(np.argmax(np.sum(matches, axis=1)))
    if (fraction := matches[semitones].mean()) < MIN_ALIGNED_FRACTION:
        raise MisalignedError(
            f"only {fraction:.0%} of the solo's notes line up with the arrangement; "
            f"the minimum is {MIN_ALIGNED_FRACTION:.0%}"
        )
    return replace(notes, midi=notes.midi + semitones, tpc=notes.tpc + (semitones * 7 + 5) % 12 - 5)


def evaluate_against_bass(solo: Score, voice: Notes, reference: Notes) -> dict[str, Ratio]:
    """Compare pitch classes on the beats where `reference` has an onset. A rest is a miss."""
    beats = build_beat_grid(solo.bars).onset
    attacks = reference[np.isin(reference.onset, beats)]
    attacks = attacks[np.lexsort((attacks.midi, attacks.onset))]
    times, lowest = np.unique(attacks.onset, return_index=True)
    expected = attacks.midi[lowest] % 12
    pitch = find_top_pitches(voice, times)
    matches = (pitch != SILENT) & (pitch % 12 == expected)
    slices = build_slices(solo.notes, times)
    in_solo = (solo.notes.midi[slices.members] % 12 == expected[:, None]) & slices.sounding
    return {
        "bachs_bass": compute_ratio(matches),
        "added_notes": compute_ratio(matches[~in_solo.any(axis=1)]),
    }


def _map_downbeat_times(bars: Bars) -> dict[str, int]:
    """Map each bar number to the downbeat time of the first bar with that number.

    An incomplete bar has the time at which it would begin if it were full.
    """
    starts = (bars.onset - bars.offset).tolist()
    return dict(zip(bars.number[::-1].tolist(), starts[::-1], strict=True))


def _align_bars(solo: Score, arrangement: Score) -> Notes:
    notes, bars = arrangement.notes.drop_grace_notes(), arrangement.bars
    solo_times, source_times = _map_downbeat_times(solo.bars), _map_downbeat_times(bars)
    downbeat = bars.onset - bars.offset
    shared = np.array(
        [n in solo_times and source_times[n] == downbeat[i] for i, n in enumerate(bars.number)]
    )
    shift = np.array([solo_times.get(number, 0) for number in bars.number]) - downbeat
    bar = bars.find_rows(notes.onset)
    return replace(notes, onset=notes.onset + shift[bar])[shared[bar]]
