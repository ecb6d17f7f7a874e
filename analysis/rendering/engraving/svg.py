"""Composition of systems and text rows into an SVG."""

from collections.abc import Sequence

from lxml import etree

from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering import CREATOR_NAME
from analysis.rendering.engraving import systems
from analysis.rendering.engraving.systems import SVG_NAMESPACE, SvgRow
from analysis.rendering.options import validate_range

UNITS_PER_PIXEL = 2.25
WIDTH_RANGE_PIXELS = (240, 10_000)
MIN_PIXELS_FOR_PART_NAMES = 600
SYSTEM_GAP = 20


def render_continuous_svg(document: Element, width_pixels: int) -> str:
    """Return all systems as one unpaginated SVG."""
    validate_range("the width", width_pixels, WIDTH_RANGE_PIXELS, "pixels")
    width = round(width_pixels * UNITS_PER_PIXEL)
    bars, show_names = read_score(document).bars, width_pixels >= MIN_PIXELS_FOR_PART_NAMES
    positioned_rows, top = [], 0.0
    for system in systems.engrave_systems(document, bars, width, show_names=show_names):
        positioned_rows.append((top, system))
        top += system.height + SYSTEM_GAP
    root = draw_rows(positioned_rows)
    root.set("viewBox", f"0 0 {width} {top:.0f}")
    return serialize_svg(root).decode()


def draw_rows(positioned_rows: Sequence[tuple[float, SvgRow]]) -> Element:
    """Return an `<svg>` containing each (y offset, row) of `positioned_rows`."""
    root = etree.fromstring(f'<svg xmlns="{SVG_NAMESPACE}" fill="currentColor"/>')
    etree.SubElement(root, f"{{{SVG_NAMESPACE}}}metadata").text = CREATOR_NAME
    glyphs = {name: glyph for _, row in positioned_rows for name, glyph in row.glyphs.items()}
    definitions = etree.SubElement(root, f"{{{SVG_NAMESPACE}}}defs")
    definitions.extend(map(etree.fromstring, glyphs.values()))
    for top, row in positioned_rows:
        group = etree.SubElement(root, f"{{{SVG_NAMESPACE}}}g", transform=f"translate(0 {top:.0f})")
        group.append(etree.fromstring(row.svg))
    return root


def serialize_svg(root: Element) -> bytes:
    """Return `root` as UTF-8, embedding the music font if any text uses it."""
    if systems.uses_music_font(root):
        etree.SubElement(root, f"{{{SVG_NAMESPACE}}}style").text = systems.read_music_font_css()
    return etree.tostring(root, encoding="UTF-8")
