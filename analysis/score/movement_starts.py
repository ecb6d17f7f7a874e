"""Detect where movements start, from bar numbers, bar lines, headings, metres and keys."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

from analysis.score.jumps import JUMP_MARKS, SECOND_DANCE_PATTERN, parse_jump_mark
from analysis.score.table import Bars

_PAIRED_DANCES = r"m[ei]nuet\w*|bourr[eé]e|gavott[ea]|passepied|rigaudon|polonaise"
_NUMBERING = r"\W*(?:(?:no\W*)?(?:\d+|[IVX]+)\W+)?"
TITLE_PATTERN = re.compile(
    rf"{_NUMBERING}({_PAIRED_DANCES}|pr[aeéä]{{1,2}}lud\w+|allemand[ea]|courante|corrente"
    r"|saraband[ae]?|gigue|giga|loure|sicilian[aoe]|sicilienne|ciaccona|chaconne|passacaglia"
    r"|scherzo|rond(o|eau)|finale|fug(a|ue)|aria|air|badinerie|forlane|hornpipe)\b",
    re.IGNORECASE,
)
TEMPO_PATTERN = re.compile(
    rf"{_NUMBERING}(molto |poco )?(grave|largo|larghetto|lento|adagio|andant\w+|moderato"
    r"|allegr\w+|vivace|prest\w+)\b",
    re.IGNORECASE,
)
# Headings of a section within a movement.
SECTION_PATTERN = re.compile(
    rf"{_NUMBERING}(({_PAIRED_DANCES})\W*(II|III|2|3|2d[ao]|second[ao]?)"
    r"|trio|alternativo|minore|maggiore|coda|var(iat\w+)?|couplet|refrain|chorus|verse|amen"
    r"|a tempo|tempo (I|primo))(?![^\W\d])",
    re.IGNORECASE,
)
# Without a closing bar line, a new tempo and metre must separate sections of this many measures.
MIN_UNMARKED_MEASURES = 16
MAX_INTRODUCTION_MEASURES = 64  # a longer section may also end without a pause


@dataclass(frozen=True)
class MovementSigns:
    """The notation that `Bars` omits. Keys and members are rows of `Bars`."""

    words: dict[int, list[str]]  # text directions at the start of a measure
    final_bar_lines: set[int]  # measures that close with a thin and a thick line
    declared_starts: set[int]  # measures at which the source file starts a movement
    time_signatures: set[int]  # measures that state one, changed or not
    ends_with_pause: Callable[[int], bool]  # the measure ends with a rest or a fermata
    starts_with_tie: Callable[[int], bool]


def choose_heading(texts: Iterable[str]) -> str:
    """Return the text most likely to be a heading: a title, a tempo, or any capitalized text."""
    headings = [
        text
        for text in texts
        if not parse_jump_mark(text) and re.match(r"(\d+\W+|[IVX]+\b)|[^\W\d_]{3}|No\b", text)
    ]
    matches = (text for p in (TITLE_PATTERN, TEMPO_PATTERN) for text in headings if p.match(text))
    return next(matches, "") or next((text for text in headings if not text[0].islower()), "")


def find_movement_starts(bars: Bars, signs: MovementSigns) -> list[int]:
    """Return the first row of each movement. `bars.marks` holds the jump marks as written."""
    restarts, candidates = _find_number_restarts(bars) | signs.declared_starts, [0]
    after_final = {row + 1 for row in signs.final_bar_lines}
    for row in sorted({*restarts, *after_final, *signs.words, *signs.time_signatures}):
        if not 0 < row < len(bars) or bars.ending[row]:
            continue
        texts = _list_opening_words(bars, signs, row)
        if any(map(SECTION_PATTERN.match, texts)) or "coda" in bars.marks[row].split():
            continue
        is_start = row in restarts or _is_marked_start(bars, signs, row, candidates[-1])
        if is_start and not (signs.starts_with_tie(row) or _is_crossed_by_turns(bars, row)):
            candidates.append(row)
    starts = [0]
    for row, stop in pairwise([*candidates[1:], len(bars)]):
        if not _returns_to_previous(bars, signs, range(starts[-1], row), range(row, stop)):
            starts.append(row)
    return starts


def _list_opening_words(bars: Bars, signs: MovementSigns, row: int) -> list[str]:
    """Return the words at `row` and, if it is an upbeat, at the next measure."""
    is_upbeat = bars.duration[row] < bars.full_length[row] and not _is_closed(bars, row)
    return signs.words.get(row, []) + signs.words.get(row + 1, []) * bool(is_upbeat)


def _is_closed(bars: Bars, row: int) -> bool:
    return bool(bars.double_bar[row] or bars.repeat_times[row])


def _find_number_restarts(bars: Bars) -> set[int]:
    """Return the rows at which the bar numbers return to 0 or 1 and count up from there."""
    numbered = [(row, int(n)) for row, n in enumerate(bars.number.tolist()) if n.isdecimal()]
    restarts, is_short = set(), bars.duration < bars.full_length
    for index, ((_, previous), (row, number)) in enumerate(pairwise(numbered), 2):
        following = numbered[index][1] if index < len(numbered) else None
        counts_up = following == number + 1 or (
            following in (None, 1) and _is_closed(bars, row - 1)
        )
        if number <= 1 < previous and counts_up:
            has_upbeat = is_short[row - 1] and _is_closed(bars, max(row - 2, 0))
            restarts.add(row - bool(has_upbeat and not _is_closed(bars, row - 1)))
    return restarts


def _is_marked_start(bars: Bars, signs: MovementSigns, row: int, previous_start: int) -> bool:
    last, heading = row - 1, choose_heading(_list_opening_words(bars, signs, row))
    metres = bars.beats * 1024 + bars.beat_type
    has_new_metre = metres[row] != metres[last]
    if last in signs.final_bar_lines and not bars.repeat_times[last]:
        return bool(heading or has_new_metre or bars.fifths[row] != bars.fifths[last])
    has_jump = any(JUMP_MARKS & {*text.split()} for text in bars.marks[max(row - 2, 0) : row])
    if TITLE_PATTERN.match(heading):
        return bool(_is_closed(bars, last) or has_jump or has_new_metre)
    if not TEMPO_PATTERN.match(heading) or row not in signs.time_signatures:
        return False
    if bars.repeat_times[last] or has_jump:
        return True
    following = metres[row : row + MIN_UNMARKED_MEASURES]
    has_pause = bars.duration[last] < bars.full_length[last] or signs.ends_with_pause(last)
    return bool(
        has_new_metre
        and not bars.double_bar[last]  # two thin lines separate sections of one movement
        and row - previous_start >= MIN_UNMARKED_MEASURES
        and (following == metres[row]).sum() == MIN_UNMARKED_MEASURES
        and (has_pause or row - previous_start > MAX_INTRODUCTION_MEASURES)
    )


def _is_crossed_by_turns(bars: Bars, row: int) -> bool:
    """Return whether the file's explicit playback order returns from after `row` to before it."""
    before, after = (" ".join(turns).split() for turns in (bars.turns[:row], bars.turns[row:]))
    return bool(before and after) and max(map(int, before)) > min(map(int, after))


def _returns_to_previous(bars: Bars, signs: MovementSigns, previous: range, rows: range) -> bool:
    """Return whether `rows` end in a jump whose target or Fine is in `previous`."""
    earlier, marks = (" ".join(bars.marks[r.start : r.stop]).split() for r in (previous, rows))
    if "dalsegno" in marks and "segno" not in marks and "segno" in earlier:
        return True
    if JUMP_MARKS.isdisjoint(marks) or {"fine", "tocoda", "segno"} & {*marks}:
        return False
    if any(map(SECOND_DANCE_PATTERN.match, _list_opening_words(bars, signs, rows.start))):
        return True
    return JUMP_MARKS.isdisjoint(earlier) and bool({"fine", "tocoda"} & {*earlier})
