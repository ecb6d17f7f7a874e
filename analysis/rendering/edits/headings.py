"""Comparison of the titles, credits and part names of two scores."""

from analysis.io.musicxml.headings import set_headings
from analysis.io.musicxml.reader import Element, read_score_title
from analysis.rendering.edits.signs import normalize_text

COMPOSER_PATH = "identification/creator[@type='composer']"
CREDIT_PATH = "credit/credit-words"
HEADING_PATH = "work/* | movement-number | movement-title | identification/creator"
RIGHTS_PATH = "identification/rights"


def apply_edited_credits(edited: Element, exported: Element) -> None:
    """Copy a title or composer that was changed on the page to the header of `edited`.

    Notation programs write such a change to `<credit>` only, and keep the old header.
    """
    credits = edited.findall(CREDIT_PATH)
    printed_text = " ".join(normalize_text(credit.text) for credit in credits)
    new_credits = _find_new_credits(edited, exported)

    def find_replacement(role: str, justify: str, old_text: str) -> str | None:
        candidates = [c for c in credits if c.findtext("../credit-type") == role] or [
            c for c in credits if c.get("justify") == justify and not c.findtext("../credit-type")
        ]
        credit = max(candidates, key=_parse_font_size, default=None)
        if credit is None or credit not in new_credits:
            return None
        text = normalize_text(credit.text)
        # If the old text is still printed elsewhere, this credit is an addition to it.
        return text if old_text in text or old_text not in printed_text else None

    title, composer = read_score_title(exported), exported.findtext(COMPOSER_PATH, "")
    if read_score_title(edited) == title:
        set_headings(edited, title=find_replacement("title", "center", title), composer=None)
    if edited.findtext(COMPOSER_PATH, "") == composer:
        set_headings(edited, title=None, composer=find_replacement("composer", "right", composer))


def has_changed_headings(edited: Element, exported: Element) -> bool:
    """Return whether a title, a creator, the rights or other text on the page differs."""
    path = f"{HEADING_PATH} | {RIGHTS_PATH}"
    return _collect_words(edited, path) != _collect_words(exported, path) or bool(
        _find_new_credits(edited, exported) or _find_new_credits(exported, edited)
    )


def has_changed_name(edited: Element, exported: Element) -> bool:
    """Compare two `<score-part>` elements. Notation programs fill in a name that is empty."""
    return any(
        (name := normalize_text(exported.findtext(tag)))
        and name != normalize_text(edited.findtext(tag))
        for tag in ("part-name", "part-abbreviation")
    ) or (
        not normalize_text(exported.findtext("part-name"))
        and normalize_text(edited.findtext("part-name"))
        not in ("", edited.findtext("score-instrument/instrument-name"))
    )


def _find_new_credits(root: Element, other: Element) -> list[Element]:
    """Return the credits of `root` that have a word which is in no heading of `other`."""
    known_words = _collect_words(other, f"{HEADING_PATH} | {RIGHTS_PATH} | {CREDIT_PATH}")
    credits = root.iterfind(CREDIT_PATH)
    return [credit for credit in credits if set((credit.text or "").split()) - known_words]


def _collect_words(root: Element, path: str) -> set[str]:
    return {word for element in root.xpath(path) for word in (element.text or "").split()}


def _parse_font_size(credit: Element) -> float:
    size = credit.get("font-size", "")
    return float(size) if size.replace(".", "", 1).isdecimal() else 0
