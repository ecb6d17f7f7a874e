"""The library (home) page, and the pages of a piece, a voice and the implied voices."""

from contextlib import suppress

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from analysis.errors import UserError
from analysis.implied_voices.table import STREAM_COLOURS, STREAM_NAMES
from analysis.io.bundled import list_demo_files
from analysis.score.limits import MAX_FILE_BYTES
from app.services import queries, sheets
from app.services.analyses import list_analysts
from app.services.labels import list_label_history
from app.services.parameters import list_voice_version_labels
from app.services.published_corpora import DEMO_CORPUS, get_licence_notice
from app.services.reveal_request import View
from app.web.api import runs, voices
from app.web.api.implied_voices import SubjectDependency
from app.web.caching import PieceCache
from app.web.dependencies import Db, Id, OffsetQuery, PieceDependency, Text, VoiceDependency
from app.web.middleware import accepts_html
from app.web.templating import render_template
from store.database import Database
from store.queries.library import PieceSummary
from store.queries.paging import PageRange
from store.queries.voices import StoredVoice

router = APIRouter()

PIECES_PER_PAGE, VOICES_PER_PAGE, RECENT_VOICE_COUNT = 25, 12, 4
PHONE_WIDTH_PIXELS, DESKTOP_WIDTH_PIXELS = 460, 840


@router.get("/")
def render_library_page(
    request: Request, database: Db, corpus: Text = "", search: Text = "", offset: OffsetQuery = 0
) -> HTMLResponse:
    corpora = queries.load_corpus_totals(database)
    has_demo = any(row["corpus"] == DEMO_CORPUS for row in corpora)
    paging = PageRange(offset, PIECES_PER_PAGE)
    piece_page = queries.list_piece_summaries(database, paging, corpus=corpus, search=search)
    piece_ids = [piece.id for piece in piece_page.items]
    return render_template(
        request,
        "library.html",
        corpora=corpora,
        corpus=corpus,
        search=search,
        is_filtered=bool(corpus or search or offset),
        pieces=piece_page,
        preferred_voice_ids=queries.find_preferred_voice_ids(database, piece_ids),
        recent=voices.list_voices(database, PageRange(limit=RECENT_VOICE_COUNT)),
        starred=voices.list_voices(database, PageRange(limit=VOICES_PER_PAGE), starred=True),
        bundled_names=[] if has_demo else [path.stem for path in list_demo_files()],
        suites_notice=get_licence_notice("cello-suites"),
        max_megabytes=MAX_FILE_BYTES // 10**6,
    )


@router.get("/pieces/{piece_id}")
def render_piece_page(
    request: Request,
    database: Db,
    piece: PieceDependency,
    offset: OffsetQuery = 0,
    analyst: Text = "",
    against: Text | None = None,
) -> HTMLResponse:
    analysts = list_analysts(database, piece.id)
    analysis = queries.find_analysis(database, piece.id, analyst)
    return render_template(
        request,
        "piece.html",
        piece=piece,
        solo_parts=_list_solo_choices(database, piece),
        opening=_render_opening_preview(request, database, piece),
        analysts=analysts,
        analysis=analysis,
        against=None if against == analysis.analyst else against,
        piece_versions=queries.list_version_summaries(database, piece.id),
        label_history=list_label_history(database, piece.id),
        versions=list_voice_version_labels(database),
        voices=voices.list_voices(database, PageRange(offset, VOICES_PER_PAGE), piece.id),
    )


@router.get("/voices/{voice_id}")
def render_voice_page(
    request: Request, database: Db, entry: VoiceDependency, run: Id | None = None
) -> HTMLResponse:
    """Render a voice. `run` is the run that imported it, whose remarks are displayed."""
    piece = queries.get_piece_summary(database, entry.piece.id)
    has_phrase_plot = bool(queries.load_phrase_trajectory(database, entry.voice))
    results = runs.get_run_results(database, runs.get_run(database, run)) if run else None
    return render_template(
        request,
        "studio.html",
        piece=piece,
        solo_parts=_list_solo_choices(database, piece),
        opening=_render_opening_preview(request, database, piece, entry.voice),
        voice=queries.get_voice_summary(database, entry.voice),
        metrics=voices.get_voice_metrics(database, entry),
        has_phrase_plot=has_phrase_plot,
        remarks=results.remarks if results and entry.voice.id in results.voice_ids else [],
    )


@router.get("/pieces/{piece_id}/revealed")
def render_revealed_page(
    request: Request, piece: PieceDependency, subject: SubjectDependency, view: View = "open"
) -> HTMLResponse:
    streams = list(zip(STREAM_NAMES, STREAM_COLOURS, strict=True))[::-1]
    return render_template(
        request, "revealed.html", piece=piece, subject=subject, view=view, streams=streams
    )


def _list_solo_choices(database: Database, piece: PieceSummary) -> dict[int, str]:
    if piece.parts == 1:
        return {}
    return PieceCache(database, piece.id).run(sheets.list_solo_parts, piece.id)


def _render_opening_preview(
    request: Request, database: Database, piece: PieceSummary, voice: StoredVoice | None = None
) -> Markup:
    """Return the first bars as inline SVG, so that music is visible before any script runs."""
    if accepts_html(request) and request.query_params.get("page", "1") == "1":
        is_phone = "Mobi" in request.headers.get("user-agent", "")
        width = PHONE_WIDTH_PIXELS if is_phone else DESKTOP_WIDTH_PIXELS
        with suppress(UserError):  # the sheet request will report the error
            cache = PieceCache(database, piece.id)
            return Markup(cache.run(sheets.render_opening, piece.id, voice, width))
    return Markup()
