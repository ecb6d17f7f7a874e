"""The movements of a document that contains a whole work, as separate documents."""

from lxml import etree

from analysis.errors import UserError
from analysis.io.musicxml.excerpt import extract_measures
from analysis.io.musicxml.reader import Element
from analysis.rendering.titles import list_opening_words, read_movement_heading
from analysis.score.movements import list_movement_rows
from analysis.score.table import Bars


def list_movement_titles(document: Element, bars: Bars) -> list[str]:
    """Return each movement's heading, or "Movement 2" and so on if it has none."""
    return [
        read_movement_heading(document, bars, rows.start) or f"Movement {number}"
        for number, rows in enumerate(list_movement_rows(bars), 1)
    ]


def extract_passage(document: Element, bars: Bars, rows: range) -> Element:
    """Copy the measures at `rows`, which lie in one movement, with that movement's title."""
    movement_rows = list_movement_rows(bars)
    index = next(i for i, movement in enumerate(movement_rows) if rows.start in movement)
    passage = extract_measures(document, rows, movement_start=movement_rows[index].start)
    if len(movement_rows) > 1:
        work = document.findtext("work/work-title") or document.findtext("movement-title")
        etree.strip_elements(passage, "work", "movement-number", "movement-title", "credit")
        if work:
            passage.insert(0, etree.Element("work"))
            etree.SubElement(passage[0], "work-title").text = work
        passage.insert(int(bool(work)), title := etree.Element("movement-title"))
        title.text = list_movement_titles(document, bars)[index]
    return passage


def extract_movement(document: Element, bars: Bars, number: int) -> Element:
    """Return movement `number`, which is 1-based."""
    movement_rows = list_movement_rows(bars)
    if not 1 <= number <= len(movement_rows):
        titles = enumerate(list_movement_titles(document, bars), 1)
        choices = ", ".join(f"{n} ({title})" for n, title in titles)
        hint = f"choose from {choices}" if len(movement_rows) > 1 else "the score has only one"
        raise UserError(f"there is no movement {number}: {hint}")
    return extract_passage(document, bars, movement_rows[number - 1])


def split_document(document: Element, bars: Bars) -> list[Element]:
    """Return each movement that has notes. A document with one movement is not copied."""
    movement_rows = list_movement_rows(bars)
    if len(movement_rows) == 1:
        return [document]
    movements = (extract_passage(document, bars, rows) for rows in movement_rows)
    return [m for m in movements if m.xpath("boolean(part/measure/note[pitch][not(cue)])")]


def remove_heading_words(document: Element, heading: str) -> None:
    """Remove the text over the opening of `document` that repeats its printed `heading`."""
    for words in list_opening_words(document, range(2)):
        direction = next(words.iterancestors("direction"))
        if " ".join("".join(direction.itertext()).split()) == heading:
            next(direction.iterancestors()).remove(direction)
