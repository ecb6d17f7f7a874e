"""Identification of a document's solo part, and resolution of user-supplied part names.

The second voice is the last part. The solo is the first, unless the document marks another.
"""

from collections.abc import Sequence

from lxml import etree

from analysis.errors import UserError
from analysis.io.musicxml.reader import Element
from analysis.score.parts import find_matching_parts, format_part_choices
from analysis.score.table import Score

SOLO_FIELD_PATH = "identification/miscellaneous/miscellaneous-field[@name='solo-part']"
TITLE_TAGS = ("work", "movement-number", "movement-title")


def mark_solo_part(document: Element, part: int) -> None:
    if part == get_solo_index(document):
        return
    if (field := document.find(SOLO_FIELD_PATH)) is None:
        if (identification := document.find("identification")) is None:
            identification = etree.Element("identification")
            document.insert(sum(child.tag in TITLE_TAGS for child in document), identification)
        if (miscellaneous := identification.find("miscellaneous")) is None:
            miscellaneous = etree.SubElement(identification, "miscellaneous")
        field = etree.SubElement(miscellaneous, "miscellaneous-field", name="solo-part")
    field.text = document.findall("part")[part].get("id")


def get_solo_index(document: Element) -> int:
    ids = [part.get("id") for part in document.iterfind("part")]
    solo_id = document.findtext(SOLO_FIELD_PATH)
    return ids.index(solo_id) if solo_id and solo_id in ids else 0


def resolve_part_names(score: Score, solo_index: int, names: Sequence[str]) -> set[int]:
    """Return the part indices for `names`: "solo", "second", or a part's number, id or name."""
    roles = {"solo": [solo_index], "second": [len(score.parts) - 1]} if len(score.parts) > 1 else {}
    parts = set()
    for name in names:
        matches = roles.get(name) or find_matching_parts(score, name)
        if not matches:
            choices = ", ".join([*roles, format_part_choices(score, range(len(score.parts)))])
            hint = f"choose from {choices}" if roles else "the score has one part"
            raise UserError(f"no part is called {name!r}: {hint}")
        parts.update(matches)
    return parts
