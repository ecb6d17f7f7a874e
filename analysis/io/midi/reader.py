"""Convert MIDI to MusicXML, deriving bars from the file's beat, metres and keys."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.errors import UserError
from analysis.io.midi.events import MidiSequence, read_sequence
from analysis.io.midi.quantization import quantize_times
from analysis.io.musicxml.document import build_plain_bars, write_part
from analysis.io.musicxml.events import Element
from analysis.io.musicxml.headings import create_score_root
from analysis.io.musicxml.reader import build_no_notes_error
from analysis.score import limits
from analysis.score.instruments import Instrument
from analysis.score.limits import MAX_CONVERTED_NOTES, check_limit
from analysis.score.slices import compute_max_polyphony
from analysis.score.table import QUARTER, Bars, Notes
from analysis.theory.pitch import spell_pitch_near

PERCUSSION_CHANNEL = 9  # 0-based
MAX_MIDI_POLYPHONY = 24
type _MetreChange = tuple[int, tuple[int, int]]  # (time, metre)


def read_midi(data: bytes, upbeat: int | None) -> tuple[Element, bool]:
    """Return a score with a part per pitched channel, and whether it may hide an upbeat.

    `upbeat`, in ticks from the first note, overrides the bar lines of the file.
    """
    check_limit(len(data), limits.MAX_CONVERTED_BYTES, "bytes of MIDI")
    sequence = read_sequence(data)
    pitched = {key: n for key, n in sequence.notes.items() if key[1] != PERCUSSION_CHANNEL}
    if not pitched:
        raise build_no_notes_error(percussion=bool(sequence.notes))
    check_limit(len(pitched), limits.MAX_PARTS, "parts")
    check_limit(sum(map(len, pitched.values())), MAX_CONVERTED_NOTES, "notes in MIDI")
    parts = [_quantize_notes(np.array(rows), sequence.resolution) for rows in pitched.values()]
    bars, start = _build_bars(sequence, parts, upbeat)
    check_limit(len(parts) * len(bars), MAX_CONVERTED_NOTES, "bars in all parts of a MIDI file")
    root = create_score_root(title=sequence.title)
    for number, ((track, channel), notes) in enumerate(zip(pitched, parts, strict=True), start=1):
        onset = notes.onset - start
        tpc = _estimate_spelling(notes.midi, bars.fifths[bars.find_rows(onset)])
        notes = replace(notes, onset=onset, tpc=tpc)
        name = sequence.names.get(track) or f"Track {track + 1}"
        clefs = ("bass", "tenor", "treble") if np.median(notes.midi) < 60 else ("treble", "bass")
        instrument = Instrument(name, "", 0, 127, 127, clefs, sequence.programs.get(channel, 0) + 1)
        write_part(root, bars, notes, instrument=instrument, id_prefix=f"m{number}-")
    return root, upbeat is None and not bars.offset[0] and min(n.onset[0] for n in parts) == start


def _quantize_notes(rows: IntArray, resolution: int) -> Notes:
    note_on, note_off, midi = rows.T
    check_limit(note_off.max() / resolution, limits.MAX_QUARTERS, "quarters")
    onset, end = quantize_times(
        note_on / resolution, note_off / resolution, tick_length=1 / resolution
    )
    _, unique_rows = np.unique(onset * 128 + midi, return_index=True)
    notes = Notes.from_arrays(onset, end - onset, midi, np.zeros_like(midi))[unique_rows]
    check_limit(compute_max_polyphony(notes.onset, notes.end), MAX_MIDI_POLYPHONY, "notes at once")
    return notes


def _build_bars(sequence: MidiSequence, parts: list[Notes], upbeat: int | None) -> tuple[Bars, int]:
    """Return the bars and their start time in ticks; leading silence is dropped."""
    resolution = sequence.resolution
    first_onset = min(int(notes.onset[0]) for notes in parts)
    last_end = max(int(notes.end.max()) for notes in parts)
    file_metres = {0: (4, 4)} | sequence.metres
    snapped = {round(t * 16 / resolution) * QUARTER // 16: m for t, m in file_metres.items()}
    changes = sorted(snapped.items())
    if upbeat is not None:
        changes = _apply_upbeat(changes, first_onset, upbeat)
    rows: list[tuple[int, int, tuple[int, int]]] = []
    for (start, metre), (stop, _) in zip(changes, [*changes[1:], (last_end, None)], strict=True):
        length = 4 * QUARTER * metre[0] // metre[1]
        onsets = range(start, min(stop, last_end), length)
        check_limit(len(rows) + len(onsets), limits.MAX_BARS, "bars")
        for t in onsets:
            rows.append((t, min(t + length, stop if stop < last_end else t + length), metre))
    onset, end, metres = map(list, zip(*(row for row in rows if row[1] > first_onset), strict=True))
    offset = [0] * len(onset)
    if len(onset) > 1 and upbeat != 0:
        # An upbeat appears as a short first bar, or as at least half a bar of silence.
        if end[0] - onset[0] < end[1] - onset[1] and (
            upbeat or first_onset + onset[0] == 0 or metres[0] != metres[1]
        ):
            metres[0], offset[0] = metres[1], end[1] - onset[1] - end[0] + onset[0]
        elif 2 * first_onset >= onset[0] + end[0]:
            offset[0], onset[0] = first_onset - onset[0], first_onset
    file_ticks = (np.array(onset) + QUARTER // 16) * resolution // QUARTER
    keys = sequence.keys or {0: _estimate_key_signature(np.concatenate([n.midi for n in parts]))}
    bars = build_plain_bars(
        number=range(offset[0] == 0, len(onset) + (offset[0] == 0)),
        duration=np.subtract(end, onset),
        offset=offset,
        metre=metres,
        fifths=_get_values_at(keys, file_ticks),
    )
    tempo = _get_values_at(sequence.tempos or {0: 0.0}, file_ticks)
    return replace(bars, tempo=np.where(np.diff(tempo, prepend=0), tempo, 0)), onset[0]


def _apply_upbeat(changes: list[_MetreChange], first_onset: int, upbeat: int) -> list[_MetreChange]:
    """Return `changes` with the first bar line `upbeat` ticks after `first_onset`."""
    metre = [metre for time, metre in changes if time <= first_onset + upbeat][-1]
    if upbeat >= 4 * QUARTER * metre[0] // metre[1]:
        raise UserError("--upbeat must be shorter than a bar of {}/{}".format(*metre))
    later_changes = [change for change in changes if change[0] > first_onset + upbeat]
    return [(0, metre), (first_onset, metre), (first_onset + upbeat, metre), *later_changes]


def _get_values_at(changes: Mapping[int, float], times: IntArray) -> FloatArray:
    change_times = sorted(changes)
    rows = (np.searchsorted(change_times, times, side="right") - 1).clip(0)
    return np.array([changes[change_times[row]] for row in rows], dtype=float)


def _estimate_key_signature(midi: IntArray) -> int:
    """Return the key signature that needs the fewest accidentals; ties go to the simplest."""
    signatures = sorted(range(-6, 7), key=abs)
    return max(signatures, key=lambda fifths: np.sum((midi * 7 - fifths + 1) % 12 < 7))


def _estimate_spelling(midi: IntArray, fifths: IntArray) -> IntArray:
    """Spell near the key, preferring sharps before a rising semitone and flats before a fall."""
    chromatic = (midi * 7 - fifths + 1) % 12 >= 7
    step = np.append(np.diff(midi), 0)
    direction = chromatic * ((step == 1).astype(np.int64) - (step == -1))
    return spell_pitch_near(midi, fifths + 2 + np.where(direction > 0, 2, direction))
