"""Pinned notes as users type them, such as "12:2.5=F#2"."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from analysis.errors import UserError
from analysis.generation.options import Pin
from analysis.score.bar_positions import (
    BAR_POSITION_PATTERN,
    NUMBER_PATTERN,
    format_bar_position,
    parse_beat_count,
    resolve_bar_position,
)
from analysis.score.metre import compute_bar_offsets
from analysis.score.table import Bars
from analysis.theory.pitch import compute_midi, get_alter, get_letter, parse_tpc

PIN_PATTERN = re.compile(
    rf"{BAR_POSITION_PATTERN.pattern}=(?:(?P<name>[A-G](?:#{{0,2}}|b{{1,2}}))(?P<octave>[0-8])|rest|r)"
    rf"(?:\*(?P<length>{NUMBER_PATTERN}))?"
)


def parse_pin(text: str, bars: Bars) -> Pin:
    """Parse BAR:BEAT=NOTE or =rest, with an optional *LENGTH in beats.

    A rest without a length ends at the next beat.
    """
    match = PIN_PATTERN.fullmatch(text.strip())
    if not match:
        raise UserError(
            f"{text!r} is not a pin: write BAR:BEAT=NOTE, such as 12:1=G2, 3:2.5=F#2 or 4:3=rest"
        )
    onset, beat_length = resolve_bar_position(match, bars)
    length = parse_beat_count(match["length"], beat_length) if match["length"] else None
    if length is not None and not 0 < length <= bars.end[-1] - onset:
        remaining = (bars.end[-1] - onset) / beat_length
        raise UserError(
            f"bar {match['bar']}: a note of {match['length']} beats does not fit; "
            f"the length must be above 0 and at most {remaining:g}"
        )
    if not match["name"]:
        bar_offset = int(compute_bar_offsets(bars, np.array([onset]))[0])
        to_next_beat = beat_length - bar_offset % beat_length
        return Pin(onset, None, duration=length or min(to_next_beat, int(bars.end[-1]) - onset))
    tpc = parse_tpc(match["name"])
    midi = compute_midi(get_letter(tpc), get_alter(tpc), int(match["octave"]))
    return Pin(onset, midi, tpc, length)


def parse_pins(texts: Iterable[str], bars: Bars) -> tuple[Pin, ...]:
    """Parse `texts` into distinct pins, sorted by onset."""
    pins = sorted({parse_pin(text, bars) for text in texts}, key=lambda pin: pin.onset)
    for first, second in pairwise(pins):
        if first.onset == second.onset:
            position = format_bar_position(first.onset, bars)
            raise UserError(f"two different notes are pinned at {position}")
    return tuple(pins)
