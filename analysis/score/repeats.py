"""Compute the playback order of written measures."""

from itertools import groupby

import numpy as np

from analysis.arrays import IntArray
from analysis.score.jumps import JUMP_MARKS
from analysis.score.movements import list_movement_rows
from analysis.score.table import Bars

MAX_REPEAT_PASSES = 16  # per section, regardless of its repeat signs


def compute_playback_order(bars: Bars, *, repeats: bool = True) -> IntArray:
    """Return the rows of `bars` in playback order, one movement after another.

    A da capo or dal segno is taken once. After it, sections are not repeated and only their last
    endings are played, up to the Fine or through the coda. If `repeats` is false, the whole piece
    is played that way, with no jump. Otherwise an explicit order in the file takes precedence, and
    every row occurs at least once.
    """
    order: list[int] = []
    for rows in list_movement_rows(bars):
        movement = bars[rows.start : rows.stop]
        played = (repeats and _read_turns(movement)) or _follow_signs(movement, repeats=repeats)
        if repeats or not played:
            played = _insert_unplayed_rows(played, len(rows))
        order += [rows.start + row for row in played]
    return np.array(order, dtype=np.int64)


def _read_turns(bars: Bars) -> list[int]:
    turns = [
        (int(turn), row) for row, text in enumerate(bars.turns.tolist()) for turn in text.split()
    ]
    return [row for _, row in sorted(turns)]


def _insert_unplayed_rows(order: list[int], row_count: int) -> list[int]:
    """Insert each missing row after the last occurrence of its predecessor, or at the end."""
    last_indices = {row: index for index, row in enumerate(order)}
    if len(last_indices) == row_count:
        return order
    entries, index, last_played = list(enumerate(order)), -1, max(order, default=-1)
    for row in range(row_count):
        index = last_indices.get(row, len(order) if row > last_played else index)
        if row not in last_indices:
            entries.append((index, row))
    return [row for _, row in sorted(entries)]


def _follow_signs(bars: Bars, *, repeats: bool) -> list[int]:
    """Return the playback order of one movement. After a Fine, it resumes behind the jump."""
    marks = [text.split() for text in bars.marks.tolist()]
    non_final = _find_non_final_endings(bars)
    order: list[int] = []
    row = section_start = resume_row = unplayed_row = jump_count = 0
    pass_number, jumped = 1, False
    while row < len(bars):
        repeating = repeats and not jumped
        if non_final[row] and not (repeating and non_final[row] >> (pass_number - 1) & 1):
            row += 1
            if row < len(bars) and not non_final[row]:
                section_start, pass_number = row, 1
            continue
        if bars.repeat_start[row] and row > section_start:
            section_start, pass_number = row, 1
        order.append(row)
        unplayed_row = max(unplayed_row, row + 1)
        repeat_count = bars.repeat_times[row] if non_final[row] or not bars.ending[row] else 0
        has_next_pass = repeat_count and (non_final[row] or pass_number < repeat_count)
        if repeating and has_next_pass and pass_number < MAX_REPEAT_PASSES:
            row, pass_number = section_start, pass_number + 1
        elif jumped and "fine" in marks[row]:
            row = section_start = resume_row = unplayed_row
            pass_number, jumped = 1, False
        elif jumped and "tocoda" in marks[row]:
            row = _find_mark(marks, "coda", start=row + 1, default=row + 1)
        elif repeating and JUMP_MARKS & {*marks[row]} and jump_count < MAX_REPEAT_PASSES:
            # Music with its own Fine returns to its own start; a second trio returns to the top.
            has_own_fine = _find_mark(marks, "fine", start=resume_row, default=len(bars)) <= row
            target = resume_row * has_own_fine
            if "dacapo" not in marks[row]:
                segno = _find_mark(marks, "segno", start=target, default=target)
                target = segno if segno <= row else target
            row, jumped, jump_count = target, True, jump_count + 1
        else:
            closes_last_ending = bars.ending[row] and not bars.repeat_start[section_start]
            if not non_final[row] and (repeat_count or closes_last_ending):
                section_start, pass_number = row + 1, 1
            row += 1
    return order


def _find_non_final_endings(bars: Bars) -> list[int]:
    """Return `Bars.ending` with 0 for final endings, which the last pass always plays."""
    endings: list[int] = []
    for passes, run in groupby(bars.ending.tolist()):
        first = len(endings)
        stop = first + len(list(run))
        # A repeat sign that closes the last of several endings has no next ending.
        is_only_ending = not (endings and endings[-1]) and bars.repeat_times[first:stop].any()
        is_non_final = is_only_ending or bars.ending[stop : stop + 1].any()
        endings += [passes if is_non_final else 0] * (stop - first)
    return endings


def _find_mark(marks: list[list[str]], mark: str, *, start: int, default: int) -> int:
    return next((row for row in range(start, len(marks)) if mark in marks[row]), default)
