"""Parse and format upbeat lengths."""

import re
from fractions import Fraction

from analysis.errors import UserError
from analysis.score.table import QUARTER


def parse_upbeat(text: str) -> int:
    """Return the ticks of a note value such as "3/16", or of quarter notes such as "0.5"."""
    if not re.fullmatch(r"\d{1,3}/[1-9]\d{0,2}|\d{1,2}|\d{0,2}\.\d{1,9}", text := text.strip()):
        raise UserError(
            "--upbeat is a note value such as 1/8, a number of quarter notes, or 0 for none; "
            f"got {text[:20]!r}"
        )
    if "/" in text:
        return round(Fraction(text) * 4 * QUARTER)
    return round(float(text) * 96) * QUARTER // 96


def format_upbeat(ticks: int) -> str:
    """Format `ticks` as a note value that `parse_upbeat` accepts."""
    value = Fraction(ticks, 4 * QUARTER)
    return f"{value.numerator}/{value.denominator}" if ticks else "0"
