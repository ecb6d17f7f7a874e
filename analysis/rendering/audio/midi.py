"""Standard MIDI file writer: a conductor track, one track per part, then a click track."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import mido
import numpy as np

from analysis.arrays import IntArray
from analysis.rendering import CREATOR_NAME
from analysis.rendering.audio.performance import Performance
from analysis.rendering.audio.playlist import Playlist
from analysis.rendering.options import CONCERT_PITCH
from analysis.score.table import QUARTER, Score
from analysis.theory.pitch import format_tpc

MIDI_TICKS_PER_QUARTER = 10_080  # exact for 128th notes and for tuplets of 3, 5, 7 and 9
PERCUSSION_CHANNEL = 9
MELODIC_CHANNELS = [channel for channel in range(16) if channel != PERCUSSION_CHANNEL]
PAN_CONTROLLER = 10
# Registered parameter number (RPN) 0 is the pitch bend range, in semitones.
RPN_MSB, RPN_LSB, DATA_ENTRY = 101, 100, 6
HIGH_WOOD_BLOCK, LOW_WOOD_BLOCK = 76, 77
MEZZO_FORTE_VELOCITY = 92

type TimedMessage = tuple[int, Any]


def write_midi(playlist: Playlist) -> bytes:
    composer, rights = playlist.credits
    # The MIDI specification requires the copyright notice to be the first event.
    conductor: list[TimedMessage] = [(0, mido.MetaMessage("copyright", text=rights))] * bool(rights)
    conductor.append((0, mido.MetaMessage("track_name", name=playlist.title)))
    credits = filter(None, (composer, CREATOR_NAME))
    conductor += [(0, mido.MetaMessage("text", text=text)) for text in credits]
    tracks: dict[int, list[TimedMessage]] = defaultdict(list)
    track_count = max(len(item.performance.players) for item in playlist.items)
    start = 0
    for item in playlist.items:
        performance = item.performance
        if item.pause_seconds:
            # One silent bar of 1/4, so that the next movement starts on a bar line.
            conductor.append((start, _build_time_signature(1, 4)))
            tempo = round(item.pause_seconds * 1e6)
            conductor.append((start, mido.MetaMessage("set_tempo", tempo=tempo)))
            start += MIDI_TICKS_PER_QUARTER
        conductor.append((start, mido.MetaMessage("marker", text=item.title)))
        conductor += _shift_messages(_build_conductor_messages(performance), start)
        for track, name, messages in _build_part_tracks(performance, track_count):
            if track not in tracks:
                tracks[track].append((0, mido.MetaMessage("track_name", name=name)))
            tracks[track] += _shift_messages(messages, start)
        start += _to_midi_ticks(performance.tempo_map.ticks)[-1]
    midi_file = mido.MidiFile(ticks_per_beat=MIDI_TICKS_PER_QUARTER, charset="utf-8")
    for messages in (conductor, *(tracks[index] for index in sorted(tracks))):
        midi_file.tracks.append(_build_track(messages, start))
    buffer = io.BytesIO()
    midi_file.save(file=buffer)
    return buffer.getvalue()


def _shift_messages(messages: Iterable[TimedMessage], ticks: int) -> list[TimedMessage]:
    return [(tick + ticks, message) for tick, message in messages]


def _to_midi_ticks(score_ticks: IntArray) -> list[int]:
    return [round(tick) for tick in (score_ticks / (QUARTER // MIDI_TICKS_PER_QUARTER)).tolist()]


def _build_time_signature(beats: int, beat_type: int) -> Any:
    return mido.MetaMessage("time_signature", numerator=beats, denominator=beat_type)


def _build_conductor_messages(performance: Performance) -> Iterator[TimedMessage]:
    tempo_map, order = performance.tempo_map, performance.playback_order
    changes = np.flatnonzero(np.diff(tempo_map.tempos, prepend=0))
    change_ticks = _to_midi_ticks(tempo_map.ticks[changes])
    for tick, tempo in zip(change_ticks, tempo_map.tempos[changes], strict=True):
        # The tempo field has 3 bytes, which limits a quarter note to about 16 seconds.
        yield tick, mido.MetaMessage("set_tempo", tempo=min(round(60e6 / tempo), 0xFFFFFF))
    bars = order.bars[order.bar_rows]
    onsets = _to_midi_ticks(np.append(0, order.onsets[1:-1]))
    for row in np.flatnonzero(np.diff(bars.fifths, prepend=99)):
        if abs(fifths := int(bars.fifths[row])) <= 7:
            key = _infer_key_name(performance.score, fifths)
            yield onsets[row], mido.MetaMessage("key_signature", key=key)
    metres = dict(zip(onsets, np.c_[bars.beats, bars.beat_type].tolist(), strict=True))
    if upbeat := int((order.start - bars.offset[0]) % bars.full_length[0]):
        # Write the upbeat as a short bar; otherwise every later bar line would be shifted.
        sixty_fourths = max(1, upbeat * 16 // QUARTER)
        divisor = math.gcd(sixty_fourths, 16)
        metres.setdefault(_to_midi_ticks(np.array([upbeat]))[0], metres[0])
        metres[0] = [sixty_fourths // divisor, 64 // divisor]
    current_metre = None
    for tick, metre in sorted(metres.items()):
        if metre != current_metre and 0 < metre[0] < 256 and metre[1].bit_count() == 1:
            yield tick, _build_time_signature(*metre)
            current_metre = metre


def _infer_key_name(score: Score, fifths: int) -> str:
    """Return the minor key of `fifths` if the piece ends on its tonic, else the major key."""
    final_notes = score.notes[score.notes.end == score.notes.end.max()]
    is_minor = final_notes.tpc[final_notes.midi.argmin()] == fifths + 3
    return format_tpc(fifths + 3) + "m" if is_minor else format_tpc(fifths)


def _build_part_tracks(
    performance: Performance, track_count: int
) -> Iterator[tuple[int, str, list[TimedMessage]]]:
    """Yield (track index, name, messages). The second voice uses track `track_count - 1`."""
    last_part, notes = len(performance.players) - 1, performance.notes
    tracks = [*range(last_part), track_count - 1 if last_part else 0]
    channels = [MELODIC_CHANNELS[track % len(MELODIC_CHANNELS)] for track in tracks]
    audible_parts = np.flatnonzero(performance.audible).tolist()
    messages = {p: list(_build_channel_setup(performance, p, channels[p])) for p in audible_parts}
    notes = notes[performance.audible[notes.part] & (notes.midi >= 0) & (notes.midi < 128)]
    velocities = np.rint(MEZZO_FORTE_VELOCITY * notes.stress * notes.dynamic)
    velocities = velocities.clip(1, 127).astype(int)
    starts, ends = _to_midi_ticks(notes.onset), _to_midi_ticks(notes.onset + notes.duration)
    parts, pitches = notes.part.tolist(), notes.midi.tolist()
    # A channel cannot overlap notes of one pitch: cut the earlier note and extend the later.
    last_row_by_pitch: dict[tuple[int, int], int] = {}
    for row, (part, pitch) in enumerate(zip(parts, pitches, strict=True)):
        previous = last_row_by_pitch.get((channels[part], pitch))
        if previous is not None and ends[previous] > starts[row]:
            ends[previous], ends[row] = starts[row], max(ends[row], ends[previous])
        last_row_by_pitch[channels[part], pitch] = row
    for part, *note in zip(parts, pitches, velocities.tolist(), starts, ends, strict=True):
        messages[part] += _build_note_messages(channels[part], *note)
    for part in audible_parts:
        yield tracks[part], performance.score.parts[part].name, messages[part]
    if clicks := list(_build_click_messages(performance)):
        yield track_count, "Click", clicks


def _build_channel_setup(
    performance: Performance, part: int, channel: int
) -> Iterator[TimedMessage]:
    player = performance.players[part]
    yield 0, mido.Message("program_change", channel=channel, program=player.program - 1)
    controls = {PAN_CONTROLLER: round(64 + 63 * player.pan)}
    semitones = 12 * math.log2(performance.playback.pitch / CONCERT_PITCH)
    bend_range = max(2, math.ceil(abs(semitones)))
    if semitones:
        controls |= {RPN_MSB: 0, RPN_LSB: 0, DATA_ENTRY: bend_range}
    for control, value in controls.items():
        yield 0, mido.Message("control_change", channel=channel, control=control, value=value)
    if semitones:
        bend = round(8191 * semitones / bend_range)
        yield 0, mido.Message("pitchwheel", channel=channel, pitch=bend)


def _build_click_messages(performance: Performance) -> Iterator[TimedMessage]:
    ticks, downbeats = performance.list_clicks()
    for tick, is_downbeat in zip(_to_midi_ticks(ticks), downbeats, strict=True):
        pitch, velocity = (HIGH_WOOD_BLOCK, 110) if is_downbeat else (LOW_WOOD_BLOCK, 85)
        end = tick + MIDI_TICKS_PER_QUARTER // 32
        yield from _build_note_messages(PERCUSSION_CHANNEL, pitch, velocity, tick, end)


def _build_note_messages(
    channel: int, pitch: int, velocity: int, start: int, end: int
) -> Iterator[TimedMessage]:
    if end > start:
        yield start, mido.Message("note_on", channel=channel, note=pitch, velocity=velocity)
        yield end, mido.Message("note_off", channel=channel, note=pitch)


def _build_track(messages: list[TimedMessage], end_tick: int) -> Any:
    track, previous_tick = mido.MidiTrack(), 0
    # The sort is stable, so at one tick a note_off precedes the next note_on of its pitch.
    for tick, message in sorted(messages, key=lambda item: item[0]):
        message.time, previous_tick = tick - previous_tick, tick
        track.append(message)
    track.append(mido.MetaMessage("end_of_track", time=max(end_tick - previous_tick, 0)))
    return track
