"""Constant-bit-rate MP3 encoding, which allows exact seeking and concatenation of frames."""

import struct
from collections.abc import Iterable, Iterator

import lameenc
import numpy as np
from numpy.typing import NDArray

from analysis.rendering.audio.synthesis import SAMPLE_RATE

BIT_RATE_KBPS = 128
FRAME_SAMPLES = 1152  # per channel
FRAME_BYTES = FRAME_SAMPLES * BIT_RATE_KBPS * 1000 // 8 // SAMPLE_RATE
FRAME_HEADER = b"\xff\xfb\x98\x64"  # MPEG-1 layer III, 128 kbit/s, 32 kHz, joint stereo
ENCODER_DELAY, DECODER_DELAY = 576, 529
# LAME's fast setting. Slower settings take three times as long and are no more accurate here.
LAME_QUALITY = 7


def count_padded_samples(sample_count: int) -> int:
    """Return `sample_count` plus the encoder and decoder delays, rounded up to whole frames."""
    return -(-(sample_count + ENCODER_DELAY + DECODER_DELAY) // FRAME_SAMPLES) * FRAME_SAMPLES


def encode_blocks(blocks: Iterable[NDArray[np.int16]], sample_count: int) -> Iterator[bytes]:
    """Yield exactly `sample_count // FRAME_SAMPLES` encoded frames, in chunks.

    The encoder delay cuts off the last samples, so they must be silent.
    """
    encoder = lameenc.Encoder()
    encoder.set_bit_rate(BIT_RATE_KBPS)
    encoder.set_in_sample_rate(SAMPLE_RATE)
    encoder.set_out_sample_rate(SAMPLE_RATE)
    encoder.set_channels(2)
    encoder.set_quality(LAME_QUALITY)
    remaining_bytes = sample_count // FRAME_SAMPLES * FRAME_BYTES
    for block in blocks:
        frames = bytes(encoder.encode(block.tobytes()))
        remaining_bytes -= len(frames)
        yield frames
    yield bytes(encoder.flush()[:remaining_bytes])


def build_info_frame(sample_count: int) -> bytes:
    """Return the silent Xing/LAME header frame, which gives the exact start and length."""
    frame_count = count_padded_samples(sample_count) // FRAME_SAMPLES
    size = (frame_count + 1) * FRAME_BYTES
    padding = frame_count * FRAME_SAMPLES - ENCODER_DELAY - sample_count
    seek_table = bytes(256 * percent // 100 for percent in range(100))
    xing = struct.pack(">4sIII100sI", b"Info", 0b1111, frame_count, size, seek_table, 0)
    delay_and_padding = (ENCODER_DELAY << 12 | padding).to_bytes(3)
    lame = struct.pack(">9sB10xB3s4xI", b"LAME3.100", 1, BIT_RATE_KBPS, delay_and_padding, size)
    return (FRAME_HEADER + bytes(32) + xing + lame).ljust(FRAME_BYTES, b"\0")


def build_id3_tag(texts: dict[str, str]) -> bytes:
    """Return an ID3v2.4 tag of UTF-8 text frames. `texts` is keyed by four-character frame ID."""
    bodies = {name: b"\x03" + text.encode() for name, text in texts.items() if text}
    frames = b"".join(
        name.encode() + _encode_synchsafe_size(body) + b"\0\0" + body
        for name, body in bodies.items()
    )
    return b"ID3\x04\0\0" + _encode_synchsafe_size(frames) + frames


def _encode_synchsafe_size(content: bytes) -> bytes:
    """Return `len(content)` as an ID3 synchsafe integer (four bytes of seven bits)."""
    return bytes(len(content) >> shift & 0x7F for shift in (21, 14, 7, 0))
