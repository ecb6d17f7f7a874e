"""Splitting a score into pages, and playing one page of a duet or of the implied voices."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from analysis.errors import UserError
from analysis.io.musicxml.reader import Element
from analysis.rendering.audio.summary import PlaybackSummary, summarize_playback
from analysis.rendering.formats import Playback, compute_timemap, stream_audio
from analysis.rendering.movements import list_movement_titles
from analysis.score.bar_positions import format_bar_names, parse_bar_range
from analysis.score.movements import list_movement_rows
from analysis.score.repeats import compute_playback_order
from analysis.score.table import Bars
from store.database import Database

# Large enough for any movement of the suites to fit one page.
MAX_SINGLE_PAGE_MEASURES = 240
MEASURES_PER_PAGE = 64

Timemap = dict[str, list[tuple[float, float]]]  # (start, end) in seconds, by SVG id


class PlayablePage(Protocol):
    def build_playback(self, database: Database, playback: Playback) -> tuple[Element, Playback]:
        """Return the page's document, and `playback` adjusted to it."""


def split_pages(bars: Bars) -> list[range]:
    """Return the measure indices of each page.

    Each movement starts a page. No repeat or jump leaves its page, so a page plays as written.
    """
    starts = []
    for rows in list_movement_rows(bars):
        starts.append(rows.start)
        if len(rows) > MAX_SINGLE_PAGE_MEASURES:
            order = rows.start + compute_playback_order(bars[rows.start : rows.stop])
            earliest_later = np.minimum.accumulate(order[::-1])[::-1][1:]
            for row in earliest_later[np.maximum.accumulate(order)[:-1] < earliest_later].tolist():
                if row >= starts[-1] + MEASURES_PER_PAGE and not bars.ending[row]:
                    starts.append(row)
    return [range(*bounds) for bounds in pairwise([*starts, len(bars)])]


def list_page_labels(document: Element, bars: Bars) -> list[str]:
    """Return a label for every page: its movement, if there are several, or its first bar."""
    movement_rows, labels = list_movement_rows(bars), []
    titles = list_movement_titles(document, bars)
    for page in split_pages(bars):
        index = next(i for i, rows in enumerate(movement_rows) if page.start in rows)
        bar_number = bars.number[page.start]
        if len(titles) == 1:
            labels.append(f"From bar {format_bar_names(bars)[page.start]}")
        elif page.start == movement_rows[index].start:
            labels.append(titles[index])
        else:
            labels.append(f"{titles[index]}, from bar {bar_number}")
    return labels


def rename_practice_bars(playback: Playback, bars: Bars, page: range) -> Playback:
    """Convert `playback.bars` from the score's bar names, such as "3@2", to those of `page`."""
    if "@" not in (playback.bars or ""):
        return playback
    start, end = parse_bar_range(playback.bars or "", bars)
    first, last = bars.find_rows(np.array([start, end - 1])).tolist()
    if first not in page or last not in page:
        raise UserError(f"bars {playback.bars} are not on this page")
    names = format_bar_names(bars[page.start : page.stop])
    return replace(playback, bars=f"{names[first - page.start]}-{names[last - page.start]}")


def get_page[Item](pages: list[Item], page_number: int) -> Item:
    """Return the item of `pages` at `page_number`, which is 1-based."""
    if page_number > len(pages):
        raise UserError(f"there is no page {page_number}: the score has {len(pages)}")
    return pages[page_number - 1]


def list_first_bar_names(bars: Bars) -> list[str]:
    """Return the name of the first bar of every page."""
    names = format_bar_names(bars)
    return [names[measures.start] for measures in split_pages(bars)]


def compute_page_timemap(database: Database, page: PlayablePage, playback: Playback) -> Timemap:
    return compute_timemap(*page.build_playback(database, playback))


def summarize_page_playback(
    database: Database, page: PlayablePage, playback: Playback
) -> PlaybackSummary:
    return summarize_playback(*page.build_playback(database, playback))


def stream_page_audio(
    database: Database, page: PlayablePage, playback: Playback, audio_format: str
) -> Iterator[int | bytes]:
    document, playback = page.build_playback(database, playback)
    return stream_audio(document, audio_format, playback)
