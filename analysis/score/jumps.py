"""Recognize da capo, dal segno, Fine and coda in the text directions of a score."""

import re

from analysis.score.table import Bars

JUMP_MARKS = frozenset({"dacapo", "dalsegno"})
# The text of a jump is right-aligned to its bar line, so it may start this many measures early.
MAX_JUMP_TEXT_MEASURES = 2
JUMP_PATTERN = re.compile(
    r"(?P<dacapo>(?<![\w.])d\. ?c(?:\b|(?=al))|^\W*d ?c\b|da ?capo)"
    r"|(?P<dalsegno>(?<![\w.])d\. ?s(?:\b|(?=al))|^\W*d ?s\b|dal segno)"
    r"|^\W*(?:(?P<tocoda>(?:to|al) coda)|(?P<fine>(?:il )?fine?\W*$)|(?P<coda>coda\W*$))",
    re.IGNORECASE,
)
AL_SEGNO_PATTERN = re.compile(r"(?<!d)al\W*(segno|\U0001d10b)|to the sign", re.IGNORECASE)
NEGATION_PATTERN = re.compile(r"\b(senza|sans|ohne|without|no)\W*$", re.IGNORECASE)
# The heading of the middle dance of a da capo pair, such as "Trio" or "Menuet II".
SECOND_DANCE_PATTERN = re.compile(
    r"\W*(trio|alternativo|musette|[^\W\d]{3,}\.? (II|2|2d[ao]|second[ao]?))\W*$", re.IGNORECASE
)


def parse_jump_mark(words: str) -> str:
    """Return the `Bars.marks` name in `words`, or "". A title may precede "da capo"."""
    match = JUMP_PATTERN.search(words)
    if not match or NEGATION_PATTERN.search(words[: match.start()]):
        return ""
    return str(match.lastgroup)


def resolve_jumps(
    bars: Bars, words: dict[int, list[str]], title: str, late_segnos: set[int]
) -> list[set[str]]:
    """Return the marks of each measure of one movement, given the written ones in `bars.marks`.

    `words` is keyed by row. `late_segnos` are the rows whose segno follows the measure's start.
    """
    marks = {row: set(text.split()) for row, text in enumerate(bars.marks.tolist()) if text}
    codas = sorted(row for row in marks if "coda" in marks[row])
    if len(codas) > 1 and not any("tocoda" in row_marks for row_marks in marks.values()):
        marks[codas[0]] ^= {"coda", "tocoda"}  # both use the same printed sign
    _resolve_da_capo_al_segno(marks, words, late_segnos)
    _resolve_named_da_capo(marks, words, title)
    _move_jumps_to_section_ends(marks, words, bars)
    return [marks.get(row, set()) for row in range(len(bars))]


def _resolve_da_capo_al_segno(
    marks: dict[int, set[str]], words: dict[int, list[str]], late_segnos: set[int]
) -> None:
    """Make the segno the end of the da capo or, if a Fine follows the segno, its start."""
    for bar in [bar for bar, bar_marks in marks.items() if "dacapo" in bar_marks]:
        segnos = [b for b in marks if b < bar and "segno" in marks[b]]
        if not segnos or not any(map(AL_SEGNO_PATTERN.search, words.get(bar, ()))):
            continue
        segno = min(segnos)
        end = segno - (segno not in late_segnos)
        if end < 0 or any({"fine", "tocoda"} & marks[b] for b in marks if segno <= b <= bar):
            marks[bar] = marks[bar] - {"dacapo"} | {"dalsegno"}
        else:
            has_coda = any("coda" in marks[b] for b in marks if b > bar)
            marks.setdefault(end, set()).add("tocoda" if has_coda else "fine")


def _move_jumps_to_section_ends(
    marks: dict[int, set[str]], words: dict[int, list[str]], bars: Bars
) -> None:
    """Move a jump whose text starts early, or under a first ending, to the end of its section."""
    endings, is_closed = bars.ending.tolist(), bars.double_bar | (bars.repeat_times > 0)
    is_closed[-1] = True
    for bar in [bar for bar, bar_marks in marks.items() if JUMP_MARKS & bar_marks]:
        if not any(map(parse_jump_mark, words.get(bar, ()))):
            continue
        window = range(bar, min(bar + MAX_JUMP_TEXT_MEASURES + 1, len(bars)))
        end = next((row for row in window if is_closed[row]), bar)
        while endings[end] and end + 1 < len(bars) and endings[end + 1] >= endings[end]:
            end += 1
        if not any(marks.get(row, set()) - JUMP_MARKS for row in range(bar + 1, end + 1)):
            jumps = JUMP_MARKS & marks[bar]
            marks[bar] -= jumps
            marks.setdefault(end, set()).update(jumps)


def _resolve_named_da_capo(
    marks: dict[int, set[str]], words: dict[int, list[str]], title: str
) -> None:
    """Resolve "Menuet I da capo" into `marks`. `marks` and `words` are keyed by measure.

    The jump returns to that heading and, without a Fine, ends where the second dance begins. It is
    dropped if the score contains only the second dance.
    """
    for bar in [bar for bar, bar_marks in marks.items() if "dacapo" in bar_marks]:
        match = next(filter(None, map(JUMP_PATTERN.search, words.get(bar, ()))), None)
        if not match or not (name := _abbreviate_title(match.string[: match.start()])):
            continue
        headings = [
            (b, t) for b in sorted(words) if b <= bar for t in words[b] if not parse_jump_mark(t)
        ]
        second_starts = [b for b, text in headings if SECOND_DANCE_PATTERN.match(text)]
        second_start = max(second_starts, default=0)
        named_starts = [b for b, text in headings if _abbreviate_title(text) == name]
        first_start = max((b for b in named_starts if b < second_start), default=0)
        if not any("fine" in marks[b] for b in marks if first_start <= b <= bar):
            opening_texts = title.rpartition(":")[2], *words.get(0, ())
            if second_start:
                marks.setdefault(second_start - 1, set()).add("fine")
            elif any(map(SECOND_DANCE_PATTERN.match, opening_texts)):
                marks[bar].discard("dacapo")
        if first_start:
            marks[bar] ^= {"dacapo", "dalsegno"}
            marks.setdefault(first_start, set()).add("segno")


def _abbreviate_title(name: str) -> str:
    """Return the first two consonants of `name`, so that "Men. I" matches "Minuetto"."""
    return re.sub(r"[\W\d_aeiouy]", "", name.lower())[:2]
