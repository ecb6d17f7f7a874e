"""Parse and format bar ranges, bar positions and pins: "12", "5-8", "12:2.5=F#2".

If a score repeats a bar number, "12@2" is the second bar with that number.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby

import numpy as np

from analysis.arrays import IntArray
from analysis.errors import UserError
from analysis.score.metre import compute_beat_lengths, compute_beat_numbers
from analysis.score.table import Bars

NUMBER_PATTERN = r"[0-9]{0,4}\.[0-9]{1,17}|[0-9]{1,4}(?:/[1-9][0-9]{0,3})?"
BAR_POSITION_PATTERN = re.compile(rf"(?P<bar>[^:]+):(?P<beat>{NUMBER_PATTERN})")
# Decimal beats snap to this grid, so that 1.33 means a third of the way through beat 1.
MAX_BEAT_DIVISION = 48


def parse_bar_range(text: str, bars: Bars) -> tuple[int, int]:
    """Return the start and end ticks of a bar or a range of bars."""
    first, _, last = text.partition("-")
    start = int(bars.onset[_find_measure_rows(first, bars)[0]])
    end = int(bars.end[_find_measure_rows(last or first, bars)[-1]])
    if end <= start:
        raise UserError(f"bars {text} run backwards")
    return start, end


def parse_bar_position(text: str, bars: Bars) -> int:
    """Return the tick of BAR:BEAT. If `text` is a whole pin, its note is ignored."""
    match = BAR_POSITION_PATTERN.fullmatch(text.partition("=")[0].strip())
    if not match:
        raise UserError(f"{text!r} is not a place: write BAR:BEAT, such as 12:1")
    return resolve_bar_position(match, bars)[0]


def format_bar_names(bars: Bars) -> list[str]:
    """Return each measure's bar name, as `parse_bar_range` and `parse_pin` accept it."""
    numbers = bars.number.tolist()
    counts: dict[str, int] = {}
    occurrences = []
    for row, number in enumerate(numbers):
        continues = row > 0 and numbers[row - 1] == number and bars.offset[row] > 0
        counts[number] = counts.get(number, 0) + (not continues)
        occurrences.append(counts[number])
    return [
        n if counts[n] == 1 else f"{n}@{occurrence}"
        for n, occurrence in zip(numbers, occurrences, strict=True)
    ]


def format_bar_ranges(times: Sequence[int], bars: Bars) -> str:
    """Format the bars that contain `times`, such as "3, 7-9"."""
    names = format_bar_names(bars)
    unique_names = list(dict.fromkeys(names))
    selected = {names[row] for row in bars.find_rows(np.array(times, dtype=np.int64))}
    groups = groupby(unique_names, selected.__contains__)
    runs = (list(run) for is_selected, run in groups if is_selected)
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def format_bar_position(tick: int, bars: Bars) -> str:
    """Format `tick` as BAR:BEAT."""
    time = np.array([tick])
    bar_name = format_bar_names(bars)[bars.find_rows(time)[0]]
    return f"{bar_name}:{compute_beat_numbers(bars, time)[0]:g}"


def resolve_bar_position(match: re.Match[str], bars: Bars) -> tuple[int, int]:
    """Return the tick and the beat length at a `match` of `BAR_POSITION_PATTERN`."""
    measures = _find_measure_rows(match["bar"], bars)
    first = measures[0]
    beat = int(compute_beat_lengths(bars)[first])
    downbeat = int(bars.onset[first] - bars.offset[first])
    onset = downbeat + parse_beat_count(match["beat"], beat) - beat
    if not bars.onset[first] <= onset < bars.end[measures[-1]]:
        raise UserError(f"bar {match['bar']} has no beat {match['beat']}")
    return onset, beat


def _find_measure_rows(name: str, bars: Bars) -> IntArray:
    name = name.strip()
    rows = np.flatnonzero(np.array(format_bar_names(bars)) == name)
    if len(rows):
        return rows
    if name in bars.number:
        raise UserError(f"several bars are numbered {name}: write {name}@1, {name}@2 and so on")
    raise UserError(f"there is no bar {name}: the bars are {bars.number[0]} to {bars.number[-1]}")


def parse_beat_count(beats: str, beat: int) -> int:
    count = Fraction(beats)
    if "." in beats:
        near = Fraction(round(count * MAX_BEAT_DIVISION), MAX_BEAT_DIVISION)
        count = near if abs(near - count) < Fraction(1, 200) else count.limit_denominator(64)
    return round(count * beat)
