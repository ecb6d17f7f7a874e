"""API routes for engraved scores, audio and file downloads."""

from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Header, Query, Response

from analysis.errors import NotFoundError
from analysis.rendering.audio.summary import PlaybackSummary
from app.services import queries, sheet_pages, sheets
from app.services.export import ExportTarget, VoiceEntry, render_export_target
from app.services.sheets import DuetPage, Excerpt, Sheet
from app.web import files
from app.web.caching import PieceCache
from app.web.dependencies import Db, Id, PieceDependency, Text, VoiceDependency
from app.web.export_query import ExportQuery, PlaybackQuery
from app.web.pools import DOWNLOAD_POOL, INTERACTIVE_POOL
from store.database import Database
from store.queue.leases import MAX_ID
lazy from analysis.rendering import plots

router = APIRouter(tags=["Scores and sound"])

PageNumber = Annotated[
    int, Query(ge=1, description="Each movement starts a page; a long one has several.")
]
WidthQuery = Annotated[int, Query(ge=240, le=4000, description="In CSS pixels.")]
RangeHeader = Annotated[str | None, Header(alias="Range", description="Such as bytes=1000-.")]
AudioFormatQuery = Annotated[Literal["wav", "mp3"], Query(alias="format")]
MeasureQuery = Annotated[int, Query(ge=0, le=MAX_ID, description="Of the page, from 0.")]
OnsetQuery = Annotated[float, Query(ge=0, le=MAX_ID, description="In quarter notes.")]


@router.get("/pieces/{piece_id}/sheet")
def get_piece_sheet(
    database: Db,
    piece: PieceDependency,
    page: PageNumber = 1,
    width: WidthQuery = 1000,
    numerals: Annotated[bool, Query(description="With keys, numerals and cadences.")] = False,
    analyst: Annotated[Text, Query(description="Whose numerals; else the product's own.")] = "",
) -> Sheet:
    """A piece engraved as it was given. Chord i of its analysis has the class `numeral-i`."""
    numerals_analyst = analyst if numerals or analyst else None
    cache = PieceCache(database, piece.id)
    return cache.run(sheets.render_piece_sheet, piece.id, (), page, width, numerals_analyst)


@router.get("/pieces/{piece_id}/passage")
def get_piece_passage(
    database: Db,
    piece: PieceDependency,
    onset: OnsetQuery,
    width: WidthQuery = 600,
    start: OnsetQuery | None = None,
    end: OnsetQuery | None = None,
) -> Excerpt:
    """The bars around an onset, with the ids of the notes that sound at it and just before.

    `start` and `end`, in quarter notes, widen what is marked and shown.
    """
    span = onset if start is None else start, end or onset
    cache = PieceCache(database, piece.id)
    return cache.run(sheets.render_piece_passage, piece.id, onset, width, span)


@router.get("/voices/{voice_id}/sheet")
def get_voice_sheet(
    database: Db,
    entry: VoiceDependency,
    beside: Annotated[
        tuple[Id, ...], Query(description="Other voices of the piece, for the staves below.")
    ] = (),
    page: PageNumber = 1,
    width: WidthQuery = 1000,
) -> Sheet:
    """The duet engraved, with the SVG id and the bar position of each generated note."""
    voice_ids = [entry.voice.id, *beside]
    entries = sheets.load_comparable_voices(database, voice_ids) if beside else [entry]
    piece_id, voices = entry.piece.id, tuple(item.voice for item in entries)
    return PieceCache(database, piece_id).run(
        sheets.render_piece_sheet, piece_id, voices, page, width
    )


@router.get("/voices/{voice_id}/passage")
def get_voice_passage(
    database: Db,
    entry: VoiceDependency,
    first: MeasureQuery,
    last: MeasureQuery,
    page: PageNumber = 1,
    width: WidthQuery = 1000,
) -> Excerpt:
    """Some measures of the sheet, with the ids of the notes that differ from its parent's."""
    measures = range(first, last + 1)
    cache = PieceCache(database, entry.piece.id)
    return cache.run(sheets.render_voice_passage, entry.voice, page, measures, width)


