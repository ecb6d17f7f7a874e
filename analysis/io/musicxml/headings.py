"""Write the header of a MusicXML score: its titles, composer and rights."""

from lxml import etree

from analysis.io.musicxml.events import Element

# The leading children of a score, in MusicXML schema order.
HEADER_TAGS = ("work", "movement-number", "movement-title", "identification")


def create_score_root(
    *, title: str = "", work: str = "", number: str = "", composer: str = "", rights: str = ""
) -> Element:
    """Return a `<score-partwise>` element with headings and no parts."""
    root = etree.Element("score-partwise", version="4.0")
    if work:
        etree.SubElement(etree.SubElement(root, "work"), "work-title").text = work
    for tag, text in (("movement-number", number), ("movement-title", title)):
        if text:
            etree.SubElement(root, tag).text = text
    identification = etree.SubElement(root, "identification")
    if composer:
        etree.SubElement(identification, "creator", type="composer").text = composer
    if rights:
        etree.SubElement(identification, "rights").text = rights
    return root


def set_headings(root: Element, *, title: str | None, composer: str | None) -> None:
    """Set `title` and `composer` in `root`; None leaves a value unchanged."""
    if title is not None:
        old_title = root.findtext("movement-title") or root.findtext("work/work-title")
        for heading in (*root.iterfind("work/work-title"), *root.iterfind("credit/credit-words")):
            if heading.text == old_title:
                heading.text = title
        _ensure_header_element(root, "movement-title").text = title
    if composer is not None:
        creator = root.find("identification/creator[@type='composer']")
        if creator is None:
            creator = etree.Element("creator", type="composer")
            _ensure_header_element(root, "identification").insert(0, creator)
        for credit in root.iterfind("credit/credit-words"):
            if credit.text == creator.text:
                credit.text = composer
        creator.text = composer


def _ensure_header_element(root: Element, tag: str) -> Element:
    if (element := root.find(tag)) is None:
        preceding_tags = HEADER_TAGS[: HEADER_TAGS.index(tag)]
        element = etree.Element(tag)
        root.insert(sum(child.tag in preceding_tags for child in root), element)
    return element
