"""Split one voice into the notated notes and rests of each measure."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from analysis.io.musicxml.events import NOTE_TYPES
from analysis.io.musicxml.notation.beams import compute_beam_types, find_beam_groups
from analysis.io.musicxml.notation.rhythm import NoteValue, count_flags, notate_bar
from analysis.io.musicxml.note_elements import (
    format_beams,
    format_note_type,
    format_time_modification,
)
from analysis.score.slices import build_slices
from analysis.score.table import QUARTER, Bars, Notes

TYPES_BY_FLAGS = dict(enumerate(NOTE_TYPES, start=-4))


class RhythmSymbol(NamedTuple):
    """The rhythm of a notated note or rest, with preformatted MusicXML fragments."""

    start: int  # ticks from the start of the measure
    end: int
    numerator: int  # of the exact length in quarter notes
    denominator: int
    segment: int  # index into `MeasureLayout.sounding`
    beam_group: range  # indices of the symbols that share its beam
    has_stem: bool = False
    type: str = ""  # empty for a whole-bar rest
    time_modification: str = ""
    beams: str = ""
    tuplets: str = ""


@dataclass(frozen=True, slots=True)
class MeasureLayout:
    symbols: tuple[RhythmSymbol, ...]
    sounding: list[list[int]]  # note rows, for each `RhythmSymbol.segment`


def lay_out_measures(
    bars: Bars, notes: Notes, split_times: Sequence[int] = ()
) -> list[MeasureLayout]:
    """Return the layout of each measure. Simultaneous notes form chords, tied where held.

    Notes that sound across one of `split_times` are also split and tied there.
    """
    splits = np.array(split_times, dtype=np.int64)
    times = np.unique(np.concatenate([bars.onset, bars.end[-1:], notes.onset, notes.end, splits]))
    sounding = [[n for n in rows if n >= 0] for rows in build_slices(notes, times).members.tolist()]
    edges = np.searchsorted(times, bars.onset).tolist(), np.searchsorted(times, bars.end).tolist()
    metres = bars.beats.tolist(), bars.beat_type.tolist(), (bars.onset - bars.offset).tolist()
    ticks = times.tolist()
    measures = []
    for first, last, beats, beat_type, downbeat in zip(*edges, *metres, strict=True):
        cuts = tuple(tick - downbeat for tick in ticks[first : last + 1])
        is_rest = tuple(not rows for rows in sounding[first:last])
        symbols = _build_symbols(beats, beat_type, cuts, is_rest)
        measures.append(MeasureLayout(symbols, sounding[first:last]))
    return measures


def get_note_type_name(written: Fraction) -> str:
    return TYPES_BY_FLAGS[min(count_flags(written), max(TYPES_BY_FLAGS))]


@lru_cache(maxsize=4096)
def _build_symbols(
    beats: int, beat_type: int, ticks: tuple[int, ...], is_rest: tuple[bool, ...]
) -> tuple[RhythmSymbol, ...]:
    if is_rest == (True,) and ticks == (0, 4 * QUARTER * beats // beat_type):
        return (RhythmSymbol(0, ticks[1], 4 * beats, beat_type, 0, range(1)),)
    cuts = [_convert_to_quarters(tick) for tick in ticks]
    values = notate_bar(beats, beat_type, cuts, is_rest)
    segments = [bisect_right(cuts, value.start) - 1 for value in values]
    edges = [round(value.start * QUARTER) - ticks[0] for value in values] + [ticks[-1] - ticks[0]]
    symbols = []
    value_is_rest = [is_rest[segment] for segment in segments]
    for group in find_beam_groups(beats, beat_type, values, value_is_rest):
        beam_types = compute_beam_types(values[group.start : group.stop])
        for index, types in zip(group, beam_types, strict=True):
            value = values[index]
            symbol = RhythmSymbol(
                start=edges[index],
                end=edges[index + 1],
                numerator=value.length.numerator,
                denominator=value.length.denominator,
                segment=segments[index],
                beam_group=group,
                has_stem=value.written_length < 4,
                type=format_note_type(get_note_type_name(value.written_length), value.dots),
                time_modification=_format_tuplet_ratio(value),
                beams=format_beams(types),
                tuplets="".join(_format_tuplet_marks(values, index, group)),
            )
            symbols.append(symbol)
    return tuple(symbols)


def _convert_to_quarters(tick: int) -> Fraction:
    """Return `tick` in exact quarters, recovering tuplets such as 17 that ticks round."""
    exact = Fraction(tick, QUARTER)
    simple = exact.limit_denominator(1024)
    return simple if round(simple * QUARTER) == tick else exact


def _format_tuplet_ratio(value: NoteValue) -> str:
    if not (tuplets := value.tuplets):
        return ""
    actual, normal = prod(t.actual for t in tuplets), prod(t.normal for t in tuplets)
    return format_time_modification(actual, normal, get_note_type_name(tuplets[-1].unit))


def _format_tuplet_marks(values: list[NoteValue], index: int, beam: range) -> list[str]:
    tuplets = values[index].tuplets

    def is_in_tuplet(other: int, depth: int) -> bool:
        return 0 <= other < len(values) and values[other].tuplets[:depth] == tuplets[:depth]

    starts, stops = [], []
    for depth, tuplet in enumerate(tuplets, start=1):
        if not is_in_tuplet(index - 1, depth):
            fills_beam = is_in_tuplet(beam[-1], depth) and not is_in_tuplet(beam.stop, depth)
            bracket = "no" if index == beam.start < beam[-1] and fills_beam else "yes"
            unit = f"<tuplet-type>{get_note_type_name(tuplet.unit)}</tuplet-type>"
            starts.append(
                f'<tuplet type="start" number="{depth}" bracket="{bracket}">'
                f"<tuplet-actual><tuplet-number>{tuplet.actual}</tuplet-number>{unit}"
                f"</tuplet-actual><tuplet-normal><tuplet-number>{tuplet.normal}</tuplet-number>"
                f"{unit}</tuplet-normal></tuplet>"
            )
        if not is_in_tuplet(index + 1, depth):
            stops.append(f'<tuplet type="stop" number="{depth}"/>')
    return starts + stops[::-1]
