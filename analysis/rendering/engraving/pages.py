"""Page layout of systems and headings, shared by SVG and PDF output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from lxml import etree

from analysis.io.musicxml.reader import Element
from analysis.rendering.engraving import headings, page_breaks
from analysis.rendering.engraving.contents import PrintContents
from analysis.rendering.engraving.page_breaks import BreakCost
from analysis.rendering.engraving.svg import draw_rows
from analysis.rendering.engraving.systems import SVG_NAMESPACE, SvgRow, engrave_systems
from analysis.rendering.options import Layout

UNITS_PER_MM = 11  # page coordinate units
SIDE_MARGIN = 12 * UNITS_PER_MM
HEADER_HEIGHT = 7 * UNITS_PER_MM  # for the running head, above the music
MAX_SYSTEM_GAP = 13 * UNITS_PER_MM
MOVEMENT_GAP = 4 * UNITS_PER_MM
STAFF_HEIGHT = 72  # in Verovio units


class PaperSize(NamedTuple):
    """Dimensions in millimetres. The printed area extends from `top` to `bottom`."""

    width: float
    height: float
    top: float
    bottom: float

    @property
    def content_width(self) -> int:
        return round(self.width * UNITS_PER_MM) - 2 * SIDE_MARGIN

    @property
    def content_height(self) -> float:
        return (self.bottom - self.top) * UNITS_PER_MM - HEADER_HEIGHT


PAPER_SIZES = frozendict(
    {
        "a4": PaperSize(210, 297, 10, 285),
        "letter": PaperSize(215.9, 279.4, 9, 270),
        # A4 whose printed area also fits Letter at full size, whether centred or top-aligned.
        None: PaperSize(210, 297, 14, 274),
    }
)


@dataclass(frozen=True)
class PrintedPage:
    svg: Element
    headings: list[str]  # headings of the movements that start on this page


@dataclass(frozen=True)
class Block:
    """A system and the text rows that must stay on the same page."""

    rows: list[SvgRow]
    heading: str
    break_cost: BreakCost

    @property
    def height(self) -> float:
        return sum(row.height for row in self.rows)


def render_pages(contents: PrintContents, layout: Layout) -> Iterator[PrintedPage]:
    paper = PAPER_SIZES[layout.page]
    width, scale = paper.content_width, layout.staff_size * UNITS_PER_MM / STAFF_HEIGHT
    blocks = list(_build_blocks(contents, width, scale))
    footer = headings.RIGHTS.render_rows(contents.rights, width)
    heights = [block.height for block in blocks]
    heights[0] += sum(row.height for row in footer)
    fractions = [height / paper.content_height for height in heights]
    starts = page_breaks.choose_page_starts(fractions, [block.break_cost for block in blocks])
    for number, (first, stop) in enumerate(pairwise([*starts, len(blocks)]), 1):
        if number == 1:
            header = headings.PART_NAME.render_rows(contents.part_name, width)
        else:
            header = headings.RUNNING_HEAD.render_rows(contents.name, width)
            header += headings.PAGE_NUMBERS[number % 2].render_rows(str(number), width)
        page_blocks = blocks[first:stop]
        svg = _draw_page(paper, header, page_blocks, footer if number == 1 else [])
        yield PrintedPage(svg, [block.heading for block in page_blocks if block.heading])


def _build_blocks(contents: PrintContents, width: int, scale: float) -> Iterator[Block]:
    leading_rows = headings.TITLE.render_rows(contents.title, width)
    leading_rows += headings.SUBTITLE.render_rows(contents.subtitle, width)
    leading_rows += headings.COMPOSER.render_rows(contents.composer, width)
    if contents.movements[0].in_pair:  # a dance pair may have to start on the next page
        yield Block(leading_rows, "", page_breaks.AFTER_TITLE_COST)
        leading_rows = []
    for movement in contents.movements:
        show_names = movement is contents.movements[0] and not contents.part_name
        systems = list(
            engrave_systems(
                movement.document,
                movement.score.bars,
                width,
                scale=scale,
                show_names=show_names,
                tempo_mark=movement.tempo_mark,
            )
        )
        for system in systems:
            rows, heading = [system], ""
            cost = page_breaks.MID_SECTION_COST
            if system.ends_with_repeat:
                cost = page_breaks.REPEAT_COST
            if system is systems[0]:
                heading = movement.heading
                rows = leading_rows + headings.HEADING.render_rows(heading, width) + rows
            if system is systems[-1]:
                rows += headings.CLOSING.render_rows(movement.closing_text, width)
                cost = page_breaks.MOVEMENT_END_COST
            if movement.in_pair and not (movement.ends_pair and system is systems[-1]):
                cost = cost._replace(turning=cost.turning + page_breaks.DA_CAPO_TURN_COST)
            yield Block(rows, heading, cost)
        leading_rows = [SvgRow(MOVEMENT_GAP, f'<g xmlns="{SVG_NAMESPACE}"/>'.encode(), {})]


def _draw_page(
    paper: PaperSize, header: list[SvgRow], blocks: Sequence[Block], footer: list[SvgRow]
) -> Element:
    footer_height = sum(row.height for row in footer)
    height = footer_height + sum(block.height for block in blocks)
    gap_count = max(len(blocks) - 1 + bool(footer), 1)
    gap = min(max(paper.content_height - height, 0) / gap_count, MAX_SYSTEM_GAP)
    positioned, top = [(-1.0 * HEADER_HEIGHT, row) for row in header], 0.0
    for block in blocks:
        for row in block.rows:
            positioned.append((top, row))
            top += row.height
        top += gap
    top = max(paper.content_height, height) - footer_height
    positioned += [(top + index * row.height, row) for index, row in enumerate(footer)]
    root = draw_rows(positioned)
    # Scale the page down if a system is taller than the content area.
    zoom = max(height / paper.content_height, 1) * UNITS_PER_MM
    box = {
        "x": (paper.content_width - paper.width * zoom) / 2,
        "y": -(paper.top + HEADER_HEIGHT / UNITS_PER_MM) * zoom,
        "width": paper.width * zoom,
        "height": paper.height * zoom,
    }
    view_box = {name: f"{value:.1f}" for name, value in box.items()}
    root.insert(1, etree.Element(f"{{{SVG_NAMESPACE}}}rect", view_box, fill="white"))
    root.attrib.update({"width": f"{paper.width}mm", "height": f"{paper.height}mm"})
    root.attrib.update({"color": "black", "viewBox": " ".join(view_box.values())})
    return root
