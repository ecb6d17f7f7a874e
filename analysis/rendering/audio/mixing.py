"""Block-wise mixing of all parts and the metronome, with convolution reverb."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.rendering.audio import synthesis
from analysis.rendering.audio.performance import Performance
from analysis.rendering.audio.playlist import MOVEMENT_PAUSE_SECONDS, Playlist
from analysis.rendering.audio.synthesis import RESPONSE_SAMPLES, SAMPLE_RATE, Samples
from analysis.rendering.audio.timbres import Player

TAIL_SECONDS = 1.0
FFT_SIZE = 2**18
BLOCK_SAMPLES = FFT_SIZE - RESPONSE_SAMPLES
TARGET_PEAK_RMS = 0.2  # RMS level of the loudest chord
LIMITER_KNEE, LIMITER_CEILING = 0.6, 0.85  # headroom for MP3, whose decoded peaks overshoot
STACCATO_FRACTION = 0.55


@dataclass(frozen=True, eq=False)
class NoteEvents(Table):
    """Notes to synthesize, with `start` and `length` in samples."""

    start: IntArray
    length: IntArray
    hertz: FloatArray
    player: IntArray
    level: FloatArray
    slurred: BoolArray
    audible: BoolArray


@dataclass(frozen=True, eq=False)
class Mix:
    """The inputs of the mixer. All times are in samples."""

    length: int
    split_points: list[int]  # movement starts at which all earlier sound has decayed
    # Each player with its audible notes and its stereo frequency response.
    tracks: list[tuple[Player, NoteEvents, NDArray[np.complex64]]]
    clicks: IntArray
    downbeats: BoolArray  # one flag per click

    def render_blocks(self, first: int, stop: int) -> Iterator[NDArray[np.int16]]:
        """Yield stereo blocks of samples `first` to `stop`, omitting reverb from before `first`."""
        overlap: Samples = np.zeros((2, RESPONSE_SAMPLES), dtype=np.float32)
        for start in range(first, stop, BLOCK_SAMPLES):
            spectrum = np.zeros((2, FFT_SIZE // 2 + 1), dtype=np.complex64)
            for player, events, response in self.tracks:
                if (dry := _render_dry_block(player, events, start)).any():
                    # Without norm="ortho", NumPy uses double precision, which is four times slower.
                    spectrum += np.fft.rfft(dry, FFT_SIZE, norm="ortho") * response
            wet = np.fft.irfft(spectrum, norm="ortho").astype(np.float32, copy=False)
            wet[:, :RESPONSE_SAMPLES] += overlap
            overlap = wet[:, BLOCK_SAMPLES:]
            click_ends = self.clicks + synthesis.CLICK_SAMPLES
            for row in _find_rows_in_block(self.clicks, click_ends, start):
                click = synthesis.synthesize_click(bool(self.downbeats[row]))
                _add_to_block(wet[:, :BLOCK_SAMPLES], click, self.clicks[row] - start)
            yield _to_pcm16(wet[:, : min(BLOCK_SAMPLES, stop - start)])


def build_mix(playlist: Playlist) -> Mix:
    items = playlist.items
    players = list(dict.fromkeys(p for item in items for p in item.performance.players))
    tables, clicks, downbeats, split_points, elapsed = [], [], [], [], 0.0
    for item in items:
        performance = item.performance
        elapsed += item.pause_seconds
        if item.pause_seconds >= MOVEMENT_PAUSE_SECONDS:
            split_points.append(round(elapsed * SAMPLE_RATE))
        tables.append(_build_note_events(performance, players, elapsed))
        ticks, is_downbeat = performance.list_clicks()
        clicks.append(_seconds_to_samples(elapsed + performance.tempo_map.to_seconds(ticks)))
        downbeats.append(is_downbeat)
        elapsed += performance.tempo_map.duration_seconds
    events = NoteEvents(
        *(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(NoteEvents))
    )
    # Compute the gain before muting, so that muting one part does not change another's level.
    gain = TARGET_PEAK_RMS / _estimate_peak_rms(events)
    tracks = []
    for index, player in enumerate(players):
        impulse_response = synthesis.compute_impulse_response(player.timbre, player.pan)
        response = np.fft.rfft(gain * impulse_response, FFT_SIZE).astype(np.complex64)
        tracks.append((player, events[events.audible & (events.player == index)], response))
    length = round((elapsed + TAIL_SECONDS) * SAMPLE_RATE)
    return Mix(length, split_points, tracks, np.concatenate(clicks), np.concatenate(downbeats))


def _seconds_to_samples(seconds: FloatArray) -> IntArray:
    return np.rint(seconds * SAMPLE_RATE).astype(np.int64)


def _build_note_events(
    performance: Performance, players: list[Player], offset_seconds: float
) -> NoteEvents:
    notes, tempo_map = performance.notes, performance.tempo_map
    start = tempo_map.to_seconds(notes.onset)
    length = tempo_map.to_seconds(notes.onset + notes.duration) - start
    # Notes of a chord share the bow's force, so each is attenuated by the chord size.
    _, chord_index, chord_sizes = np.unique(
        notes.onset * len(performance.players) + notes.part, return_inverse=True, return_counts=True
    )
    return NoteEvents(
        start=_seconds_to_samples(offset_seconds + start),
        length=_seconds_to_samples(length * np.where(notes.staccato, STACCATO_FRACTION, 1)).clip(1),
        hertz=synthesis.midi_to_hertz(notes.midi, performance.playback.pitch),
        player=np.array([players.index(p) for p in performance.players])[notes.part],
        # Amplitude is proportional to the square of the MIDI velocity.
        level=notes.stress * notes.dynamic**2 * chord_sizes[chord_index] ** -0.35,
        slurred=notes.slurred,
        audible=performance.audible[notes.part],
    )


def _estimate_peak_rms(events: NoteEvents) -> float:
    order = np.argsort(np.concatenate([events.start + events.length - 2, events.start]))
    power = np.concatenate([-(events.level**2), events.level**2])[order].cumsum()
    return float(np.sqrt(power.max(initial=2)))


def _find_rows_in_block(start: IntArray, end: IntArray, block_start: int) -> list[int]:
    return np.flatnonzero((start < block_start + BLOCK_SAMPLES) & (end > block_start)).tolist()


def _add_to_block(block: Samples, samples: Samples, offset: int) -> None:
    first, stop = max(offset, 0), min(offset + len(samples), BLOCK_SAMPLES)
    block[..., first:stop] += samples[first - offset : stop - offset]


def _render_dry_block(player: Player, events: NoteEvents, start: int) -> Samples:
    block = np.zeros(BLOCK_SAMPLES, dtype=np.float32)
    end = events.start + events.length + round(player.timbre.release * SAMPLE_RATE)
    for row in _find_rows_in_block(events.start, end, start):
        onset = int(events.start[row])
        first, stop = max(onset, start), min(int(end[row]), start + BLOCK_SAMPLES)
        samples = synthesis.synthesize_note(
            player.timbre,
            float(events.hertz[row]),
            length=int(events.length[row]),
            slurred=bool(events.slurred[row]),
            # Players in unison need different waveforms, or they would merge into one sound.
            variant=row + (player.pan > 0),
            span=range(first - onset, stop - onset),
        )
        block[first - start : stop - start] += float(events.level[row]) * samples
    return block


def _to_pcm16(block: Samples) -> NDArray[np.int16]:
    """Return interleaved 16-bit samples, soft-limited from `LIMITER_KNEE` to `LIMITER_CEILING`."""
    if max(block.max(), -block.min()) > LIMITER_KNEE:
        above_knee, headroom = np.abs(block) > LIMITER_KNEE, LIMITER_CEILING - LIMITER_KNEE
        peaks = block[above_knee]
        excess = headroom * np.tanh((np.abs(peaks) - LIMITER_KNEE) / headroom)
        block[above_knee] = np.sign(peaks) * (LIMITER_KNEE + excess)
    return np.stack(list(np.rint(block * 32767).astype(np.int16)), axis=1)
