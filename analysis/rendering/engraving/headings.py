"""Titles, credits and page numbers as rows of text."""

import textwrap
import unicodedata
from dataclasses import dataclass

from lxml import etree

from analysis.rendering.engraving.systems import STAFF_MARGIN, SVG_NAMESPACE, TEXT_FONT, SvgRow


@dataclass(frozen=True)
class TextStyle:
    size: float
    anchor: str = "middle"
    slant: str = "normal"
    max_lines: int = 3  # longer text is truncated

    def render_rows(self, text: str, width: int) -> list[SvgRow]:
        text = "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cs", "Cn"))
        # A character is under half an em wide on average, except in East Asian scripts.
        has_wide_chars = any(unicodedata.east_asian_width(c) in "WF" for c in text)
        char_width = 1 if has_wide_chars else 0.7 if text.isupper() else 0.5
        chars_per_line = int((width - 2 * STAFF_MARGIN) / (self.size * char_width))
        lines = textwrap.wrap(text, chars_per_line, max_lines=self.max_lines, placeholder="…")
        return [self._render_row(line, width) for line in lines]

    def _render_row(self, line: str, width: int) -> SvgRow:
        x = {"start": STAFF_MARGIN, "middle": width // 2, "end": width - STAFF_MARGIN}
        attributes = {
            "x": str(x[self.anchor]),
            "y": f"{self.size:g}",
            "text-anchor": self.anchor,
            "font-family": TEXT_FONT,
            "font-size": f"{self.size:g}",
            "font-style": self.slant,
        }
        element = etree.Element(f"{{{SVG_NAMESPACE}}}text", attributes)
        element.text = line
        return SvgRow(1.35 * self.size, etree.tostring(element), {})


TITLE = TextStyle(84)
SUBTITLE = TextStyle(50)
HEADING = TextStyle(60)
COMPOSER = TextStyle(44, "end")
PART_NAME = TextStyle(46, "start", max_lines=1)
CLOSING = TextStyle(44, "end", "italic")
RUNNING_HEAD = TextStyle(36, slant="italic", max_lines=1)
PAGE_NUMBERS = (TextStyle(42, "start"), TextStyle(42, "end"))  # even, odd
RIGHTS = TextStyle(27, max_lines=2)
