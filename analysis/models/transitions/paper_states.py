"""The paper's selection of chord states, used only to reproduce its results.

A state is a chord of music21's `chordify` with exactly four distinct pitches. A unison between two
voices therefore drops the chord, and a grace note counts as one of its pitches. Consecutive states
form a transition regardless of what lies between them, and a piece with no transition has no
states.
"""

from dataclasses import replace

import numpy as np

from analysis.arrays import IntArray
from analysis.io.musicxml.reader import Element, iter_part_events
from analysis.score.slices import Slices, build_slices
from analysis.score.table import Notes, Score

VOICE_COUNT = 4


def extract_paper_states(score: Score, root: Element) -> Slices:
    """Return the states of `score`, which was read from `root`; each has four members."""
    return _select_states(score.notes, _find_chord_boundaries(score, root))


def extract_paper_top_notes(score: Score, root: Element) -> Notes:
    """Return the top note of each state, with the state's duration."""
    boundaries = _find_chord_boundaries(score, root)
    states = _select_states(score.notes, boundaries)
    end = boundaries[np.searchsorted(boundaries, states.onset, side="right")]
    return replace(score.notes[states.highest], onset=states.onset, duration=end - states.onset)


def _find_chord_boundaries(score: Score, root: Element) -> IntArray:
    """Return the times at which `chordify` starts a chord, including those of tied notes."""
    bar_onsets = score.bars.onset.tolist()
    written_onsets = [
        bar_onsets[event.bar] + event.start
        for part in root.iterfind("part")
        for event in iter_part_events(part)
        if event.element.tag == "note"
    ]
    return np.unique(np.concatenate([written_onsets, score.notes.end, [score.length]]))


def _select_states(notes: Notes, boundaries: IntArray) -> Slices:
    slices = build_slices(replace(notes, duration=notes.duration.clip(min=1)), boundaries[:-1])
    spelled = np.where(slices.sounding, (256 * notes.midi + notes.tpc)[slices.members], -1)
    repeated = np.tril(spelled[:, :, None] == spelled[:, None, :], k=-1).any(axis=2)
    distinct = slices.sounding & ~repeated
    keep = distinct.sum(axis=1) == VOICE_COUNT
    keep &= keep.sum() > 1
    members = slices.members[keep][distinct[keep]].reshape(-1, VOICE_COUNT)
    return Slices(notes, slices.onset[keep], members)
