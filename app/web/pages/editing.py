"""Pages to edit or remove a piece, corpus or voice. Each shows what a removal would delete."""

from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.services import library, queries
from app.services.voice_library import describe_voice_removal, remove_voices
from app.web.api.pieces import CorpusDependency
from app.web.dependencies import Db, PieceDependency, VoiceDependency
from app.web.templating import render_template

router = APIRouter()


@router.get("/pieces/{piece_id}/edit")
def render_edit_piece_page(request: Request, database: Db, piece: PieceDependency) -> HTMLResponse:
    piece = queries.get_piece_summary(database, piece.version_of or piece.id)
    removal = library.remove_pieces(database, [piece.id], dry_run=True)
    return render_template(
        request,
        "edit.html",
        kind="piece",
        heading=piece.title,
        fields={name: getattr(piece, name) for name in ("title", "composer", "name", "licence")},
        api_url=f"/api/pieces/{piece.id}",
        back_url=f"/pieces/{piece.id}",
        next_url="/",
        removal_summary=library.describe_removal(removal),
    )


@router.get("/corpora/{name}/edit")
def render_edit_corpus_page(
    request: Request, database: Db, corpus: CorpusDependency
) -> HTMLResponse:
    return render_template(
        request,
        "edit.html",
        kind="corpus",
        heading=corpus,
        fields={"name": corpus},
        api_url=f"/api/corpora/{quote(corpus)}",
        back_url=f"/?{urlencode({'corpus': corpus})}",
        next_url="/",
        removal_summary=library.describe_removal(
            library.remove_corpus(database, corpus, dry_run=True)
        ),
    )


@router.get("/voices/{voice_id}/edit")
def render_edit_voice_page(request: Request, database: Db, entry: VoiceDependency) -> HTMLResponse:
    removal = remove_voices(database, [entry.voice.id], dry_run=True)
    (voice,) = removal.voices
    return render_template(
        request,
        "edit.html",
        kind="voice",
        heading=f"Voice {voice.id} of {voice.title}",
        fields={"name": voice.name or ""},
        api_url=f"/api/voices/{voice.id}",
        back_url=f"/voices/{voice.id}",
        next_url=f"/pieces/{voice.piece_id}",
        removal_summary=describe_voice_removal(removal) + ". Its edits stay" * bool(removal.edits),
    )
