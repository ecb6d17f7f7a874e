"""Fermatas in several voices."""

from collections.abc import Iterable

from analysis.io.musicxml.events import Element, iter_part_events
from analysis.score.table import Bars


def read_fermata_spans(root: Element, bars: Bars) -> list[tuple[int, int]]:
    """Return the (start, end) ticks of notes and rests under fermatas, ignoring ties."""
    spans = set()
    for part in root.xpath("part[measure/note/notations/fermata]"):
        for event in iter_part_events(part):
            if event.duration and event.element.find("notations/fermata") is not None:
                start = int(bars.onset[event.bar]) + event.start
                spans.add((start, min(start + event.duration, int(bars.end[event.bar]))))
    return merge_fermata_spans(spans)


def merge_fermata_spans(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Reduce overlapping (start, end) `spans` to the one that ends first."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans, key=lambda span: (span[1], -span[0])):
        if not merged or start >= merged[-1][1]:
            merged.append((start, end))
    return merged
