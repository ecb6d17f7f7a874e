"""Extraction of one player's part, with cues and shared directions from the other parts."""

from copy import deepcopy

from lxml import etree

from analysis.io.musicxml.fermatas import read_fermata_spans
from analysis.io.musicxml.notation.staff import set_attribute
from analysis.io.musicxml.reader import Element, Event, iter_part_events
from analysis.rendering.engraving.cues import add_cues
from analysis.rendering.options import Cues
from analysis.rendering.roles import get_solo_index
from analysis.rendering.written import iter_note_ids
from analysis.score.jumps import parse_jump_mark
from analysis.score.movement_starts import (
    SECTION_PATTERN,
    TEMPO_PATTERN,
    TITLE_PATTERN,
    choose_heading,
)
from analysis.score.table import Score

SMALL_STAFF_XML = "<staff-details><staff-size>70</staff-size></staff-details>"
# Directions that apply to all parts, but that a full score prints only on its top staff.
GLOBAL_DIRECTIONS = etree.XPath(
    "sound[@tempo or @dacapo or @dalsegno or @fine or @tocoda or @segno or @coda]"
    " | direction-type/*[self::metronome or self::rehearsal or self::segno or self::coda]"
)


def extract_part(document: Element, score: Score, index: int, cues: Cues) -> Element:
    """Return a document of part `index`, with `cues` from the solo. Note ids are preserved."""
    parts, solo = document.findall("part"), get_solo_index(document)
    ids = dict(iter_note_ids(document))
    part_indices = [solo, index] if cues == "staff" and index != solo else [index]
    kept_parts = [deepcopy(parts[row]) for row in part_indices]
    for row, copy in zip(part_indices, kept_parts, strict=True):
        originals = parts[row].iterfind("measure/note")
        for original, note in zip(originals, copy.iterfind("measure/note"), strict=True):
            note.set("id", ids[original])
    if part_indices[0]:
        _copy_global_directions(parts[0], kept_parts[0])
    if len(kept_parts) > 1:
        set_attribute(kept_parts[0].findall("measure")[0], etree.fromstring(SMALL_STAFF_XML))
    elif cues == "notes" and index != solo:
        add_cues(kept_parts[0], score, index, solo, read_fermata_spans(document, score.bars))
    root = etree.Element(document.tag)
    root.extend(deepcopy(part_list) for part_list in document.iterfind("part-list"))
    _replace_parts(root, kept_parts)
    return root


def keep_parts(root: Element, kept_parts: list[Element]) -> None:
    """Remove all other parts, copying the top part's tempo marks and jumps to the first kept."""
    if kept_parts[0] is not (top_part := root.findall("part")[0]):
        _copy_global_directions(top_part, kept_parts[0])
    _replace_parts(root, kept_parts)


def group_parts(root: Element, symbol: str, *, join_bar_lines: bool) -> None:
    """Join the staves of all parts with `symbol`, such as "bracket" or "brace"."""
    entries = root.findall("part-list/score-part")
    number = str(len(root.findall("part-list/part-group[@type='start']")) + 1)
    start = etree.Element("part-group", type="start", number=number)
    etree.SubElement(start, "group-symbol").text = symbol
    etree.SubElement(start, "group-barline").text = "yes" if join_bar_lines else "no"
    entries[0].addprevious(start)
    entries[-1].addnext(etree.Element("part-group", type="stop", number=number))


def _replace_parts(root: Element, kept_parts: list[Element]) -> None:
    entries = {entry.get("id"): entry for entry in root.iterfind("part-list/score-part")}
    etree.strip_elements(root, "part", "score-part", "part-group")
    for part_list in root.findall("part-list")[:1]:
        part_ids = (part.get("id") for part in kept_parts)
        part_list.extend(entries[part_id] for part_id in part_ids if part_id in entries)
    root.extend(kept_parts)


def _is_heading_or_jump(direction: Event) -> bool:
    texts = [(words.text or "").strip() for words in direction.element.iter("words")]
    if any(map(parse_jump_mark, texts)):
        return True
    if not texts or direction.start or direction.element.get("placement") == "below":
        return False
    follows_bar_line = direction.element.xpath("../preceding-sibling::measure[1]/barline/bar-style")
    return bool(
        not direction.bar
        or (follows_bar_line and choose_heading(texts))
        or any(p.match(t) for p in (TITLE_PATTERN, TEMPO_PATTERN, SECTION_PATTERN) for t in texts)
    )


def _copy_global_directions(top_part: Element, part: Element) -> None:
    """Copy headings, tempos and jumps from `top_part`, each to the first note from its time on."""
    events = list(iter_part_events(part))
    marked_bars = {
        e.bar for e in events if e.element.tag == "direction" and GLOBAL_DIRECTIONS(e.element)
    }
    notes: dict[int, list[tuple[int, Element]]] = {}
    for event in events:
        if event.element.tag == "note" and "chord" not in event.children:
            notes.setdefault(event.bar, []).append((event.start, event.element))
    for event in iter_part_events(top_part):
        if event.element.tag != "direction" or event.bar in marked_bars or event.bar not in notes:
            continue
        if GLOBAL_DIRECTIONS(event.element) or _is_heading_or_jump(event):
            direction = deepcopy(event.element)
            etree.strip_elements(direction, "staff", "voice", "offset")
            later_notes = [note for start, note in notes[event.bar] if start >= event.start]
            if later_notes:
                later_notes[0].addprevious(direction)
            else:
                notes[event.bar][-1][1].addnext(direction)
