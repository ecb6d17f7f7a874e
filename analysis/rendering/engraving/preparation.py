"""In-place preprocessing of a copy of a score for engraving."""

from collections import defaultdict
from copy import deepcopy

from lxml import etree

from analysis.io.musicxml.notation.rebeam import beam_events
from analysis.io.musicxml.reader import Element, Event, iter_part_events
from analysis.rendering.engraving.hidden_rests import normalize_hidden_rests
from analysis.rendering.engraving.omitted_signs import add_omitted_signs
from analysis.rendering.engraving.part_extraction import group_parts
from analysis.rendering.numerals import convert_numerals_to_harmony
from analysis.rendering.phrases import HIDE_EMPTY_STAVES_ATTRIBUTE
from analysis.score.table import QUARTER, Bars

# SMuFL's figured-bass glyphs. Text fonts have no digits with a stroke through them.
DIGIT_GLYPHS = str.maketrans(
    "0123456789", "\uea50\uea51\uea52\uea54\uea55\uea57\uea5b\uea5d\uea60\uea61"
)
RAISED_DIGIT_GLYPHS = frozendict(
    {"2": "\uea53", "4": "\uea56", "5": "\uea58", "6": "\uea5c", "7": "\uea5e", "9": "\uea62"}
)
STROKE_SUFFIXES = ("slash", "backslash", "back-slash", "vertical", "plus", "cross")
ACCIDENTAL_GLYPHS = frozendict(
    {
        "flat-flat": "\uea63",
        "flat": "\uea64",
        "natural": "\uea65",
        "sharp": "\uea66",
        "double-sharp": "\uea67",
        "sharp-sharp": "\uea67",
        **dict.fromkeys(STROKE_SUFFIXES, "+"),
    }
)
# Verovio fills gaps in a voice only up to its last note, so this appends an invisible rest.
FILLER_TEMPLATE = (
    "<filler><forward><duration>{0}</duration></forward>"
    '<note print-object="no"><rest/><duration>0</duration><type>1024th</type></note>'
    "<backup><duration>{0}</duration></backup></filler>"
)
# Verovio ignores a figure with no text, and then misplaces the following figures.
BLANK_FIGURE, EXTENSION_FIGURE = "\N{NO-BREAK SPACE}", "\N{EN DASH}"


def prepare_for_engraving(root: Element, bars: Bars, *, show_names: bool) -> list[list[Event]]:
    """Add omitted signs and beams, bracket the staves and convert bass figures to glyphs.

    Remove the file's page layout. Return the events of each part.
    """
    etree.strip_elements(root, "print", etree.Entity, with_tail=False)
    # Verovio divides by the beat count, and crashes on a time signature that has none.
    for time in root.xpath("part/measure/attributes/time[not(normalize-space(beats))]"):
        time.getparent().remove(time)
    parts = []
    for part in root.iterfind("part"):
        normalize_hidden_rests(part)
        parts.append(events := list(iter_part_events(part)))
        add_omitted_signs(events)
        beam_events(events, bars)
        _fix_clef_positions(part, events)
    for figure in root.iterfind("part/measure/figured-bass/figure"):
        _convert_figure_to_glyphs(figure)
    convert_numerals_to_harmony(root)
    entries = root.findall("part-list/score-part")
    hides_empty_staves = bool(root.get(HIDE_EMPTY_STAVES_ATTRIBUTE)) and len(entries) > 1
    has_labels = len(entries) > 2 and all(entry.findtext("part-abbreviation") for entry in entries)
    if not (has_labels or hides_empty_staves):
        _hide_part_labels(root, "part-abbreviation")
    if len(entries) < 2 or not show_names:
        _hide_part_labels(root, "part-name")
    if len(entries) > 1 and not root.xpath("part-list/part-group | part/*[1]/*/*/staff-size"):
        group_parts(root, "bracket", join_bar_lines=False)
    if hides_empty_staves:  # Verovio does so only in a score with several part groups
        group_parts(root, "none", join_bar_lines=False)
    return parts


