"""Engraving with Verovio, as one sanitized SVG fragment per system.

Lengths are in Verovio units (18 per staff space). `pages.py` lays the systems out on pages.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import zip_longest
from typing import Any

import verovio
from lxml import etree

from analysis.errors import UserError
from analysis.io.musicxml.reader import Element
from analysis.rendering.engraving import preparation
from analysis.rendering.engraving.chunks import split_into_chunks
from analysis.rendering.engraving.limits import enforce_engraving_limits
from analysis.rendering.engraving.system_breaks import LETTER_WIDTH, choose_system_starts
from analysis.rendering.phrases import read_phrase_starts
from analysis.score.table import Bars

SVG_NAMESPACE = "http://www.w3.org/2000/svg"
VEROVIO_RESOURCES = files("verovio") / "data"
MUSIC_FONT = "Leipzig"
TEXT_FONT = "Libertinus Serif, Times New Roman, Times, serif"
STAFF_MARGIN = 30  # left and right of the staves, for brackets and bar numbers

VEROVIO_OPTIONS = frozendict(
    inputFrom="musicxml",
    font=MUSIC_FONT,
    header="none",
    footer="none",
    expandNever=True,
    condenseFirstPage=True,
    condenseTempoPages=True,
    breaks="encoded",
    adjustPageHeight=True,
    pageHeight=20_000,
    pageMarginTop=16,
    pageMarginBottom=10,
    pageMarginLeft=STAFF_MARGIN,
    pageMarginRight=STAFF_MARGIN,
    minLastJustification=0.55,
    spacingLinear=0.25,
    rightMarginNote=0.4,
    spacingStaff=10,
    smuflTextFont="none",
    svgViewBox=True,
    svgRemoveXlink=True,
    svgFormatRaw=True,
    xmlIdChecksum=True,
)
ALLOWED_TAGS = re.compile(
    "svg|defs|g|use|text|tspan|path|rect|ellipse|circle|line|polygon|polyline"
)
ALLOWED_ATTRIBUTES = re.compile(
    r"id|class|href|d|points|transform|[cdr]?[xy][12]?|r|width|height|color|text-anchor"
    r"|(fill|stroke|font)(-[a-z]+)?|visibility|viewBox|xmlns"
)
# Verovio's style sheet as attributes, which work under any content security policy.
BOLD, ITALIC = ("font-weight", "bold"), ("font-style", "italic")
CLASS_STYLES = frozendict(
    ending=BOLD, fing=BOLD, reh=BOLD, tempo=BOLD, dir=ITALIC, dynam=ITALIC, mNum=ITALIC
)
TAG_PATTERN, ATTRIBUTE_PATTERN = re.compile(r"<([\w:-]+)"), re.compile(r' ([\w:-]+)="')
PAINT_ATTRIBUTES = etree.XPath("//@fill | //@stroke | //@color")

_thread_state = threading.local()


@dataclass(frozen=True)
class SvgRow:
    """A rendered system or line of text."""

    height: float
    svg: bytes  # origin at the top left; serialized, as a tree takes ten times the memory
    glyphs: dict[str, bytes]  # definitions that `svg` references, by id
    ends_with_repeat: bool = False


def engrave_systems(
    document: Element,
    bars: Bars,
    width: int,
    *,
    show_names: bool,
    scale: float = 1,
    tempo_mark: str = "",
) -> Iterator[SvgRow]:
    """Yield the systems of `document`, each `width` units wide after applying `scale`."""
    page_width = round(width / scale)
    for rows, chunk in split_into_chunks(document):
        enforce_engraving_limits(chunk)
        has_names = show_names and not rows.start
        parts = preparation.prepare_for_engraving(chunk, bars[rows], show_names=has_names)
        if tempo_mark and not rows.start:
            preparation.add_tempo_mark(chunk, tempo_mark)
        name_lengths = [len(name.text or "") for name in chunk.iterfind("part-list/*/part-name")]
        indent = LETTER_WIDTH * max(name_lengths, default=0)
        starts = choose_system_starts(
            parts, bars[rows], read_phrase_starts(chunk), page_width - 2 * STAFF_MARGIN, indent
        )
        preparation.insert_system_breaks(chunk, starts[1:])
        with _use_toolkit() as toolkit:
            breaks = "encoded" if starts[1:] else "auto"
            toolkit.setOptions({"pageWidth": page_width, "breaks": breaks})
            if not toolkit.loadData(etree.tostring(chunk, encoding="unicode")):
                raise UserError("the score cannot be engraved: Verovio failed to load its MusicXML")
            pages = [toolkit.renderToSVG(page + 1) for page in range(toolkit.getPageCount())]
        repeats = bars.repeat_times[rows][[start - 1 for start in (*starts[1:], 0)]]
        for page, repeat in zip_longest(pages, repeats[: len(pages)]):
            yield _parse_system(page, scale, ends_with_repeat=bool(repeat))


def uses_music_font(svg: Element) -> bool:
    return svg.find(f".//*[@font-family='{MUSIC_FONT}']") is not None


@cache
def read_music_font_css() -> str:
    """Return the `@font-face` rule (base64 WOFF2) of the font for figures and metronome marks."""
    return (VEROVIO_RESOURCES / f"{MUSIC_FONT}.css").read_text(encoding="utf-8")


@contextmanager
def _use_toolkit() -> Iterator[verovio.toolkit]:
    """Yield this thread's cached toolkit. Loading its fonts costs as much as a short piece.

    On Windows, Verovio misreads a path with accented characters. In that case the working directory
    is changed to its resource directory while the toolkit is in use.
    """
    if not hasattr(_thread_state, "toolkit"):
        verovio.enableLog(verovio.LOG_OFF)
        # The default resource path is set only in the thread that imported Verovio.
        toolkit: Any = verovio.toolkit(False)
        _thread_state.needs_chdir = not toolkit.setResourcePath(str(VEROVIO_RESOURCES))
        with chdir(str(VEROVIO_RESOURCES)) if _thread_state.needs_chdir else nullcontext():
            if _thread_state.needs_chdir and not toolkit.setResourcePath("."):
                raise UserError(
                    f"Verovio cannot read its fonts in {VEROVIO_RESOURCES}: reinstall verovio"
                )
            toolkit.setOptions(VEROVIO_OPTIONS)
        _thread_state.toolkit = toolkit
    with chdir(str(VEROVIO_RESOURCES)) if _thread_state.needs_chdir else nullcontext():
        yield _thread_state.toolkit


def _parse_system(page: str, scale: float, *, ends_with_repeat: bool) -> SvgRow:
    root = etree.fromstring(page.encode())
    _sanitize_svg(root, page)
    drawing = root.findall(f"{{{SVG_NAMESPACE}}}svg")[0]
    drawing.tag = f"{{{SVG_NAMESPACE}}}g"
    drawing.attrib.clear()
    drawing.set("transform", f"scale({scale / 10:.5g})")
    drawing.set("font-family", TEXT_FONT)
    height = scale * float(root.attrib["viewBox"].split()[3])
    definitions = root.iterfind(f"{{{SVG_NAMESPACE}}}defs/*")
    glyphs = {glyph.attrib["id"]: etree.tostring(glyph) for glyph in definitions}
    return SvgRow(height, etree.tostring(drawing), glyphs, ends_with_repeat)


def _sanitize_svg(root: Element, xml: str) -> None:
    """Remove all but the allowed tags and attributes. Names are scanned from `xml` for speed."""
    tags = set(TAG_PATTERN.findall(xml))
    etree.strip_elements(root, *(f"{{*}}{t}" for t in tags if not ALLOWED_TAGS.fullmatch(t)))
    names = {name.rpartition(":")[2] for name in set(ATTRIBUTE_PATTERN.findall(xml))}
    forbidden = (name for name in names if not ALLOWED_ATTRIBUTES.fullmatch(name))
    etree.strip_attributes(root, *(f"{{*}}{name}" for name in forbidden))
    for paint in PAINT_ATTRIBUTES(root):
        if not re.fullmatch(r"#?\w+", paint):
            del paint.getparent().attrib[paint.attrname]
    # Stroke only lines: viewers widen a hairline outline to one pixel, which merges beams.
    for line in root.xpath("//@stroke-width/parent::*[not(@stroke)]"):
        line.set("stroke", "currentColor")
    for classes in root.xpath("//@class"):
        first_class, *other_classes = classes.split() or [""]
        if first_class in CLASS_STYLES:
            classes.getparent().set(*CLASS_STYLES[first_class])
        elif "placeholder" in other_classes:
            classes.getparent().clear()
