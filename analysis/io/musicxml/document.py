"""Build a MusicXML score from note and bar tables, for sources that have no notation."""

from collections.abc import Sequence

import numpy as np
from lxml import etree
from numpy.typing import ArrayLike

from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element
from analysis.io.musicxml.notation.staff import set_attribute, write_staff
from analysis.io.musicxml.writer import register_part
from analysis.score.instruments import Instrument
from analysis.score.table import Bars, Notes


def write_part(
    root: Element, bars: Bars, notes: Notes, *, instrument: Instrument, id_prefix: str
) -> Element:
    """Append a part with the numbers, metres, tempos and repeat signs of `bars`."""
    part = write_staff(bars, notes, instrument=instrument, id_prefix=id_prefix, fermatas=())
    endings = ["", *map(_format_ending_number, bars.ending.tolist()), ""]
    metre = None
    for row, measure in enumerate(part):
        measure.set("number", str(bars.number[row]))
        if bars.offset[row]:
            measure.set("implicit", "yes")
        attributes = measure[0]
        if metre != (metre := (bars.beats[row], bars.beat_type[row])):
            set_attribute(measure, etree.fromstring(signs.format_time(*metre)))
        if bars.tempo[row]:
            attributes.addnext(etree.fromstring(signs.format_tempo(bars.tempo[row])))
        if not len(attributes):
            measure.remove(attributes)
        left, right = signs.format_barlines(
            endings[row : row + 3],
            repeat_start=bars.repeat_start[row],
            repeat_times=int(bars.repeat_times[row]),
            style="light-heavy" if row == len(bars) - 1 else "",
            plain="regular",
        )
        if left:
            measure.insert(0, etree.fromstring(left))
        if right:
            measure.append(etree.fromstring(right))
    register_part(root, part, instrument)
    return part


def _format_ending_number(mask: int) -> str:
    """Format a `Bars.ending` bit mask as pass numbers, such as "1, 2"."""
    return ", ".join(str(bit + 1) for bit in range(mask.bit_length()) if mask >> bit & 1)


def build_plain_bars(
    *,
    number: Sequence[object],
    duration: ArrayLike,
    offset: ArrayLike,
    metre: Sequence[tuple[int, int]],
    fifths: ArrayLike,
) -> Bars:
    """Return `Bars` with no repeats, jump marks or tempo."""
    lengths = np.asarray(duration, dtype=np.int64)
    beats, beat_type = np.array(metre, dtype=np.int64).T
    return Bars(
        number=np.array([str(label) for label in number]),
        onset=np.cumsum(lengths) - lengths,
        duration=lengths,
        offset=np.asarray(offset, dtype=np.int64),
        beats=beats,
        beat_type=beat_type,
        fifths=np.asarray(fifths, dtype=np.int64),
        repeat_start=np.zeros(len(lengths), dtype=bool),
        repeat_times=np.zeros_like(lengths),
        ending=np.zeros_like(lengths),
        double_bar=np.zeros(len(lengths), dtype=bool),
        marks=np.full(len(lengths), ""),
        turns=np.full(len(lengths), ""),
        tempo=np.zeros(len(lengths)),
    )
