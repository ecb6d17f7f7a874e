"""Resolve MEI's copy shorthand and editorial markup into plain elements."""

from copy import deepcopy

from lxml import etree

from analysis.errors import ScoreParseError
from analysis.io.musicxml.events import Element
from analysis.score.limits import MAX_CONVERTED_NOTES, check_limit

ID = "id"
XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
PREFERRED_READING_TAGS = ("lem", "corr", "reg", "expan", "add")
UNWRAPPED_TAGS = (
    *PREFERRED_READING_TAGS,
    *("rdg", "rdgGrp", "sic", "orig", "abbr", "supplied", "unclear", "damage"),
)
MAX_COPIED_ELEMENTS = 5 * MAX_CONVERTED_NOTES


def build_mei_error(element: Element, cause: str) -> ScoreParseError:
    measure = next((e for e in (element, *element.iterancestors()) if e.tag == "measure"), None)
    bar = f" in bar {measure.get('n', '')[:16]}" if measure is not None and measure.get("n") else ""
    return ScoreParseError(f"not readable as MEI{bar} (line {element.sourceline}): {cause}")


def parse_references(element: Element, attribute: str) -> list[str]:
    return [reference.rpartition("#")[2] for reference in element.get(attribute, "").split()]


def extract_text(element: Element | None) -> str:
    if element is None:
        return ""
    return " ".join("".join(map(str, element.itertext())).split())


def read_mei_headings(root: Element) -> dict[str, str]:
    headings = {}
    if (title := root.find("meiHead/fileDesc/titleStmt/title")) is not None:
        etree.strip_elements(title, "titlePart", with_tail=False)
        headings["title"] = extract_text(title)
    headings["title"] = headings.get("title") or extract_text(root.find("meiHead//work/title"))
    composer_paths = "fileDesc/titleStmt//composer", "/*[@role='composer']", "/composer"
    composers = (extract_text(root.find(f"meiHead/{path}")) for path in composer_paths)
    headings["composer"] = next(filter(None, composers), "")
    headings["rights"] = extract_text(root.find("meiHead/fileDesc/pubStmt/availability"))
    return headings


def resolve_markup(body: Element) -> None:
    """Resolve `body` in place, keeping the editor's reading of a variant, else the first."""
    for element in body.iterfind(f".//*[@{XML_ID}]"):
        element.set(ID, element.attrib.pop(XML_ID))
    originals = {element.get(ID): element for element in body.iter() if element.get(ID)}
    _expand_copies(body, originals)
    for choice in list(body.iter("app", "choice", "subst")):
        if choice.tag != "subst":
            preferred = [child for child in choice if child.tag in PREFERRED_READING_TAGS]
            choice[:] = preferred[:1] or choice[:1]
    for restored in body.iter("restore"):
        etree.strip_tags(restored, "del")
    for ossia in body.iter("ossia"):
        readings = [child for child in ossia if child.tag in ("measure", "staff", "layer")]
        # Before MEI 5 an alternative has the same tag as the main text, but no `n`.
        ossia[:] = sorted(readings, key=lambda reading: "n" not in reading.attrib)[:1]
    etree.strip_elements(body, "del", "annot", "incip", with_tail=False)
    etree.strip_tags(body, "app", "choice", "subst", "restore", "ossia", *UNWRAPPED_TAGS)


def _expand_copies(body: Element, originals: dict[str | None, Element]) -> None:
    """Fill in each element that has a `copyof` or `sameas` attribute from `originals`."""
    pending = [e for e in body.iter() if "copyof" in e.attrib or "sameas" in e.attrib][::-1]
    copied_count = 0
    while pending:
        element = pending.pop()
        attribute = "copyof" if "copyof" in element.attrib else "sameas"
        targets = parse_references(element, attribute)
        original = originals.get(targets[0]) if targets else None
        is_complete = len(element) or "pname" in element.attrib
        element.attrib.pop(attribute, "")
        if original is None or original is element or original in element.iterancestors():
            if attribute == "copyof" and not is_complete:
                cause = f"<{element.tag!s}> is a copy of something not in the file"
                raise build_mei_error(element, cause)
            continue
        for key, value in original.items():
            if key not in element.attrib and key not in (ID, "n", "left", "right"):
                element.set(key, value)
        if not len(element):
            element.extend(map(deepcopy, original))
            _prefix_ids(element, f"copy{copied_count}-")
        added = list(element.iter())
        copied_count += len(added)
        check_limit(copied_count, MAX_COPIED_ELEMENTS, "copied elements in MEI")
        pending += [e for e in added if "copyof" in e.attrib or "sameas" in e.attrib]


def _prefix_ids(copy: Element, prefix: str) -> None:
    """Add `prefix` to the ids in `copy`, so that its ties and slurs refer to its own notes."""
    ids = {element.attrib[ID] for element in copy.iterdescendants() if ID in element.attrib}
    for element in copy.iterdescendants():
        if ID in element.attrib:
            element.set(ID, prefix + element.attrib[ID])
        for attribute in ("startid", "endid", "plist"):
            if targets := parse_references(element, attribute):
                element.set(attribute, " ".join(f"#{prefix * (t in ids)}{t}" for t in targets))
