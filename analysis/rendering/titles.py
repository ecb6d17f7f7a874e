"""Title parsing: work and movement names, credits, and dance pairs."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from lxml import etree

from analysis.io.musicxml.reader import Element, read_score_title
from analysis.score.movement_starts import choose_heading
from analysis.score.table import Bars, Score

_NUMBERED_DANCE = re.compile(r"(?P<dance>.*[^\W\d_])\s*(?P<number>(?<![IVX])II?|[12])\.?")
_PAIRED_DANCES = re.compile(r"m[ei]nuet|bourr|gavot|passepied|rigaudon|polonaise", re.IGNORECASE)


class Credits(NamedTuple):
    composer: str
    rights: str  # the source's licence and typesetter


def read_credits(documents: Sequence[Element]) -> Credits:
    def collect_texts(path: str) -> dict[str, None]:
        values = (" ".join((e.text or "").split()) for d in documents for e in d.iterfind(path))
        return dict.fromkeys(filter(None, values))

    return Credits(
        ", ".join(collect_texts("identification/creator[@type='composer']")),
        " ".join(collect_texts("identification/rights")),
    )


def set_default_title(document: Element, name: str) -> None:
    """Set the movement title to `name` if `document` has no title."""
    if read_score_title(document):
        return
    etree.strip_elements(document, "movement-title", with_tail=False)
    title = etree.Element("movement-title")
    title.text = "".join(filter(str.isprintable, name))
    document.insert(sum(child.tag in ("work", "movement-number") for child in document), title)


def list_opening_words(document: Element, rows: range) -> list[Element]:
    """Return the `<words>` above the staff before the first note of each measure in `rows`."""
    path = (
        "part/measure[position() > $start and position() <= $stop]"
        "/direction[not(@placement='below' or preceding-sibling::note)]/direction-type/words"
    )
    return list(document.xpath(path, start=rows.start, stop=rows.stop))


def read_movement_heading(document: Element, bars: Bars, row: int) -> str:
    """Return the heading over measure `row` or, after an upbeat, over the next; "" if none."""
    words = list_opening_words(document, range(row, row + 1 + bool(bars.offset[row])))
    return choose_heading(" ".join((element.text or "").split())[:80] for element in words)


def split_title(score: Score) -> tuple[str, str]:
    """Return (work, movement). The work may be empty."""
    work, colon, movement = score.title.rpartition(": ")
    if not colon and score.work != movement:
        work = score.work
    if match := _match_numbered_dance(movement):
        movement = f"{match['dance']} {match['number']}"
    return " ".join(work.split()), " ".join(movement.split())


def find_da_capo_movements(titles: Sequence[str]) -> list[bool]:
    """Return whether each title is the second of a dance pair, which is followed by a da capo."""
    return [_is_dance_pair(previous, title) for previous, title in pairwise(["", *titles])]


def _match_numbered_dance(movement: str) -> re.Match[str] | None:
    return _NUMBERED_DANCE.fullmatch(movement) if _PAIRED_DANCES.search(movement) else None


def _is_dance_pair(first: str, second: str) -> bool:
    dance = _PAIRED_DANCES.search(first)
    if dance is None:
        return False
    if second.casefold() == "trio":
        return True
    first_match, second_match = _match_numbered_dance(first), _match_numbered_dance(second)
    return (
        second_match is not None
        and second_match["number"] in ("II", "2")
        and dance[0].casefold() in second.casefold()
        and (first_match is None or first_match["number"] in ("I", "1"))
    )
