"""PDF output: Typst combines the SVG pages and keeps their text selectable.

The Typst source is the fixed `book.typ`. Titles are passed as JSON strings, so they are never
parsed as markup.
"""

import base64
import io
import re
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import typst
from lxml import etree
lazy from fontTools.ttLib import woff2

from analysis.io.musicxml.reader import Element
from analysis.rendering import CREATOR_NAME
from analysis.rendering.engraving.contents import PrintContents
from analysis.rendering.engraving.pages import PAPER_SIZES, render_pages
from analysis.rendering.engraving.systems import SVG_NAMESPACE, read_music_font_css, uses_music_font
from analysis.rendering.options import Layout

# Typst keeps every SVG's tree in memory (about 3 MB per page), but embeds PDF pages cheaply.
MAX_UNBATCHED_PAGES = 24
PAGES_PER_BATCH = 3
FALLBACK_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
# Characters in Typst's bundled serif or the music font. Others need a slow system font search.
BUNDLED_FONT_TEXT = re.compile("[\\s -ſ–—‘’“”…♩\ue000-\uf8ff]*")


class PageFile(msgspec.Struct):
    file: str
    headings: list[str]
    page: int = 1  # 1-based page number within `file`


def write_pdf(contents: PrintContents, layout: Layout) -> bytes:
    with TemporaryDirectory(prefix="hidden-voices-") as directory_name:
        directory, pages, fonts_suffice = Path(directory_name), [], True
        for index, page in enumerate(render_pages(contents, layout)):
            _flatten_groups(page.svg)
            (directory / f"{index}.svg").write_bytes(etree.tostring(page.svg))
            pages.append(PageFile(f"{index}.svg", page.headings))
            fonts_suffice &= bool(BUNDLED_FONT_TEXT.fullmatch("".join(page.svg.itertext())))
            if uses_music_font(page.svg):
                (directory / "music.ttf").write_bytes(_load_music_font())
        if not fonts_suffice:
            _copy_fallback_font(directory)
        fonts = typst.Fonts(include_system_fonts=not fonts_suffice, font_paths=[directory_name])
        paper = PAPER_SIZES[layout.page]
        metadata = {"title": contents.name, "composer": contents.composer, "maker": CREATOR_NAME}
        metadata |= {"width": str(paper.width), "height": str(paper.height)}
        if len(pages) > MAX_UNBATCHED_PAGES:
            for first in range(0, len(pages), PAGES_PER_BATCH):
                batch = pages[first : first + PAGES_PER_BATCH]
                content = _compile_pdf(directory, metadata, batch, fonts)
                (directory / f"{first}.pdf").write_bytes(content)
                for number, page_file in enumerate(batch, 1):
                    page_file.file, page_file.page = f"{first}.pdf", number
        return _compile_pdf(directory, metadata, pages, fonts)


def _compile_pdf(
    directory: Path, metadata: dict[str, str], pages: list[PageFile], fonts: typst.Fonts
) -> bytes:
    source = directory / "book.typ"
    source.write_bytes((files(__package__) / source.name).read_bytes())
    return typst.compile(
        source,
        root=directory,
        font_paths=fonts,
        sys_inputs={"book": msgspec.json.encode(metadata | {"pages": pages}).decode()},
        pdf_tags=False,
    )


def _flatten_groups(svg: Element) -> None:
    """Unwrap `<g>` elements that have only `id` and `class`, which cost Typst time and memory."""
    for group in svg.iterfind(f"{{{SVG_NAMESPACE}}}g//{{{SVG_NAMESPACE}}}g"):
        if {"id", "class"}.issuperset(group.keys()):
            group.tag = "dissolved"
    etree.strip_tags(svg, "dissolved")


@cache
def _load_music_font() -> bytes:
    """Return the music font as TrueType. Verovio ships it as WOFF2, which Typst cannot read."""
    compressed = base64.b64decode(read_music_font_css().partition("base64,")[2].partition(")")[0])
    font = io.BytesIO()
    woff2.decompress(io.BytesIO(compressed), font)
    return font.getvalue()


def _copy_fallback_font(directory: Path) -> None:
    """Copy Matplotlib's DejaVu Sans, which covers scripts that Typst's fonts lack.

    Matplotlib's whole font directory is unusable: one of its fonts draws every character as a box.
    """
    font = Path(str(distribution("matplotlib").locate_file(FALLBACK_FONT)))
    (directory / font.name).write_bytes(font.read_bytes())
