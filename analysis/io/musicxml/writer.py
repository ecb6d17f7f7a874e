"""Add a part to an existing MusicXML tree, with the same barring as its other parts."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count, zip_longest

import numpy as np
from lxml import etree

from analysis.io.musicxml.fermatas import read_fermata_spans
from analysis.io.musicxml.marks import Mark, write_marks
from analysis.io.musicxml.notation.staff import set_attribute, write_staff
from analysis.io.musicxml.reader import Element
from analysis.score.instruments import Instrument
from analysis.score.table import Notes, Score

PERCUSSION_CHANNEL = 10
PART_NAME_SUFFIXES = ("", " II", " III", " IV")
_find_ids = etree.XPath(".//@id", smart_strings=False)


def add_part(
    root: Element,
    score: Score,
    notes: Notes,
    *,
    instrument: Instrument,
    id_prefix: str = "v",
    marks: Sequence[Mark] = (),
    separate_voices: bool = False,
) -> Element:
    """Append `notes` to `root`, the tree that `score` was read from; return the new `<part>`.

    Simultaneous notes form chords, unless `separate_voices` keeps each `notes.voice` apart. The
    first `<note>` written for row i has the id f"{id_prefix}{i}", and its tied continuations add
    "-t1", "-t2" and so on. Existing elements with those ids, as in a previous export, are given new
    ids.
    """
    part = write_staff(
        score.bars,
        notes if separate_voices else replace(notes, voice=np.ones_like(notes.voice)),
        instrument=instrument,
        id_prefix=id_prefix,
        fermatas=read_fermata_spans(root, score.bars),
    )
    if marks:
        write_marks(part, score.bars, marks)
    source_measures = zip_longest(*(p.iterchildren("measure") for p in root.iterchildren("part")))
    for measure, column in zip(part, source_measures, strict=True):
        _copy_signs(measure, [source for source in column if source is not None])
    _expand_multi_bar_rests(root)
    _rename_conflicting_ids(root, part)
    register_part(root, part, instrument)
    return part


def register_part(root: Element, part: Element, instrument: Instrument) -> None:
    """Append `part` to `root` with a unique id, name and MIDI channel."""
    ids = set(_find_ids(root))
    part_id = next(f"P{n}" for n in count(1) if not {f"P{n}", f"P{n}-I1"} & ids)
    used_channels = {channel.text for channel in root.iterfind("part-list//midi-channel")}
    channels = range(len(root.findall("part")) + 1, 17)
    free_channels = (n for n in channels if n != PERCUSSION_CHANNEL and str(n) not in used_channels)

    entry = etree.SubElement(_ensure_part_list(root), "score-part", id=part_id)
    set_part_name(entry, instrument)
    score_instrument = etree.SubElement(entry, "score-instrument", id=f"{part_id}-I1")
    etree.SubElement(score_instrument, "instrument-name").text = instrument.name
    midi = etree.SubElement(entry, "midi-instrument", id=f"{part_id}-I1")
    etree.SubElement(midi, "midi-channel").text = str(next(free_channels, 16))
    etree.SubElement(midi, "midi-program").text = str(instrument.midi_program)
    part.set("id", part_id)
    root.append(part)


def set_part_name(entry: Element, instrument: Instrument) -> None:
    """Name the `<score-part>` after `instrument`, adding a numeral if the name is in use."""
    names = {other.findtext("part-name") for other in entry.itersiblings(preceding=True)}
    numeral = next((n for n in PART_NAME_SUFFIXES if instrument.name + n not in names), "")
    labels = {"part-name": instrument.name, "part-abbreviation": instrument.abbreviation}
    etree.strip_elements(entry, *labels, *(f"{tag}-display" for tag in labels))
    for index, (tag, text) in enumerate(labels.items(), len(entry.findall("identification"))):
        entry.insert(index, label := etree.Element(tag))
        label.text = text + numeral
    for name in entry.iterfind("score-instrument/instrument-name"):
        name.text = instrument.name


def _ensure_part_list(root: Element) -> Element:
    """Return the `<part-list>`, creating it and any missing entries."""
    parts = root.findall("part")
    part_list = root.find("part-list")
    if part_list is None:
        part_list = etree.Element("part-list")
        root.insert(root.index(parts[0]) if parts else len(root), part_list)
    listed_ids = {entry.get("id") for entry in part_list}
    for number, part in enumerate(parts, start=1):
        if part.get("id") is None or part.get("id") not in listed_ids:
            part.set("id", part.get("id", f"part-{number}"))
            entry = etree.SubElement(part_list, "score-part", id=part.attrib["id"])
            etree.SubElement(entry, "part-name")
    return part_list


def _copy_signs(measure: Element, sources: list[Element]) -> None:
    """Copy the number, time signature and bar lines of `sources` to `measure`."""
    for name in ("number", "implicit", "non-controlling", "text"):
        if (value := sources[0].get(name)) is not None:
            measure.set(name, value)
    attributes = measure[0]
    if (key := attributes.find("key")) is not None:
        source = sources[0].find("attributes/key")
        if source is not None and source.findtext("fifths") == key.findtext("fifths"):
            key.extend(map(_copy_without_ids, source.iterchildren("mode")))
    times = (time for source in sources for time in source.iterfind("attributes/time"))
    if (time := next(times, None)) is not None:
        time = _copy_without_ids(time)
        time.attrib.pop("number", "")  # the staff number
        set_attribute(measure, time)
    if not len(attributes):
        measure.remove(attributes)
    barlines = [barline for source in sources for barline in source.iterchildren("barline")]
    for side in ("left", "right"):
        # Endings are often marked in one part only, so copy the bar line with most children.
        if matches := [barline for barline in barlines if barline.get("location", "right") == side]:
            index = 0 if side == "left" else len(measure)
            measure.insert(index, _copy_without_ids(max(matches, key=len)))


def _copy_without_ids(element: Element) -> Element:
    copy = deepcopy(element)
    copy.tail = None
    etree.strip_attributes(copy, "id")
    return copy


def _expand_multi_bar_rests(root: Element) -> None:
    """Remove multi-bar rest styles, which would hide the new part's notes in those bars."""
    for style in [sign.getparent() for sign in root.iter("multiple-rest")]:
        if style is not None and (attributes := style.getparent()) is not None:
            attributes.remove(style)


def _rename_conflicting_ids(root: Element, part: Element) -> None:
    part_ids, existing_ids = set(_find_ids(part)), set(_find_ids(root))
    used_ids = part_ids | existing_ids
    for element in root.iterfind("part//*[@id]") if part_ids & existing_ids else ():
        if (old_id := element.attrib["id"]) in part_ids:
            candidates = (f"p{n}-{old_id}" for n in count(1))
            element.set("id", next(new_id for new_id in candidates if new_id not in used_ids))
