"""Rescale the `<divisions>` time unit of a `<part>`."""

from fractions import Fraction

from lxml import etree

from analysis.io.musicxml.events import Element
from analysis.io.musicxml.signs import format_attributes


def scale_divisions(part: Element, factor: int) -> None:
    """Multiply the divisions of `part` by `factor`, for figures or cues shorter than notes."""
    if factor == 1:
        return
    if part.find("measure[1]/attributes/divisions") is None:
        default = etree.fromstring(format_attributes("", divisions=1))
        part.findall("measure")[0].insert(0, default)
    for element in part.iter("divisions", "duration", "offset"):
        element.text = format_decimal(float(element.text or 0) * factor)


def format_decimal(value: float | Fraction) -> str:
    return f"{float(value):.12g}"
