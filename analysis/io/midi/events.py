"""Parse the note, program and meta events of a Standard MIDI File.

The standard requires readers to skip unknown chunks and events. mido rejects the whole file
instead, so the bytes are parsed here.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from analysis.errors import ScoreParseError

NOTE_OFF, NOTE_ON, PROGRAM, PRESSURE, META = 0x80, 0x90, 0xC0, 0xD0, 0xFF
SYSTEM_EXCLUSIVE = (0xF0, 0xF7)
SYSTEM_LENGTHS = frozendict({0xF1: 1, 0xF2: 2, 0xF3: 1})
TRACK_NAME, END_OF_TRACK, TEMPO, METRE, KEY = 0x03, 0x2F, 0x51, 0x58, 0x59
DAMAGED_FILE_MESSAGE = "not readable as MIDI: the file is damaged or cut short; export it again"


@dataclass
class MidiSequence:
    """The events of a MIDI file, with times in the file's ticks."""

    resolution: int  # ticks per quarter note
    title: str = ""
    # [onset, end, pitch] rows, by (track, channel).
    notes: dict[tuple[int, int], list[list[int]]] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)  # by track
    programs: dict[int, int] = field(default_factory=dict)  # by channel
    metres: dict[int, tuple[int, int]] = field(default_factory=dict)
    keys: dict[int, int] = field(default_factory=dict)
    tempos: dict[int, float] = field(default_factory=dict)


def read_sequence(data: bytes) -> MidiSequence:
    if data.startswith(b"RIFF") and data[8:12] == b"RMID":
        data = data[max(data.find(b"MThd"), 0) :]
    if not data.startswith(b"MThd"):
        raise ScoreParseError(
            "not readable as MIDI: it is some other kind of file, with no MThd header"
        )
    file_format, track_count, resolution = (int.from_bytes(data[i : i + 2]) for i in (8, 10, 12))
    if resolution >= 0x8000:
        raise ScoreParseError(
            "the MIDI file is timed in SMPTE frames; expected ticks per quarter note"
        )
    tracks = list(islice(_iter_tracks(data), track_count))
    if len(tracks) < track_count or not resolution:
        raise ScoreParseError(DAMAGED_FILE_MESSAGE)
    if file_format == 2 and track_count > 1:
        raise ScoreParseError(
            "the MIDI file is of type 2, with a piece per track; export it as type 1"
        )
    sequence = MidiSequence(resolution)
    try:
        for track_index, track in enumerate(tracks):
            _read_track(sequence, track_index, track)
    except IndexError as error:
        raise ScoreParseError(DAMAGED_FILE_MESSAGE) from error
    # The first track's name is the title, unless that track has notes and is one of several.
    if track_count == 1 or all(track for track, _ in sequence.notes):
        sequence.title = sequence.names.get(0, "")
    return sequence


def _iter_tracks(data: bytes) -> Iterator[bytes]:
    offset = 0
    while offset + 8 <= len(data):
        end = offset + 8 + int.from_bytes(data[offset + 4 : offset + 8])
        if data[offset : offset + 4] == b"MTrk" and end <= len(data):
            yield data[offset + 8 : end]
        offset = end


def _read_variable_length(track: bytes, offset: int) -> tuple[int, int]:
    """Return the variable-length quantity at `offset` and the offset after it."""
    value = 0
    for index in range(offset, offset + 4):
        value = value << 7 | track[index] & 0x7F
        if track[index] < 0x80:
            return value, index + 1
    raise ScoreParseError(DAMAGED_FILE_MESSAGE)


def _read_track(sequence: MidiSequence, track_index: int, track: bytes) -> None:
    active_notes: dict[tuple[int, int], deque[list[int]]] = defaultdict(deque)
    offset = time = running_status = 0
    while offset < len(track):
        delta, offset = _read_variable_length(track, offset)
        time += delta
        status = running_status
        if track[offset] >= 0x80:
            status, offset = track[offset], offset + 1
        kind, channel = status & 0xF0, status & 0x0F
        if status == META or status in SYSTEM_EXCLUSIVE:
            length, start = _read_variable_length(track, offset + (status == META))
            if status == META and track[offset] == END_OF_TRACK:
                return
            if status == META:
                payload = track[start : start + length]
                _read_meta_event(sequence, track_index, time, track[offset], payload)
            offset = start + length
        elif kind == 0xF0:
            offset += SYSTEM_LENGTHS.get(status, 0)
        elif not status:
            raise ScoreParseError(DAMAGED_FILE_MESSAGE)
        else:
            running_status, value = status, track[offset] & 0x7F
            if kind == NOTE_ON and track[offset + 1]:
                note = [time, time, value]  # keeps zero length if it has no note-off
                sequence.notes.setdefault((track_index, channel), []).append(note)
                active_notes[channel, value].append(note)
            elif kind in (NOTE_ON, NOTE_OFF) and active_notes[channel, value]:
                active_notes[channel, value].popleft()[1] = time
            elif kind == PROGRAM:
                sequence.programs.setdefault(channel, value)
            offset += 1 if kind in (PROGRAM, PRESSURE) else 2


def _read_meta_event(
    sequence: MidiSequence, track_index: int, time: int, kind: int, value: bytes
) -> None:
    if kind == METRE:
        if not (value[0] and value[1] <= 6):
            raise ScoreParseError("not readable as MIDI: it has an impossible time signature")
        sequence.metres[time] = value[0], 1 << value[1]
    elif kind == KEY and value and abs(fifths := int.from_bytes(value[:1], signed=True)) <= 7:
        sequence.keys[time] = fifths
    elif kind == TEMPO and any(value[:3]):
        sequence.tempos[time] = round(60e6 / int.from_bytes(value[:3]), 2)
    elif kind == TRACK_NAME:
        # MIDI declares no text encoding, so a name that is not valid UTF-8 is dropped.
        name = value.decode(errors="replace")
        if "\ufffd" not in name:
            sequence.names.setdefault(track_index, "".join(filter(str.isprintable, name)).strip())
