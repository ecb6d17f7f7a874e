"""Find bars of the solo that repeat an earlier bar, exactly or transposed."""

import numpy as np

from analysis.arrays import IntArray
from analysis.score.frames import Frames, find_section_ends
from analysis.score.table import Bars, Notes

MIN_BAR_NOTES = 3  # bars with fewer notes match by chance


def find_first_statements(
    notes: Notes, bars: Bars, frames: Frames, *, transposed: bool = False
) -> tuple[IntArray, IntArray]:
    """Return each frame's source frame in the first matching bar, and its shift in semitones.

    A bar that ends a section never matches one that does not.
    """
    starts = np.union1d(0, np.flatnonzero(frames.index == 0))
    stops = np.append(starts[1:], len(frames))
    note_bounds = np.append(np.searchsorted(notes.onset, frames.onset[starts]), len(notes))
    ends_section = find_section_ends(bars)[frames.bar[starts]]
    source, shift = np.arange(len(frames)), np.zeros(len(frames), dtype=np.int64)
    seen: dict[tuple[object, ...], tuple[int, int]] = {}
    for start, stop, first, last, is_section_end in zip(
        starts, stops, note_bounds[:-1], note_bounds[1:], ends_section, strict=True
    ):
        if last - first < MIN_BAR_NOTES:
            continue
        base = notes.midi[first] if transposed else 0
        rhythm = notes.onset[first:last] - frames.onset[start]
        pitches = notes.midi[first:last] - base
        signature = stop - start, is_section_end, rhythm.tobytes(), pitches.tobytes()
        origin, origin_base = seen.setdefault(signature, (start, base))
        source[start:stop] += origin - start
        shift[start:stop] = base - origin_base
    return source, shift
