"""Write the figured bass of a DCML chords table, which has MuseScore's figure syntax."""

from bisect import bisect_right
from collections import defaultdict
from fractions import Fraction
from itertools import pairwise
from math import lcm

from lxml import etree

from analysis.io.dcml.tables import Row, get_figure_levels, parse_ticks
from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element, iter_part_events
from analysis.io.musicxml.notation.divisions import scale_divisions
from analysis.io.musicxml.note_elements import format_duration
from analysis.score.table import QUARTER, Bars

MUSESCORE_SIGNS = str.maketrans("h/", "n\\")  # natural; a stroke through the digit


def write_figures(part: Element, bars: Bars, rows: list[Row], downbeats: list[int]) -> None:
    """Insert the figures in `rows` into `part`. `downbeats` holds each table measure's onset."""
    events = {
        int(bars.onset[event.bar]) + event.start: event
        for event in iter_part_events(part)
        if event.element.tag == "note" and event.duration and "chord" not in event.children
    }
    onsets = sorted(events)
    stacks: defaultdict[int, dict[int, str]] = defaultdict(dict)  # by note onset, then time
    for row in rows:
        time = downbeats[int(row["mc"]) - 1] + parse_ticks(row["mc_onset"])
        onset, text = onsets[bisect_right(onsets, time) - 1], " ".join(get_figure_levels(row))
        if stack := signs.format_figure_stack(text.translate(MUSESCORE_SIGNS)):
            stacks[onset][time] = stack
        else:  # such as "tasto solo"
            events[onset].element.addprevious(etree.fromstring(signs.format_words(text, "below")))
    scale = Fraction(round(events[onsets[0]].divisions), QUARTER)
    factor = lcm(*((time * scale).denominator for times in stacks.values() for time in times))
    scale_divisions(part, factor)
    for onset, by_time in stacks.items():
        end = max(onset + events[onset].duration, max(by_time) + 1)
        times = sorted({onset, *by_time, end})
        for start, stop in pairwise(times):
            children = by_time.get(start, "<figure/>")
            if len(times) > 2:
                children += format_duration(max(round((stop - start) * scale * factor), 1))
            element = etree.fromstring(f"<figured-bass>{children}</figured-bass>")
            events[onset].element.addprevious(element)
