"""Completion of a second part that was edited alone, with the solo that it belongs to."""

from copy import deepcopy

from lxml import etree

from analysis.io.musicxml.headings import set_headings
from analysis.io.musicxml.reader import Element
from analysis.rendering.duet_extraction import get_part_entry
from analysis.rendering.edits.comparison import Duet
from analysis.rendering.edits.overlay import insert_signs
from analysis.rendering.edits.signs import remove_signs, subtract_signs

# Signs that apply to all parts, and that a score prints above its first.
GLOBAL_SIGN_KINDS = ("tempo", "metronome", "rehearsal", "segno", "coda")


def replace_second_part(exported: Duet, single: Duet) -> Element:
    """Return a copy of `exported` with the part of `single` as its last.

    The part's title, bar lines, tempo marks and rehearsal marks apply to the whole duet.
    """
    root, source = deepcopy(exported.root), deepcopy(single.root)
    *solo_parts, old_part = root.findall("part")
    (part,) = source.findall("part")
    edited = Duet.from_root(source)
    set_headings(
        root,
        title=edited.score.title if edited.score.title not in ("", exported.score.title) else None,
        composer=edited.score.composer or None,
    )
    solo_signs, signs = Duet(root, exported.score).list_signs(0), edited.list_signs(0)
    new_signs = [s for s in subtract_signs(signs, solo_signs) if s.kind in GLOBAL_SIGN_KINDS]
    replaced = {(sign.onset, sign.kind) for sign in new_signs}
    remove_signs([sign for sign in solo_signs if (sign.onset, sign.kind) in replaced])
    insert_signs(solo_parts[0], new_signs, exported.score.bars)
    for element in {sign.event.element for sign in signs if sign.kind in GLOBAL_SIGN_KINDS}:
        next(element.iterancestors()).remove(element)
    for solo_part in solo_parts:
        measures = zip(
            solo_part.iterchildren("measure"), part.iterchildren("measure"), strict=False
        )
        for measure, source_measure in measures:
            etree.strip_elements(measure, "barline")
            for barline in source_measure.iterchildren("barline"):
                index = 0 if barline.get("location") == "left" else len(measure)
                measure.insert(index, deepcopy(barline))
    entry, source_entry = get_part_entry(root, -1), get_part_entry(source, 0)
    entry[:] = list(source_entry)
    part_id = old_part.attrib["id"]
    # The part's own ids may be those of the solo.
    etree.strip_elements(part, "instrument")
    for element in entry.iterfind("*[@id]"):
        element.set("id", f"{part_id}-{element.get('id')}")
    part.set("id", part_id)
    root.replace(old_part, part)
    return root
