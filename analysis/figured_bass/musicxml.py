"""Reading and writing `<figured-bass>` elements in a MusicXML tree.

Figures precede their note. Several figures before one note are sequenced by `<duration>`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import lcm

import numpy as np
from lxml import etree

from analysis.figured_bass.notation import STROKES, Figure, Figuring, Stack, remove_extension_lines
from analysis.figured_bass.texture import Texture
from analysis.io.musicxml.notation.divisions import format_decimal, scale_divisions
from analysis.io.musicxml.reader import Element, Event, iter_part_events
from analysis.score.table import QUARTER, Bars


@dataclass(frozen=True, eq=False)
class _Anchor:
    """A note or rest to which figures can be attached."""

    event: Event
    start: int
    figured: bool  # already has figures


def read_figures(root: Element, bars: Bars) -> Figuring:
    """Return the figures in `root`. If two parts are figured at one onset, the lower is used."""
    figuring: Figuring = {}
    for part in root.iterfind("part"):
        if part.find("measure/figured-bass") is not None:
            figuring.update(_read_part(part, bars))
    return dict(sorted(figuring.items()))


def _read_part(part: Element, bars: Bars) -> Iterator[tuple[int, Stack]]:
    offset = 0
    for event in iter_part_events(part):
        if event.element.tag == "figured-bass":
            figures = map(_read_figure, event.element.iterfind("figure"))
            if stack := tuple(figure for figure in figures if figure != Figure()):
                yield int(bars.onset[event.bar]) + event.start + offset, stack
            offset += event.duration
        elif event.element.tag in ("note", "forward", "backup") and event.duration:
            offset = 0


def _read_figure(figure: Element) -> Figure:
    digits = re.search(r"[0-9]{1,2}", figure.findtext("figure-number") or "")
    extend = figure.find("extend")
    return Figure(
        number=int(digits[0]) if digits else 0,
        accidental=(figure.findtext("prefix") or figure.findtext("suffix") or "").strip(),
        extend="" if extend is None else extend.get("type", "continue"),
    )


def remove_figures(root: Element) -> None:
    etree.strip_elements(root, "figured-bass", with_tail=False)


def write_figures(root: Element, texture: Texture, figuring: Figuring) -> int:
    """Write `figuring` under the bass and return the number of stacks written.

    `texture` must be built from `root`. Existing figures are kept, and their notes get no others.
    Figures added alongside them are parenthesized as editorial and have no extension lines, which
    would extend the wrong figure.
    """
    part = root.findall("part")[texture.bass_staff[0]]
    figured_onsets = list(read_figures(root, texture.bars))
    return write_part_figures(part, texture, figuring, figured_onsets=figured_onsets)


def write_part_figures(
    part: Element, texture: Texture, figuring: Figuring, *, figured_onsets: Sequence[int] = ()
) -> int:
    """Like `write_figures`, for the bass `<part>`. `figured_onsets` already have figures."""
    if figured_onsets:
        figuring = remove_extension_lines(figuring)
    insertions = []
    for anchor, onsets in _group_onsets_by_anchor(part, texture, sorted(figuring)).items():
        end = anchor.start + anchor.event.duration
        first, stop = (bisect_left(figured_onsets, time) for time in (anchor.start, end))
        if not anchor.figured and first == stop:
            times = sorted({anchor.start, *onsets, end})
            scale = Fraction(anchor.event.divisions).limit_denominator() / QUARTER
            stacks = [figuring.get(time, ()) for time in times[:-1]]
            durations = [(later - earlier) * scale for earlier, later in pairwise(times)]
            insertions.append((anchor.event.element, stacks, durations))
    factor = lcm(*(length.denominator for *_, durations in insertions for length in durations[:-1]))
    scale_divisions(part, factor)
    for note, stacks, durations in insertions:
        for stack, length in zip(stacks, durations, strict=True):
            element = _build_stack_element(stack)
            if figured_onsets and stack:
                element.set("parentheses", "yes")
            if len(stacks) > 1:
                etree.SubElement(element, "duration").text = format_decimal(length * factor)
            note.addprevious(element)
    return sum(bool(stack) for _, stacks, _ in insertions for stack in stacks)


def _group_onsets_by_anchor(
    part: Element, texture: Texture, onsets: list[int]
) -> dict[_Anchor, list[int]]:
    """Group `onsets` by anchor: the bass note itself, or else the closest matching event."""
    rows = texture.bass[np.searchsorted(texture.onset, onsets, side="right") - 1]
    voices = texture.notes.voice[rows].tolist()
    best: dict[int, tuple[tuple[bool, ...], _Anchor]] = {}
    figured = False
    for event in iter_part_events(part):
        note = event.element
        figured |= note.tag == "figured-bass"
        if note.tag != "note" or not event.duration or "chord" in event.children:
            continue
        anchor = _Anchor(event, int(texture.bars.onset[event.bar]) + event.start, figured)
        figured = False
        first, last = (bisect_left(onsets, anchor.start + offset) for offset in (0, event.duration))
        for index in range(first, last):
            priority = (
                int(note.findtext("staff") or 1) == texture.bass_staff[1],
                "pitch" in event.children,
                int(note.findtext("voice") or 1) == voices[index],
            )
            if index not in best or priority > best[index][0]:
                best[index] = priority, anchor
    grouped: dict[_Anchor, list[int]] = {}
    for index, (_, anchor) in best.items():
        grouped.setdefault(anchor, []).append(onsets[index])
    return grouped


def _build_stack_element(stack: Stack) -> Element:
    element = etree.Element("figured-bass")
    for number, accidental, extend in stack or (Figure(),):
        figure = etree.SubElement(element, "figure")
        if accidental and accidental not in STROKES:
            etree.SubElement(figure, "prefix").text = accidental
        if number:
            etree.SubElement(figure, "figure-number").text = str(number)
        if accidental in STROKES:
            etree.SubElement(figure, "suffix").text = accidental
        if extend:
            etree.SubElement(figure, "extend", type=extend)
    return element
