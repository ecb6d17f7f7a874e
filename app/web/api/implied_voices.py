"""API routes for the implied voices of a solo."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, Path, Query, Response

from analysis.implied_voices.table import StreamName
from analysis.rendering.audio.summary import PlaybackSummary
from app.services import implied_voices, revealed_sheets, sheet_pages
from app.services.export import load_voice_entries
from app.services.implied_voices import StreamNote
from app.services.reveal_request import View
from app.services.revealed_scores import VIEW_SUFFIXES, RevealSubject
from app.services.revealed_sheets import RevealedPage, RevealedSheet
from app.web import files
from app.web.api.sheets import AudioFormatQuery, PageNumber, RangeHeader, WidthQuery
from app.web.caching import PieceCache
from app.web.dependencies import Db, Id, Paging, PieceDependency, RequestBody, Text
from app.web.export_query import ExportQuery, PlaybackQuery
from app.web.pools import DOWNLOAD_POOL
from store.queries.paging import Page
from store.queue.leases import MAX_ID

router = APIRouter(prefix="/pieces/{piece_id}/implied-voices", tags=["Implied voices"])

PartQuery = Annotated[
    Text | None, Query(description="The solo's number or name, among several parts.")
]
OnlyQuery = Annotated[
    tuple[Text, ...],
    Query(description="Play only these: soprano, alto, tenor, bass or second. `mute` is alike."),
]


def _resolve_subject(
    database: Db,
    piece: PieceDependency,
    part: PartQuery = None,
    voice: Annotated[Id | None, Query(description="A second voice; the texture needs one.")] = None,
) -> RevealSubject:
    if voice:  # do not serve cached output for a removed voice
        load_voice_entries(database, [voice])
    return RevealSubject(piece.id, part, voice)


SubjectDependency = Annotated[RevealSubject, Depends(_resolve_subject)]


def _resolve_page(
    subject: SubjectDependency, view: View = "open", page: PageNumber = 1
) -> RevealedPage:
    return RevealedPage(subject, view, page)


PageDependency = Annotated[RevealedPage, Depends(_resolve_page)]


class MoveBody(RequestBody):
    line: StreamName | None


@router.get("")
def list_stream_notes(
    database: Db, piece: PieceDependency, paging: Paging, part: PartQuery = None
) -> Page[StreamNote]:
    """Each note of a solo with its line, and the note that it continues. `held` is in beats."""
    solo = implied_voices.load_separated_solo(database, piece.id, part)
    rows = np.arange(len(solo.voices))[paging.offset : paging.offset + paging.limit]
    return Page(implied_voices.build_stream_notes(solo, rows), len(solo.voices), *paging)


@router.post("/notes/{position}")
def move_note(
    database: Db,
    piece: PieceDependency,
    position: Annotated[int, Path(ge=0, le=MAX_ID)],
    body: MoveBody,
) -> StreamNote:
    """Move a note to another line, and keep that. A `line` of null undoes the move."""
    solo = implied_voices.move_notes(database, piece.id, {position: body.line})
    return implied_voices.build_stream_notes(solo, np.array([position]))[0]


@router.get("/sheet")
def get_revealed_sheet(
    database: Db, page: PageDependency, width: WidthQuery = 1000
) -> RevealedSheet:
    """One view engraved, with the note that each SVG id draws."""
    cache = PieceCache(database, page.subject.piece_id)
    return cache.run(revealed_sheets.render_revealed_sheet, page, width)


@router.get("/timemap")
def get_revealed_timemap(
    database: Db, page: PageDependency, playback: PlaybackQuery
) -> sheet_pages.Timemap:
    """When each note starts and ends in the recording, in seconds, by SVG id."""
    cache = PieceCache(database, page.subject.piece_id)
    return cache.run(sheet_pages.compute_page_timemap, page, replace(playback, mute=()))


@router.get("/playback")
def get_revealed_playback(
    database: Db, page: PageDependency, playback: PlaybackQuery
) -> PlaybackSummary:
    """The recording's tempo, and the seconds at which its passes start."""
    cache = PieceCache(database, page.subject.piece_id)
    return cache.run(sheet_pages.summarize_page_playback, page, replace(playback, mute=()))


@router.get("/recording", **files.declare_file_responses(".wav", ".mp3"))
def stream_revealed_recording(
    database: Db,
    piece: PieceDependency,
    page: PageDependency,
    playback: PlaybackQuery,
    only: OnlyQuery = (),
    file_format: AudioFormatQuery = "mp3",
    range_header: RangeHeader = None,
) -> Response:
    """The sound of one page of the sheet."""
    recording = PieceCache(database, piece.id).stream(
        sheet_pages.stream_page_audio, replace(page, only=only), playback, file_format
    )
    suffix = f"{VIEW_SUFFIXES[page.view]}.{file_format}"
    return recording.build_response(piece.stem, suffix, range_header)


@router.get("/file", **files.declare_file_responses(".musicxml", ".pdf", ".mid", ".mp3", ".wav"))
def download_revealed_file(
    database: Db,
    piece: PieceDependency,
    subject: SubjectDependency,
    export: ExportQuery,
    view: View = "open",
    only: OnlyQuery = (),
    file_format: Annotated[
        Literal["musicxml", "pdf", "midi", "mp3", "wav"], Query(alias="format")
    ] = "pdf",
    player: Annotated[
        Text, Query(description="For a PDF of the texture: score, a line, or second.")
    ] = "score",
) -> Response:
    """One view as a file, as `reveal` writes it."""
    request = export(file_format, player)
    cache = PieceCache(database, piece.id, DOWNLOAD_POOL)
    score_files = cache.run(revealed_sheets.render_revealed_files, subject, view, request, only)
    return files.build_download_response(piece.stem, score_files)
