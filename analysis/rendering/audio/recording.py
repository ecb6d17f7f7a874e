"""Streaming WAV and MP3 output. Movements are mixed and encoded in parallel, in blocks."""

import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import NamedTuple

from analysis.errors import LimitExceededError
from analysis.rendering import CREATOR_NAME
from analysis.rendering.audio import mp3
from analysis.rendering.audio.mixing import Mix, build_mix
from analysis.rendering.audio.playlist import Playlist
from analysis.rendering.audio.synthesis import SAMPLE_RATE

# The encoded file is held in memory; these limits keep it under 300 MB.
MAX_RECORDING_MINUTES = frozendict({"wav": 39, "mp3": 300})
MAX_TAG_LENGTH = 2000
STEREO_SAMPLE_BYTES = 4  # two channels of 16 bits


class Recording(NamedTuple):
    size: int
    blocks: Iterator[bytes]  # lazy: the first blocks are available before the rest is mixed


def render_recording(playlist: Playlist, audio_format: str) -> Recording:
    mix = build_mix(playlist)
    if (minutes := mix.length / SAMPLE_RATE / 60) > MAX_RECORDING_MINUTES[audio_format]:
        limits = " and ".join(f"{limit} as {name}" for name, limit in MAX_RECORDING_MINUTES.items())
        raise LimitExceededError(
            f"the recording would last {minutes:.0f} minutes; the limit is {limits}"
        )
    tags = [text[:MAX_TAG_LENGTH] for text in (playlist.title, *playlist.credits)]
    return _stream_wav(mix, *tags) if audio_format == "wav" else _stream_mp3(mix, *tags)


def _stream_wav(mix: Mix, title: str, composer: str, rights: str) -> Recording:
    """Stream a WAV file. WAV libraries cannot stream, as they seek back to write the sizes."""
    tags = {b"INAM": title, b"IART": composer, b"ICOP": rights, b"ICMT": CREATOR_NAME}
    info = b"".join(
        _build_riff_chunk(name, text.encode() + b"\0") for name, text in tags.items() if text
    )
    byte_rate = SAMPLE_RATE * STEREO_SAMPLE_BYTES
    pcm_format = struct.pack("<HHIIHH", 1, 2, SAMPLE_RATE, byte_rate, STEREO_SAMPLE_BYTES, 16)
    size = mix.length * STEREO_SAMPLE_BYTES
    header = _build_riff_chunk(b"fmt ", pcm_format)
    header += _build_riff_chunk(b"LIST", b"INFO" + info)
    header += _build_riff_chunk(b"data", b"", size)
    header = _build_riff_chunk(b"RIFF", b"WAVE" + header, size)
    blocks = mix.render_blocks(0, mix.length)
    samples = (block.astype("<i2", copy=False).tobytes() for block in blocks)
    return Recording(len(header) + size, chain([header], samples))


def _build_riff_chunk(chunk_id: bytes, data: bytes, remaining_bytes: int = 0) -> bytes:
    """Return a RIFF chunk's header and `data`. Its size includes `remaining_bytes` sent later."""
    return chunk_id + struct.pack("<I", len(data) + remaining_bytes) + data + bytes(len(data) % 2)


def _stream_mp3(mix: Mix, title: str, composer: str, rights: str) -> Recording:
    tags = {"TIT2": title, "TPE1": composer, "TCOM": composer, "TCOP": rights, "TENC": CREATOR_NAME}
    header = mp3.build_id3_tag(tags) + mp3.build_info_frame(mix.length)
    size = mp3.count_padded_samples(mix.length) // mp3.FRAME_SAMPLES * mp3.FRAME_BYTES
    return Recording(len(header) + size, chain([header], _encode_mp3_segments(mix)))


def _encode_mp3_segments(mix: Mix) -> Iterator[bytes]:
    boundaries = [point // mp3.FRAME_SAMPLES * mp3.FRAME_SAMPLES for point in mix.split_points]
    first_segment, *other_segments = (
        mp3.encode_blocks(mix.render_blocks(start, stop), stop - start)
        for start, stop in pairwise([0, *boundaries, mp3.count_padded_samples(mix.length)])
    )
    # The encoder and the FFTs release the GIL.
    pool = ThreadPoolExecutor(os.process_cpu_count())
    try:
        encoded = pool.map(b"".join, other_segments)
        yield from first_segment
        yield from encoded
    finally:
        pool.shutdown(cancel_futures=True)
