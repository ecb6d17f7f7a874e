"""Paginated SVG and audio of the implied voices, for the web pages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.implied_voices.table import STREAM_NAMES, StreamName
from analysis.io.musicxml.reader import Element
from analysis.rendering.formats import Playback, render_inline_svg
from analysis.rendering.movements import extract_passage
from app.services.export_request import ExportRequest
from app.services.implied_voices import StreamNote, build_stream_notes
from app.services.reveal_request import View
from app.services.revealed_scores import RevealSubject, ViewRenderer
from app.services.score_files import ScoreFiles
from app.services.sheet_pages import (
    get_page,
    list_first_bar_names,
    list_page_labels,
    rename_practice_bars,
    split_pages,
)
from store.database import Database


@dataclass(frozen=True)
class RevealedSheet:
    svg: str
    pages: list[str]  # the first bar of every page
    page_labels: list[str]  # the movement or the first bar of every page, as text to show
    lines: list[StreamName]  # the non-empty streams, from highest to lowest
    notes: list[StreamNote]  # the notes on this page, and their predecessors
    positions: dict[str, int]  # note position by SVG id; ties add "-t1" and so on


@dataclass(frozen=True)
class RevealedPage:
    subject: RevealSubject
    view: View
    number: int
    only: tuple[str, ...] = ()  # the streams to play; empty for all

    def build_playback(self, database: Database, playback: Playback) -> tuple[Element, Playback]:
        renderer = ViewRenderer(database, self.subject)
        document, playback = renderer.build_playback(self.view, playback, self.only)
        measures = get_page(split_pages(bars := renderer.score.bars), self.number)
        playback = rename_practice_bars(playback, bars, measures)
        return extract_passage(document, bars, measures), playback


def render_revealed_sheet(database: Database, page: RevealedPage, width: int) -> RevealedSheet:
    renderer = ViewRenderer(database, page.subject)
    voices, bars = renderer.voices, renderer.score.bars
    measures = get_page(split_pages(bars), page.number)
    on_page = np.isin(bars.find_rows(voices.onset), measures)
    positions = dict(renderer.rows_by_id)
    is_drawn = renderer.get_view_voices(page.view).held > 0
    for stream in voices.used_streams:
        rows = np.flatnonzero((voices.stream == stream) & is_drawn).tolist()
        positions |= {f"{STREAM_NAMES[stream]}{index}": row for index, row in enumerate(rows)}
    predecessors = voices.previous_rows[on_page]
    note_rows = np.union1d(np.flatnonzero(on_page), predecessors[predecessors >= 0])
    document = renderer.build_notation(page.view)
    return RevealedSheet(
        svg=render_inline_svg(extract_passage(document, bars, measures), width=width),
        pages=list_first_bar_names(bars),
        page_labels=list_page_labels(document, bars),
        lines=[STREAM_NAMES[stream] for stream in voices.used_streams],
        notes=build_stream_notes(renderer.solo._replace(voices=voices), note_rows),
        positions={svg_id: row for svg_id, row in positions.items() if on_page[row]},
    )


def render_revealed_files(
    database: Database,
    subject: RevealSubject,
    view: View,
    request: ExportRequest,
    only: Sequence[str],
) -> ScoreFiles:
    return ViewRenderer(database, subject).render_files(view, request, only)
