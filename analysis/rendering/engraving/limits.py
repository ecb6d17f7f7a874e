"""Limits on Verovio's input. Its run time depends on the score, and it cannot be interrupted."""

import re

from analysis.io.musicxml.bar_signs import MAX_ENDINGS
from analysis.io.musicxml.reader import Element
from analysis.score.limits import check_limit

MAX_ELEMENTS_PER_BAR = 1_500  # layout time is quadratic in a bar's element count
MAX_STAFF_LINES = 20


def enforce_engraving_limits(chunk: Element) -> None:
    """Remove repeat counts, which are not drawn, and reject input that takes minutes to draw."""
    for repeat in chunk.iter("repeat"):
        repeat.attrib.pop("times", None)
    for ending in chunk.iter("ending"):
        passes = re.findall(r"\d+", ending.get("number", ""))
        check_limit(len(passes), MAX_ENDINGS, "numbers over one ending")
    for lines in chunk.iter("staff-lines"):
        check_limit(_parse_first_number(lines.text), MAX_STAFF_LINES, "lines in a staff")
    max_elements = max(map(len, chunk.iter("measure")), default=0)
    check_limit(max_elements, MAX_ELEMENTS_PER_BAR, "notes and signs in one printed bar")


def _parse_first_number(text: str | None) -> float:
    match = re.search(r"\d+", text or "")
    return float(match[0]) if match else 0
