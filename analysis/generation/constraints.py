"""Constraints from the request: pinned notes, and the notes outside an edited range."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from analysis.arrays import IntArray, Table
from analysis.errors import UserError
from analysis.generation.options import Options, Pin
from analysis.score.table import Notes, Score
from analysis.theory.pitch import format_note_name, get_pitch_class

REST = 0  # sentinel MIDI number
OPEN_END = -1  # sentinel end time: the engine chooses the duration


@dataclass(frozen=True, eq=False)
class Edit:
    """A rewrite of `parent` from tick `start` to `end`; notes outside that range are kept."""

    parent: Notes  # monophonic: no two notes overlap
    start: int
    end: int
    must_differ: bool = False  # the result must not equal `parent`

    @property
    def kept_notes(self) -> Notes:
        """The parent's notes that lie wholly or partly outside the edited range."""
        return self.parent[(self.parent.onset < self.start) | (self.parent.end > self.end)]


@dataclass(frozen=True, eq=False)
class FixedNotes(Table):
    """Non-overlapping notes and rests, ordered by onset."""

    onset: IntArray
    end: IntArray
    midi: IntArray
    tpc: IntArray


def build_fixed_notes(solo: Score, options: Options, edit: Edit | None) -> FixedNotes:
    pins = sorted(set(options.pins), key=lambda pin: pin.onset)
    _validate_pins(solo, pins, options)
    rows = {}
    for pin in pins:
        pin_end = pin.onset + pin.duration if pin.duration else OPEN_END
        rows[pin.onset] = pin_end, pin.midi or REST, pin.tpc
    if edit is not None:
        edited_rows = {onset: row for onset, row in rows.items() if edit.start <= onset < edit.end}
        kept_rows = _collect_kept_rows(edit, solo.length)
        for pin in pins:
            old_end, old_midi, _ = kept_rows.get(pin.onset, (OPEN_END, REST, 0))
            if pin.onset not in edited_rows and pin.midi not in (old_midi, None):
                raise _build_pin_error(solo, pin, "lies outside the bars to rewrite")
            if pin.onset in edited_rows and pin.midi and not pin.duration:
                edited_rows[pin.onset] = old_end, pin.midi, pin.tpc  # keep a tie out of the range
        rows = kept_rows | edited_rows
    table = np.array([(onset, *rows[onset]) for onset in sorted(rows)], dtype=np.int64)
    onset, end, midi, tpc = table.reshape(-1, 4).T
    return FixedNotes(onset, np.minimum(end, np.append(onset[1:], solo.length)), midi, tpc)


def _collect_kept_rows(edit: Edit, length: int) -> dict[int, tuple[int, int, int]]:
    """Return (end, midi, tpc) by onset for the parent's notes and rests outside `edit`."""
    notes = edit.kept_notes
    columns = np.column_stack([notes.onset, notes.end, notes.midi, notes.tpc]).tolist()
    rows = {onset: (end, midi, tpc) for onset, end, midi, tpc in columns}
    for start, end in zip([0, *notes.end.tolist()], [*notes.onset.tolist(), length], strict=True):
        for rest_start, rest_end in ((start, min(end, edit.start)), (max(start, edit.end), end)):
            if rest_start < rest_end:
                rows[rest_start] = (rest_end, REST, 0)
    return rows


def _validate_pins(solo: Score, pins: list[Pin], options: Options) -> None:
    instrument = options.played_on
    for pin in pins:
        if not 0 <= pin.onset < solo.length:
            raise _build_pin_error(solo, pin, "lies outside the piece")
        if pin.midi is None and pin.duration is None:
            raise _build_pin_error(solo, pin, "has no length")
        if pin.midi is not None and get_pitch_class(pin.tpc) != pin.midi % 12:
            raise _build_pin_error(solo, pin, f"is not a spelling of MIDI note {pin.midi}")
        if pin.midi is not None and not instrument.lowest <= pin.midi <= instrument.highest:
            side = "below" if pin.midi < instrument.lowest else "above"
            limits = f"MIDI note {pin.midi}; the range is {instrument.lowest}-{instrument.highest}"
            reason = f"is {side} the {options.instrument}'s range ({limits})"
            raise _build_pin_error(solo, pin, reason)
        if pin.duration is not None and pin.duration <= 0:
            raise _build_pin_error(solo, pin, "has no length")
        if pin.onset + (pin.duration or 0) > solo.length:
            raise _build_pin_error(solo, pin, "lasts beyond the end of the piece")
    for first, second in pairwise(pins):
        if first.onset + (first.duration or 1) > second.onset:
            raise _build_pin_error(solo, second, f"overlaps the pinned {format_pin_name(first)}")


def format_pin_name(pin: Pin) -> str:
    return "rest" if pin.midi is None else format_note_name(pin.midi, pin.tpc)


def _build_pin_error(solo: Score, pin: Pin, reason: str) -> UserError:
    bar = solo.bars.number[solo.bars.find_rows(np.array([pin.onset])).clip(0)[0]]
    return UserError(f"bar {bar}: the pinned {format_pin_name(pin)} {reason}")
