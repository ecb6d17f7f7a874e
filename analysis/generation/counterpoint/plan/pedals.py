"""Detection of pedal points: a bass held while the harmony changes."""

import numpy as np

from analysis.arrays import IntArray, label_runs
from analysis.generation.counterpoint.plan.cadences import FREE, is_annotated
from analysis.harmony.tables import NO_PEDAL, Harmonies
from analysis.score.frames import Frames
from analysis.score.table import Notes
from analysis.theory.pitch import get_pitch_class

MIN_PEDAL_BARS = 3  # over which the solo must repeat the note
MIN_DRONE_FRACTION = 0.3  # of a bar's notes that have the repeated pitch


def find_pedals(
    notes: Notes, implied_bass: Notes, frames: Frames, harmonies: Harmonies
) -> IntArray:
    """Return the pedal's pitch class per beat, or `FREE`. `implied_bass` is the solo's bass.

    A pedal comes from the analysis or is detected in the solo: the only pitch of `implied_bass`, or
    of its on-beat notes, for several bars, or a drone on the lowest note or its fifth.
    """
    chords = harmonies[harmonies.at(frames.onset)]
    analysed = np.where(chords.pedal == NO_PEDAL, FREE, get_pitch_class(chords.pedal))
    bar = np.cumsum(frames.index == 0)
    frame, bar_count = frames.find_rows(notes.onset), int(bar[-1]) + 1
    by_bar = _find_drone_basses(_count_pitches_by_bar(notes.midi, bar[frame], bar_count))
    for bass in (implied_bass, implied_bass[np.isin(implied_bass.onset, frames.onset)]):
        counts = _count_pitches_by_bar(bass.midi, bar[frames.find_rows(bass.onset)], bar_count)
        single_pitch = (counts > 0).sum(axis=1) == 1
        by_bar = np.where((by_bar == FREE) & single_pitch, counts.argmax(axis=1) % 12, by_bar)
    run = label_runs(by_bar)
    detected = np.where(np.bincount(run)[run] >= MIN_PEDAL_BARS, by_bar, FREE)[bar]

    # A pedal lasts from the onset of the solo's first pedal note to the end of its last.
    pedal_notes = notes[notes.midi % 12 == detected[frame]]
    edges = np.full((2, run[-1] + 1), [[np.inf], [0]])
    pedal_run = run[bar[frames.find_rows(pedal_notes.onset)]]
    np.minimum.at(edges[0], pedal_run, pedal_notes.onset)
    np.maximum.at(edges[1], pedal_run, pedal_notes.end)
    starts, ends = edges[:, run[bar]]
    stress_onset = frames.onset - frames.index % frames.group * frames.length
    detected[(frames.onset + frames.length <= starts) | (stress_onset >= ends)] = FREE
    return np.where((analysed != FREE) | is_annotated(chords), analysed, detected)


def _count_pitches_by_bar(midi: IntArray, bar: IntArray, bar_count: int) -> IntArray:
    """Return the number of onsets of each pitch in each bar, with shape (bar_count, 128)."""
    return np.bincount(bar * 128 + midi, minlength=bar_count * 128).reshape(bar_count, 128)


def _find_drone_basses(counts: IntArray) -> IntArray:
    """Return, per bar, the bass pitch class that a drone implies, or `FREE`.

    It is the drone or the fifth below, whichever is more often the lowest note during the drone.
    """
    pitch, lowest = counts.argmax(axis=1), (counts > 0).argmax(axis=1)
    is_drone = counts.max(axis=1) >= np.maximum(MIN_DRONE_FRACTION * counts.sum(axis=1), 3)
    run = label_runs(np.where(is_drone, pitch, FREE))
    unison_count, fifth_count = (
        np.bincount(run, (pitch - lowest) % 12 == interval)[run] for interval in (0, 7)
    )
    supported = 3 * np.maximum(unison_count, fifth_count) >= np.bincount(run)[run]
    return np.where(is_drone & supported, (pitch - 7 * (fifth_count > unison_count)) % 12, FREE)
