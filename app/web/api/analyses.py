"""API routes for estimated analyses and analysts' labels."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response

from app.services import analyses, labels, queries
from app.services.analysis_view import AnalysisView, build_analysis_view
from app.web import files
from app.web.api.pieces import FILE_BODY_SCHEMA, FileBody
from app.web.api.runs import Run, queue_jobs
from app.web.caching import PieceCache
from app.web.dependencies import Db, PathId, RequestBody, Text
from app.web.export_query import ExportQuery
from app.web.pools import DOWNLOAD_POOL, INTERACTIVE_POOL
from store.queries.pieces import Piece

router = APIRouter(tags=["Analyses"])

AnalystQuery = Annotated[
    Text | None, Query(description="An analyst; else the product's own analysis.")
]


class RunAnalysisBody(RequestBody):
    params: Text
    corpus: Text


def _load_stored_piece(database: Db, piece_id: PathId) -> Piece:
    return queries.get_piece(database, piece_id)


StoredPieceDependency = Annotated[Piece, Depends(_load_stored_piece)]


@router.get("/pieces/{piece_id}/analyses")
def list_analyses(database: Db, piece: StoredPieceDependency) -> list[dict[str, Any]]:
    """A piece's analyses. The product's own is first, and has no analyst."""
    summaries = queries.list_analysis_summaries(database, [piece.id])
    return [summary._asdict() for summary in summaries]


@router.post("/pieces/{piece_id}/analyses", openapi_extra={"requestBody": FILE_BODY_SCHEMA})
def attach_analysis(
    database: Db,
    piece: StoredPieceDependency,
    content: FileBody,
    analyst: Annotated[Text | None, Query(description="If not as the file says.")] = None,
) -> dict[str, Any]:
    """Attach RomanText or a DCML harmonies table. It supersedes that analyst's last.

    The body is the file itself.
    """
    attached = INTERACTIVE_POOL.run(labels.attach_analyst_labels, database, piece, content, analyst)
    return attached._asdict()


@router.delete("/pieces/{piece_id}/analyses/{analyst}", status_code=204)
def remove_analysis(database: Db, piece: StoredPieceDependency, analyst: Text) -> None:
    """Remove an analyst's labels. Voices that follow them stay as they are."""
    labels.remove_labels(database, [piece], analyst)


@router.get("/pieces/{piece_id}/analysis")
def get_analysis(
    database: Db,
    piece: StoredPieceDependency,
    analyst: AnalystQuery = None,
    against: Annotated[
        Text | None, Query(description="Another analyst or, if empty, the product's analysis.")
    ] = None,
) -> AnalysisView:
    """Keys, chords, cadences and phrases, and where another analysis differs."""
    cache = PieceCache(database, piece.id)
    return cache.run(build_analysis_view, piece, analyst, against)


@router.get(
    "/pieces/{piece_id}/analysis/file",
    **files.declare_file_responses(".rntxt", ".musicxml", ".pdf"),
)
def download_analysis(
    database: Db,
    piece: StoredPieceDependency,
    export: ExportQuery,
    analyst: AnalystQuery = None,
    file_format: Annotated[Literal["rntxt", "musicxml", "pdf"], Query(alias="format")] = "rntxt",
) -> Response:
    """The analysis as RomanText, or under the score."""
    request = None if file_format == "rntxt" else export(file_format)
    cache = PieceCache(database, piece.id, DOWNLOAD_POOL)
    score_files = cache.run(analyses.render_analysis_files, piece, analyst, request)
    return files.build_download_response(piece.stem, score_files)


@router.post("/analyses", status_code=202)
def run_analysis(database: Db, body: RunAnalysisBody) -> Run:
    """Queue a version's analysis of a corpus. It is stored as the analyst NAME@N."""
    pieces = queries.list_corpus_pieces(database, body.corpus)
    version, jobs = analyses.build_reading_jobs(database, pieces, body.params)
    return queue_jobs(database, f"analyse {body.corpus} with {version.label}", jobs)


@router.get("/agreement")
def get_agreement(
    database: Db,
    corpus: Text,
    analyst: AnalystQuery = None,
    against: Annotated[Text | None, Query(description="Only with this analyst.")] = None,
    by_piece: bool = False,
) -> list[dict[str, Any]]:
    """How far an analysis of a corpus agrees with each analyst's, in percent."""
    pieces = queries.list_corpus_pieces(database, corpus)
    by_analyst = DOWNLOAD_POOL.run(
        analyses.compute_analyst_agreements, database, pieces, analyst, against
    )
    return analyses.build_agreement_rows(by_analyst, by_piece=by_piece)