def insert_system_breaks(root: Element, rows: list[int]) -> None:
    """Insert a page break before each measure in `rows`, so Verovio renders one system per page."""
    for part in root.iterfind("part"):
        measures = part.findall("measure")
        for measure in (measures[row] for row in rows if row < len(measures)):
            measure.insert(0, etree.Element("print", {"new-page": "yes"}))
            if measure.get("number", "").isdecimal():  # an implicit measure hides its number
                measure.attrib.pop("implicit", "")


def add_tempo_mark(root: Element, mark: str) -> None:
    """Add `mark` above the first note. Verovio styles words as a tempo if they have a `<sound>`."""
    direction = etree.Element("direction", placement="above")
    etree.SubElement(etree.SubElement(direction, "direction-type"), "words").text = mark
    etree.SubElement(direction, "sound", tempo="60")
    for note in root.xpath("part[1]/measure[1]/note[1]"):
        note.addprevious(direction)


def _fix_clef_positions(part: Element, events: list[Event]) -> None:
    """Prevent Verovio from drawing a clef change at the wrong position.

    Verovio moves a clef at the start of a bar into the previous bar, but uses another part's
    timing. It also draws a clef where the last voice ends, even if that is too early.
    """
    notes_by_bar: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        if event.element.tag == "note":
            notes_by_bar[event.bar].append(event)
    clef_change_bars = set()
    for event in (event for event in events if "clef" in event.children):
        if event.start:
            clef_change_bars.add(event.bar)
        elif event.bar - 1 in notes_by_bar:
            clef_change_bars.add(event.bar - 1)
            attributes = etree.Element("attributes")
            attributes.extend(event.element.findall("clef"))
            last_note = max(reversed(notes_by_bar[event.bar - 1]), key=_get_end_tick)
            last_note.element.addnext(attributes)
            if not len(event.element):
                part.findall("measure")[event.bar].remove(event.element)
    for bar in clef_change_bars & notes_by_bar.keys():
        _pad_voices(notes_by_bar[bar])


def _get_end_tick(note: Event) -> int:
    return note.start + note.duration


def _pad_voices(notes: list[Event]) -> None:
    end = max(map(_get_end_tick, notes))
    for note in {note.element.findtext("voice"): note for note in notes}.values():
        if gap := round((end - _get_end_tick(note)) * note.divisions / QUARTER):
            forward, rest, backup = etree.fromstring(FILLER_TEMPLATE.format(gap))
            tags = (tag for tag in ("voice", "staff") if tag in note.children)
            rest.extend(deepcopy(note.children[tag]) for tag in tags)
            for element in (backup, rest, forward):
                note.element.addnext(element)


def _hide_part_labels(root: Element, tag: str) -> None:
    etree.strip_elements(root, f"{tag}-display")
    for name in root.iterfind(f"part-list/score-part/{tag}"):
        name.text = None
        name.set("print-object", "no")


def _convert_figure_to_glyphs(figure: Element) -> None:
    prefix, number, suffix = (
        figure.findtext(tag, "").strip() for tag in ("prefix", "figure-number", "suffix")
    )
    if suffix in STROKE_SUFFIXES and number in RAISED_DIGIT_GLYPHS:
        number, suffix = RAISED_DIGIT_GLYPHS[number], ""
    etree.strip_elements(figure, "prefix", "figure-number", "suffix")
    glyphs = etree.Element("figure-number")
    prefix, suffix = ACCIDENTAL_GLYPHS.get(prefix, ""), ACCIDENTAL_GLYPHS.get(suffix, "")
    placeholder = BLANK_FIGURE if figure.find("extend") is None else EXTENSION_FIGURE
    glyphs.text = (prefix + number.translate(DIGIT_GLYPHS) + suffix) or placeholder
    figure.insert(0, glyphs)
