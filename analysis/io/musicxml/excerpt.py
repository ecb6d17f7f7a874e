"""Extract a range of measures as a standalone score."""

from copy import deepcopy

from lxml import etree

from analysis.io.musicxml.reader import Element

# Attributes that apply until changed, in MusicXML schema order.
PERSISTENT_ATTRIBUTES = ("divisions", "key", "time", "staves", "clef", "staff-details", "transpose")


def extract_measures(root: Element, rows: range, *, movement_start: int = 0) -> Element:
    """Copy the measures at `rows`, with the clefs, key, metre and tempo that apply there.

    Tempo marks before row `movement_start` do not apply.
    """
    excerpt = etree.Element(root.tag, root.attrib)
    excerpt.extend(deepcopy(child) for child in root if child.tag != "part")
    for part in root.iterchildren("part"):
        measures = part.findall("measure")
        part_copy = etree.SubElement(excerpt, "part", part.attrib)
        part_copy.extend(map(deepcopy, measures[rows.start : rows.stop]))
        if len(part_copy) and rows.start:
            _restate_attributes(part_copy[0], measures[: rows.start])
            _restate_tempo(part_copy[0], measures[movement_start : rows.start])
    return excerpt


def _restate_attributes(measure: Element, previous_measures: list[Element]) -> None:
    opening = measure.xpath("attributes[not(preceding-sibling::note)]")
    previous = [a for m in previous_measures for a in m.iterchildren("attributes")]
    signs = {
        (str(sign.tag), sign.get("number", "1")): sign
        for attributes in previous + opening
        for sign in attributes.iterchildren(*PERSISTENT_ATTRIBUTES)
    }
    restated = etree.Element("attributes")
    order = sorted(signs, key=lambda sign: (PERSISTENT_ATTRIBUTES.index(sign[0]), sign[1]))
    restated.extend(deepcopy(signs[sign]) for sign in order)
    for attributes in opening:
        measure.remove(attributes)
    measure.insert(0, restated)


def _restate_tempo(measure: Element, previous_measures: list[Element]) -> None:
    tempos = [s.attrib["tempo"] for m in previous_measures for s in m.iterfind(".//sound[@tempo]")]
    if tempos and not measure.xpath(".//sound[@tempo] | .//metronome"):
        measure.insert(1, etree.Element("sound", tempo=tempos[-1]))
