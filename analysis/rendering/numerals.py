"""Annotation of a score with keys, Roman numerals and cadences, under its lowest staff.

They are added as <words>, and the numerals become <harmony> for the engraver or for a file.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping
from copy import deepcopy

from lxml import etree

from analysis.harmony.annotations.tables import list_romans
from analysis.harmony.tables import NO_PEDAL, Analysis, Harmonies
from analysis.io.musicxml.events import Element, Event, iter_part_events
from analysis.score.movements import list_movement_rows
from analysis.score.table import QUARTER, Bars
from analysis.theory.keys import Key

NUMERAL_ID_PREFIX = "numeral-"  # followed by the chord's row index
NUMERAL_DIRECTIONS = etree.XPath(f"part/measure/direction[starts-with(@id, '{NUMERAL_ID_PREFIX}')]")
CADENCE_LABELS = frozendict({"DC": "deceptive"})  # notation programs would read "DC" as "da capo"
PLAIN_STYLE = frozendict({"font-style": "normal"})
BOXED_STYLE = PLAIN_STYLE | {"font-weight": "bold", "enclosure": "rectangle"}
LABEL_PATTERN = re.compile(r"(?P<key>[A-Ga-g][#b]*:)? ?(?P<numeral>\S+) ?(?P<pedal>\(ped\.\))?")
SUPERSCRIPTS, SUBSCRIPTS = (str.maketrans("234567", digits) for digits in ("²³⁴⁵⁶⁷", "₂₃₄₅₆₇"))


def add_numerals(root: Element, bars: Bars, analysis: Analysis) -> None:
    """Add numerals and cadence labels. Numerals also show key changes and the start of a pedal."""
    staff = _StaffAnnotator(root.findall("part")[-1], bars)
    harmonies, cadences = analysis.harmonies, analysis.cadences
    movement_onsets = bars.onset[[rows.start for rows in list_movement_rows(bars)]]
    first_rows = {0, *harmonies.onset.searchsorted(movement_onsets).tolist()}
    romans = list_romans(harmonies)
    for row, onset in enumerate(harmonies.onset.tolist()):
        if text := _format_numeral(harmonies, romans, row, is_first=row in first_rows):
            staff.insert_text(text, PLAIN_STYLE, onset).set("id", f"{NUMERAL_ID_PREFIX}{row}")
    for onset, kind in zip(cadences.onset.tolist(), cadences.kind.tolist(), strict=True):
        staff.insert_text(CADENCE_LABELS.get(kind, kind), BOXED_STYLE, onset)


def _format_numeral(harmonies: Harmonies, romans: list[str], row: int, *, is_first: bool) -> str:
    """Return the label of `row`, or "" if it repeats the previous one."""
    key, pedal = harmonies.get_key(row), harmonies.pedal[row]
    new_key = is_first or harmonies.get_key(row - 1) != key
    new_pedal = pedal != NO_PEDAL and (is_first or harmonies.pedal[row - 1] != pedal)
    if not (new_key or new_pedal or romans[row - 1] != romans[row]):
        return ""
    prefix, suffix = f"{key.letter}: " * new_key, " (ped.)" * bool(new_pedal)
    return prefix + romans[row] + suffix


def transpose_key_labels(root: Element, fifths: int) -> None:
    for words in (words for numeral in NUMERAL_DIRECTIONS(root) for words in numeral.iter("words")):
        if match := re.fullmatch("([A-Ga-g][#b]*)(: .*)", words.text or ""):
            key = Key.from_letter(match[1])
            words.text = key._replace(tonic=key.tonic + fifths).letter + match[2]


def convert_numerals_for_export(root: Element) -> None:
    """Convert numerals to `<harmony>` with a `<function>`. Keys and pedals remain `<words>`.

    MusicXML's newer `<numeral>` is invalid in MuseScore 3 and breaks music21.
    """
    for direction in NUMERAL_DIRECTIONS(root):
        words = direction.find("direction-type/words")
        if not (label := LABEL_PATTERN.fullmatch(words.text or "")):
            continue
        harmony = etree.Element("harmony", placement="below")
        etree.SubElement(harmony, "function").text = label["numeral"]
        etree.SubElement(harmony, "kind", text="").text = "none"
        harmony.extend(map(deepcopy, direction.xpath("offset | staff")))
        direction.addnext(harmony)
        words.text = " ".join(filter(None, (label["key"], label["pedal"])))
        del direction.attrib["id"]
        if not words.text:
            direction.getparent().remove(direction)


def convert_numerals_to_harmony(root: Element) -> None:
    """Convert numerals to `<harmony>`, which Verovio aligns and spaces, unlike `<words>`."""
    figured_parts = root.xpath("part[measure/figured-bass]")  # numerals would overlap the figures
    for direction in NUMERAL_DIRECTIONS(root):
        placement = "above" if next(direction.iterancestors("part")) in figured_parts else "below"
        # The type attribute becomes a class in the SVG; an id would be dropped.
        harmony = etree.Element("harmony", type=direction.get("id"), placement=placement)
        text = _format_numeral_symbols(direction.findtext("direction-type/words", ""))
        etree.SubElement(etree.SubElement(harmony, "numeral"), "numeral-root", text=text)
        harmony.extend(direction.xpath("offset | staff"))
        direction.getparent().replace(direction, harmony)


def _format_numeral_symbols(text: str) -> str:
    """Return `text` with typographic symbols, such as "vii°⁶₅" for "viio65"."""
    text = re.sub(
        r"(\d)(\d?)", lambda f: f[1].translate(SUPERSCRIPTS) + f[2].translate(SUBSCRIPTS), text
    )
    return re.sub("(?<=[iv])o", "°", text)


class _StaffAnnotator:
    """Inserts text directions under the last staff of a part."""

    def __init__(self, part: Element, bars: Bars) -> None:
        self._staff_number = part.findtext("measure/attributes/staves")
        self._notes_by_onset: dict[int, Event] = {}
        for event in iter_part_events(part):
            if event.element.tag == "note" and event.duration:
                self._notes_by_onset.setdefault(int(bars.onset[event.bar]) + event.start, event)
        self._onsets = sorted(self._notes_by_onset)

    def insert_text(self, text: str, style: Mapping[str, str], time: int) -> Element:
        """Insert `text` at the note or rest at `time`, or at an offset from the preceding one."""
        direction = etree.Element("direction", placement="below")
        etree.SubElement(etree.SubElement(direction, "direction-type"), "words", style).text = text
        start = self._onsets[max(bisect_right(self._onsets, time) - 1, 0)]
        note = self._notes_by_onset[start]
        if time != start:
            offset = (time - start) * note.divisions / QUARTER
            etree.SubElement(direction, "offset").text = f"{offset:g}"
        if self._staff_number:
            etree.SubElement(direction, "staff").text = self._staff_number
        anchor = note.element
        while (previous := anchor.getprevious()) is not None and previous.tag == "figured-bass":
            anchor = previous
        anchor.addprevious(direction)
        return direction
