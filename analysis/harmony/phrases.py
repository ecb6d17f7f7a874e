"""Phrases, which run from the end of one cadence to the end of the next."""

import numpy as np

from analysis.harmony.surface import Surface
from analysis.harmony.tables import Cadences, Harmonies, Phrases
from analysis.score.frames import find_section_ends
from analysis.score.metre import compute_beat_lengths

MAX_CADENCE_BEATS = 3


def find_phrases(surface: Surface, harmonies: Harmonies, cadences: Cadences) -> Phrases:
    """Return the phrases delimited by fermatas, double bars and `cadences`.

    A phrase begins after each fermata and double bar. After any other cadence it begins on an
    upbeat like the piece's opening one or, if that is over `MAX_CADENCE_BEATS` away, on the next
    chord.
    """
    bars, onsets, length = surface.bars, surface.slices.onset, surface.bars.end[-1]
    next_onsets = np.append(onsets, length)
    marked = next_onsets[np.flatnonzero(surface.last_of_phrase) + 1]
    sections = bars.end[find_section_ends(bars)]
    marked = np.minimum(
        marked, sections[np.searchsorted(sections, onsets[surface.last_of_phrase], "right")]
    )
    bar = bars.find_rows(cadences.onset)
    upbeat = (bars.full_length[0] - bars.offset[0] - onsets[0]) % bars.full_length[0]
    if 2 * upbeat > bars.full_length[0]:
        upbeat = bars.full_length[0] - onsets[0]
    chord_ends = harmonies.end[harmonies.at(cadences.onset)]
    next_upbeat = (bars.onset - bars.offset + bars.full_length)[bar] - upbeat
    is_near = next_upbeat - cadences.onset <= MAX_CADENCE_BEATS * compute_beat_lengths(bars)[bar]
    ends = np.where(is_near, next_upbeat, np.minimum(chord_ends, next_upbeat))
    ends = next_onsets[np.searchsorted(onsets, np.maximum(ends, cadences.onset + 1))]
    next_mark = marked[np.searchsorted(marked, cadences.onset, side="right")]
    inner = next_mark - cadences.onset > 2 * bars.full_length[bar]
    onset = np.union1d(0, np.r_[marked, ends[inner]])
    onset = onset[onset < length]
    return Phrases(onset, np.diff(onset, append=length))
