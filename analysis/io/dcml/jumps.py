"""Write the markers and jumps of a DCML measures table, which have MuseScore's labels."""

from lxml import etree

from analysis.io.dcml.tables import Row
from analysis.io.musicxml import signs
from analysis.io.musicxml.draft_writer import write_playback_order
from analysis.io.musicxml.events import Element
from analysis.score.limits import MAX_NOTES, check_limit
from analysis.score.repeats import compute_playback_order
from analysis.score.table import Bars

OPENING_SIGNS = frozendict(
    segno="segno", varsegno="segno", codab="coda", varcoda="coda", codetta="coda"
)
CLOSING_WORDS = frozendict(fine="Fine", coda="To Coda")


def write_jumps(root: Element, bars: Bars, measures: list[Row]) -> None:
    """Print the signs of `measures` in the first part, and store the order that they define."""
    markers = [[name.strip() for name in row.get("markers", "").split("&")] for row in measures]
    for measure, row, names in zip(root.findall("part")[0], measures, markers, strict=True):
        for sign in dict.fromkeys(filter(None, map(OPENING_SIGNS.get, names))):
            first_event = next(measure.iterchildren("note", "forward"))
            first_event.addprevious(etree.fromstring(signs.format_jump_sign(sign)))
        for words in filter(None, (*map(CLOSING_WORDS.get, names), _format_jump_words(row))):
            first_voice = measure.xpath("(note | forward)[not(preceding-sibling::backup)]")
            sign = f'<words justify="right" halign="right">{words}</words>'
            first_voice[-1].addnext(etree.fromstring(signs.format_direction(sign)))
    if any(row.get("jump_bwd") for row in measures):
        write_playback_order(root, _compute_jump_order(bars, measures, markers))


def _format_jump_words(row: Row) -> str:
    if not (target := row.get("jump_bwd")):
        return ""
    stop = row.get("play_until", "")
    suffix = f" al {stop.title()}" if stop in CLOSING_WORDS else ""
    return ("D.C." if target == "start" else "D.S.") + suffix


def _compute_jump_order(bars: Bars, measures: list[Row], markers: list[list[str]]) -> list[int]:
    """Return the playback order. Each jump is taken once, so a rondeau may have several."""
    order: list[int] = []

    def append_rows(first: int, stop: int, *, repeats: bool) -> None:
        if first < stop:
            order.extend(first + compute_playback_order(bars[first:stop], repeats=repeats))
            check_limit(len(order), MAX_NOTES, "bars as played")

    def find_marker(name: str, rows: range, default: int) -> int:
        return next((row for row in rows if name and name in markers[row]), default)

    start = 0
    for index, row in enumerate(measures):
        if row.get("jump_bwd") and index >= start:
            target = find_marker(row["jump_bwd"], range(index, -1, -1), 0)
            last = find_marker(row.get("play_until", ""), range(target, index), index)
            append_rows(start, index + 1, repeats=True)
            append_rows(target, last + 1, repeats=False)
            start = find_marker(row.get("jump_fwd", ""), range(index + 1, len(bars)), index + 1)
    append_rows(start, len(bars), repeats=True)
    return order
