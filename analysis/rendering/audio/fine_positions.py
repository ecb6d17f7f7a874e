"""Find where a da capo ends if its Fine is in the middle of a measure."""

from collections import defaultdict

import numpy as np

from analysis.arrays import IntArray
from analysis.io.musicxml.events import Element, Event, iter_part_events
from analysis.score.jumps import parse_jump_mark
from analysis.score.table import Bars


def find_fine_positions(document: Element, bars: Bars) -> IntArray:
    """Return the ticks from the start of each measure to its Fine, or else to its end."""
    positions = bars.duration.copy()
    rows = set(np.flatnonzero(np.char.find(bars.marks, "fine") >= 0).tolist())
    for part in document.iterfind("part") if rows else ():
        events = defaultdict(list)
        for event in iter_part_events(part):
            if event.bar in rows:
                events[event.bar].append(event)
        for row, measure_events in events.items():
            is_closed = bool(bars.double_bar[row] or bars.repeat_times[row])
            if position := _find_position(measure_events, is_closed=is_closed):
                positions[row] = min(positions[row], position)
    return positions


def _find_position(events: list[Event], *, is_closed: bool) -> int:
    """Return the tick of the Fine in one part's measure, or 0 if nothing shows an early end."""
    for event in events:
        if event.element.tag == "barline" and event.element.get("location") == "middle":
            return event.start
    fine = next(filter(_is_fine, events), None)
    if fine is None or is_closed:
        return 0
    notes = [event for event in events if event.element.tag == "note"]
    held = [note for note in notes if note.element.find("notations/fermata") is not None]
    if ends := [n.start + n.duration for n in held if n.start + n.duration >= fine.start]:
        return min(ends)
    if not fine.start or next(fine.element.iter("sound"), None) is not None:
        return fine.start  # MusicXML puts <sound fine> after the last note
    # The word alone is printed over the last note.
    return max((n.start + n.duration for n in notes if n.start == fine.start), default=fine.start)


def _is_fine(event: Event) -> bool:
    return any(
        sign.get("fine", "no") != "no" or parse_jump_mark(sign.text or "") == "fine"
        for sign in event.element.iter("sound", "words")
    )
