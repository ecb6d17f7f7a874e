"""Catalogue metadata of a piece: its work, movement number and BWV number."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from analysis.io.musicxml.reader import Element
from analysis.score.table import Score

BWV_PATTERN = re.compile(r"BWV[ _]?((?:Anh\.? ?)?\d+[a-z]?)(?:\.0*(\d+[a-z]?))?", re.IGNORECASE)
CHORALE_NAME_PATTERN = re.compile(r"BWV[ _]?(\d+(?:\.\d+)?)(-a)?(?!\w)", re.IGNORECASE)
MOVEMENT_NUMBER_PATTERN = re.compile(r"[_ -](\d{1,2})(?:[_ -]|$)")


class CatalogueEntry(NamedTuple):
    work: str
    movement: int | None
    bwv: str | None


def infer_catalogue_entry(name: str, root: Element, score: Score) -> CatalogueEntry:
    """Infer the entry from the score's headings, else a `name` like "BWV1007_02_Allemande"."""
    match = BWV_PATTERN.search(name) or BWV_PATTERN.search(f"{score.work} {score.title}")
    bwv = ".".join(part for part in match.groups() if part) if match else None
    number = (root.findtext("movement-number") or "").strip()
    if not re.fullmatch("[0-9]{1,4}", number):
        number = _parse_movement_number(name)
    if score.work and score.work != score.title:
        work = score.work
    elif ":" in score.title:
        work = score.title.rpartition(":")[0]
    else:
        work = f"BWV {match[1]}" if match else score.title or name
    return CatalogueEntry(work.strip(), int(number) if number else None, bwv)


def find_hymn_title(name: str) -> str | None:
    """Return the hymn title of the Bach chorale called `name`, such as "bwv66.6", or None."""
    match = CHORALE_NAME_PATTERN.match(name)
    if not match:
        return None
    titles = _read_hymn_titles()
    return titles.get(match[1] + (match[2] or "")) or titles.get(match[1])


@cache
def _read_hymn_titles() -> dict[str, str]:
    """Return titles by BWV number, from music21's chorale lists or else the tune's name."""
    lines = Path(__file__).with_name("hymns.tsv").read_text("utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def build_movement_key(stem: str) -> object:
    """Return a key that is equal for equal stems or for equal BWV and movement numbers."""
    match, number = BWV_PATTERN.search(stem), _parse_movement_number(stem)
    return (match.groups(), int(number)) if match and number else stem


def _parse_movement_number(name: str) -> str:
    match = MOVEMENT_NUMBER_PATTERN.search(BWV_PATTERN.sub("", name))
    return match[1] if match else ""
