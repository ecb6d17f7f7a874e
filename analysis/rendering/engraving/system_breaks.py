"""System breaking: fill systems evenly, prefer repeats and phrase ends, never follow an upbeat.

Widths are in Verovio units, and are estimated from the rhythm so that layout runs only once. On the
cello suites, 98% of the estimates are within 6% of Verovio's bar width; Verovio then justifies each
system.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from analysis.arrays import FloatArray
from analysis.io.musicxml.reader import Event
from analysis.score.table import QUARTER, Bars

QUARTER_WIDTH, WIDTH_EXPONENT = 69, 0.6  # width = QUARTER_WIDTH * quarters ** WIDTH_EXPONENT
MIN_NOTE_WIDTH, ACCIDENTAL_WIDTH, GRACE_WIDTH, FIGURE_WIDTH, LETTER_WIDTH = 35, 15, 30, 45, 20
BAR_LINE_WIDTH, REPEAT_WIDTH, CLEF_WIDTH, KEY_SIGN_WIDTH, METRE_WIDTH = 22, 35, 70, 22, 50
MAX_FILL_RATIO = 1.06  # natural width / system width

# A system costs UNDERFILL_WEIGHT * (empty fraction) ** 2, plus the cost of its break.
UNDERFILL_WEIGHT = 4.0
SECTION_COST, PHRASE_COST, HALF_PHRASE_COST, DEFAULT_COST, UPBEAT_COST = 0.0, 0.3, 0.38, 0.45, 100.0
ANALYSED_PHRASE_COST = 0.05
MID_SYSTEM_SECTION_COST = 2.5
PHRASE_BARS = 4


def choose_system_starts(
    parts: Sequence[list[Event]],
    bars: Bars,
    phrase_starts: Collection[int],
    width: float,
    indent: float,
) -> list[int]:
    """Return the first measure index of each system. The first system is `indent` narrower."""
    edges = np.append(0, np.cumsum(_estimate_bar_widths(parts, bars))).tolist()
    prefix_widths = (CLEF_WIDTH + KEY_SIGN_WIDTH * np.abs(bars.fifths)).tolist()
    prefix_widths[0] += indent + METRE_WIDTH
    costs = _compute_break_costs(parts, bars, phrase_starts)
    best = [(0.0, 0)]
    for stop in range(1, len(bars) + 1):
        candidates: list[tuple[float, int]] = []
        section_cost = 0.0
        for first in reversed(range(stop)):
            fill_ratio = (edges[stop] - edges[first] + prefix_widths[first]) / width
            # Allow an overfull system as the only candidate, or to keep an upbeat with its bar.
            if fill_ratio > MAX_FILL_RATIO and candidates and costs[first + 1] < UPBEAT_COST:
                break
            cost = best[first][0] + UNDERFILL_WEIGHT * (1 - fill_ratio) ** 2 + section_cost
            candidates.append((cost, first))
            section_cost += MID_SYSTEM_SECTION_COST * (costs[first] == SECTION_COST)
        cost, first = min(candidates)
        best.append((cost + costs[stop], first))
    starts = [best[-1][1]]
    while starts[-1]:
        starts.append(best[starts[-1]][1])
    return starts[::-1]


def _compute_break_costs(
    parts: Sequence[list[Event]], bars: Bars, phrase_starts: Collection[int]
) -> list[float]:
    """Return the cost of a break before each measure, and after the last.

    Phrases end at fermatas and before the measures in `phrase_starts`. If `phrase_starts` is empty,
    they also end every `PHRASE_BARS` bars from the start of a section.
    """
    ends_section = bars.double_bar | ((bars.repeat_times > 0) & (bars.ending == 0))
    notated = (event for part in parts for event in part if "notations" in event.children)
    fermata_bars = {event.bar for event in notated if event.element.find(".//fermata") is not None}
    costs, section_bars = [DEFAULT_COST], 0
    for row in range(len(bars)):
        section_bars += not bars.offset[row]
        if row + 1 == len(bars):
            costs.append(SECTION_COST)
        elif (ends_section[row] and not bars.ending[row + 1]) or bars.repeat_start[row + 1]:
            costs.append(SECTION_COST if section_bars else UPBEAT_COST)
            section_bars = 0
        elif bars.offset[row] and not section_bars:
            costs.append(UPBEAT_COST)
        elif row + 1 in phrase_starts:
            costs.append(ANALYSED_PHRASE_COST)
        elif row in fermata_bars or (not phrase_starts and section_bars % PHRASE_BARS == 0):
            costs.append(PHRASE_COST)
        else:
            costs.append(DEFAULT_COST if section_bars % 2 else HALF_PHRASE_COST)
    return costs


def _estimate_bar_widths(parts: Sequence[list[Event]], bars: Bars) -> FloatArray:
    """Return each bar's width. Simultaneous notes share a column, sized by duration and signs."""
    min_widths: dict[int, float] = defaultdict(float)  # space after each onset
    left_padding: dict[int, float] = defaultdict(float)  # space before each onset
    widths = BAR_LINE_WIDTH + REPEAT_WIDTH * (1.0 * bars.repeat_start + (bars.repeat_times > 0))
    onsets = bars.onset.tolist()
    for part in parts:
        figure_count = 0
        for event in part:
            time, children = onsets[event.bar] + event.start, event.children
            if "grace" in children:
                widths[event.bar] += GRACE_WIDTH
            elif event.element.tag == "direction" and "id" in event.element.attrib:  # numeral
                letter_count = len(event.element.findtext("direction-type/words", ""))
                min_widths[time] = max(min_widths[time], LETTER_WIDTH * (letter_count + 1))
            elif event.element.tag == "figured-bass":
                figure_count += 1
            elif event.element.tag == "note":
                width: float = max(MIN_NOTE_WIDTH, FIGURE_WIDTH * figure_count)
                if "lyric" in children:
                    for syllable in event.element.iterfind("lyric/text"):
                        width = max(width, LETTER_WIDTH * (len(syllable.text or "") + 1.5))
                min_widths[time], figure_count = max(min_widths[time], width), 0
                if "accidental" in children:
                    left_padding[time] = ACCIDENTAL_WIDTH
            elif event.element.tag == "attributes" and time and part is parts[0]:
                widths[event.bar] += METRE_WIDTH * len(children.keys() & {"clef", "key", "time"})
    times = np.unique([*min_widths, *onsets])
    lengths = np.diff(times, append=max(bars.end[-1], times[-1])) / QUARTER
    padding = np.array([left_padding[time] for time in times.tolist()])
    required = np.array([min_widths[time] for time in times.tolist()]) + np.append(padding[1:], 0)
    columns = np.maximum(QUARTER_WIDTH * lengths**WIDTH_EXPONENT, required)
    return np.asarray(widths + np.bincount(bars.find_rows(times), columns, len(bars)))