@router.get("/voices/{voice_id}/timemap")
def get_voice_timemap(
    database: Db, entry: VoiceDependency, playback: PlaybackQuery, page: PageNumber = 1
) -> sheet_pages.Timemap:
    """When each note starts and ends in the recording, in seconds, by SVG id."""
    cache = PieceCache(database, entry.piece.id)
    return cache.run(sheet_pages.compute_page_timemap, DuetPage(entry.voice, page), playback)


@router.get("/voices/{voice_id}/playback")
def get_voice_playback(
    database: Db, entry: VoiceDependency, playback: PlaybackQuery, page: PageNumber = 1
) -> PlaybackSummary:
    """The recording's tempo, the seconds at which its passes start, and the parts it can mute."""
    cache = PieceCache(database, entry.piece.id)
    return cache.run(sheet_pages.summarize_page_playback, DuetPage(entry.voice, page), playback)


@router.get("/voices/{voice_id}/recording", **files.declare_file_responses(".wav", ".mp3"))
def stream_voice_recording(
    database: Db,
    entry: VoiceDependency,
    playback: PlaybackQuery,
    page: PageNumber = 1,
    file_format: AudioFormatQuery = "mp3",
    range_header: RangeHeader = None,
) -> Response:
    """The sound of one page of the sheet, sent as it is made."""
    recording = PieceCache(database, entry.piece.id).stream(
        sheet_pages.stream_page_audio, DuetPage(entry.voice, page), playback, file_format
    )
    return recording.build_response(entry.piece.stem, f".{file_format}", range_header)


@router.get(
    "/voices/{voice_id}/file",
    **files.declare_file_responses(".musicxml", ".pdf", ".mid", ".mp3", ".wav"),
)
def download_voice_file(
    database: Db,
    entry: VoiceDependency,
    export: ExportQuery,
    file_format: Annotated[
        Literal["musicxml", "pdf", "part", "midi", "mp3", "wav"],
        Query(alias="format", description="`part` is a PDF of one player's part."),
    ] = "musicxml",
    part: Annotated[str, Query(description="Whose: second, solo, or a number or name.")] = "second",
) -> Response:
    """The whole duet as a file, as `export` writes it."""
    request = export("pdf", part) if file_format == "part" else export(file_format)
    target = ExportTarget(entry.piece.stem, (entry,), is_book=False)
    cache = PieceCache(database, entry.piece.id, DOWNLOAD_POOL)
    score_files = cache.run(render_export_target, target, request)
    return files.build_download_response(entry.piece.stem, score_files)


@router.get("/voices/{voice_id}/plot", **files.declare_file_responses(".svg"))
def get_voice_plot(
    database: Db, entry: VoiceDependency, narrow: files.NarrowQuery = False
) -> Response:
    """Phrase states and temperature along the piece."""
    return files.build_svg_response(_render_phrase_plot(database, entry, narrow))


@lru_cache(maxsize=8)
def _render_phrase_plot(database: Database, entry: VoiceEntry, narrow: bool) -> bytes:
    trajectory = queries.load_phrase_trajectory(database, entry.voice)
    if not trajectory:
        raise NotFoundError(f"voice {entry.voice.id} was written with no phrase model")
    onset, state, temperature = np.array(trajectory).T
    bar_numbers = INTERACTIVE_POOL.run(sheets.compute_fractional_bar_numbers, database, entry.voice)
    time, unit = (onset, "Quarter notes") if bar_numbers is None else (bar_numbers, "Bar")
    figure = plots.plot_phrase_states(time, state.astype(np.int64), temperature, unit=unit)
    figure.set_size_inches(files.NARROW_PLOT_INCHES if narrow else (14, 4))
    return plots.render_figure(figure)
