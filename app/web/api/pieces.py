"""API routes for corpora and their pieces."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel

from analysis.errors import UserError
from app.services import labels, library, queries
from app.services.corpus import DEFAULT_CORPUS, ImportBatch, ScoreFile
from app.services.published_corpora import import_published_corpus
from app.services.revise import DuetImportBatch
from app.services.uploads import build_upload_job
from app.web.api.runs import Run, queue_jobs
from app.web.dependencies import Db, Paging, PathId, PieceDependency, RequestBody, Text
from app.web.pools import INTERACTIVE_POOL
from store.queries.editing import RemovalCounts
from store.queries.library import PieceSummary
from store.queries.paging import Page
from store.queries.piece_versions import VersionSummary
from store.queries.pieces import Slicing

router = APIRouter(tags=["Pieces"])

PublishedCorpusName = Literal["demo", "chorales", "paper-chorales", "cello-suites", "bcfb"]
DryRunQuery = Annotated[bool, Query(description="Only say what would go.")]
FILE_BODY_SCHEMA = frozendict(
    required=True,
    content={"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
)


class CorpusSummary(BaseModel):
    corpus: str
    pieces: int
    bars: int
    slicing: Slicing


class CorpusChanges(RequestBody):
    name: Text


class PieceChanges(RequestBody):
    name: Text | None = None
    title: Text | None = None
    composer: Text | None = None
    licence: Text | None = None


@router.get("/corpora")
def list_corpora_route(database: Db) -> list[CorpusSummary]:
    """The stored corpora."""
    return [CorpusSummary(**row) for row in queries.load_corpus_totals(database)]


@router.post("/corpora/{name}", status_code=202)
def add_corpus(database: Db, name: PublishedCorpusName) -> Run:
    """Store the bundled pieces or a published corpus.

    The server downloads `cello-suites` and `bcfb`; the others need no network.
    """
    return _queue_import(import_published_corpus(database, name))


def _resolve_corpus_name(database: Db, name: Text) -> str:
    return queries.list_corpus_pieces(database, name)[0].corpus


CorpusDependency = Annotated[str, Depends(_resolve_corpus_name)]


@router.patch("/corpora/{name}")
def rename_corpus_route(
    database: Db, corpus: CorpusDependency, changes: CorpusChanges
) -> CorpusSummary:
    """Give a corpus another name."""
    name = library.rename_corpus(database, corpus, changes.name)
    return next(summary for summary in list_corpora_route(database) if summary.corpus == name)


@router.delete("/corpora/{name}")
def remove_corpus_route(
    database: Db, corpus: CorpusDependency, dry_run: DryRunQuery = False
) -> RemovalCounts:
    """Remove a corpus with its pieces and their voices. Fitted models stay whole."""
    return library.remove_corpus(database, corpus, dry_run=dry_run)


@router.get("/pieces")
def list_pieces(
    database: Db,
    paging: Paging,
    corpus: Text | None = None,
    search: Annotated[Text, Query(description="Words of a name, title, work or composer.")] = "",
) -> Page[PieceSummary]:
    """Pieces: solos first, then by corpus and name."""
    return queries.list_piece_summaries(database, paging, corpus=corpus, search=search)


async def _read_request_body(request: Request) -> bytes:
    return await request.body()


FileBody = Annotated[bytes, Depends(_read_request_body)]
FileNameQuery = Annotated[
    Text, Query(min_length=1, description="The file's name, with its suffix.")
]


@router.post("/pieces", status_code=202, openapi_extra={"requestBody": FILE_BODY_SCHEMA})
def upload_piece(
    database: Db,
    content: FileBody,
    name: FileNameQuery,
    corpus: Text = DEFAULT_CORPUS,
    upbeat: Annotated[Text | None, Query(description="Of a MIDI file, as for `import`.")] = None,
) -> Run:
    """Store a score.

    The body is the file itself. The name only labels it: no path on the server is read. With no
    corpus, a duet of a piece that has voices is stored as a voice of it, as `POST /revisions` does.
    So is an edited part alone, and a RomanText file is attached to the piece that it fits.
    """
    if not content:
        raise UserError(f"{name} is empty")
    if corpus == DEFAULT_CORPUS and (job := build_upload_job(database, ScoreFile(name, content))):
        return queue_jobs(database, f"revise {name}", [job])
    batch = DuetImportBatch(database, corpus, upbeat=upbeat)
    batch.add_contents([ScoreFile(name, content)])
    if batch.duets:
        return queue_jobs(database, f"revise {name}", batch.build_edit_import_jobs())
    return _queue_import(batch)


@router.get("/pieces/{piece_id}")
def get_piece_detail(piece: PieceDependency) -> PieceSummary:
    """One piece."""
    return piece


@router.get("/pieces/{piece_id}/versions")
def list_piece_versions(database: Db, piece: PieceDependency) -> list[VersionSummary]:
    """Its versions. The `id` of an earlier one can be read as a piece's."""
    return queries.list_version_summaries(database, piece.id)


@router.get("/pieces/{piece_id}/label-states")
def list_label_states(database: Db, piece: PieceDependency) -> list[labels.LabelHistoryEntry]:
    """Each state that its analysts' labels have had."""
    return labels.list_label_history(database, piece.id)


@router.post("/pieces/{piece_id}/label-states/{state}/restore")
def restore_label_state(database: Db, piece: PieceDependency, state: PathId) -> dict[str, Any]:
    """Make a state its analyst's current labels."""
    stored_piece = queries.get_piece(database, piece.id)
    return INTERACTIVE_POOL.run(labels.restore_labels, database, stored_piece, state)._asdict()


@router.patch("/pieces/{piece_id}")
def edit_piece_route(database: Db, piece: PieceDependency, changes: PieceChanges) -> PieceSummary:
    """Change a piece's name, title, composer or licence."""
    library.edit_piece(database, piece.id, changes.model_dump())
    return queries.get_piece_summary(database, piece.id)


@router.delete("/pieces/{piece_id}")
def remove_piece(
    database: Db, piece: PieceDependency, dry_run: DryRunQuery = False
) -> RemovalCounts:
    """Remove a piece with its versions, voices, labels and moves."""
    return library.remove_pieces(database, [piece.id], dry_run=dry_run)


def _queue_import(batch: ImportBatch) -> Run:
    if batch.problems:
        raise UserError(batch.problems[0])
    return queue_jobs(batch.database, f"import {batch.corpus}", batch.jobs + batch.label_jobs)
