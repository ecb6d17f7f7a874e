"""Running, loading, comparing and exporting stored analyses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from analysis.components import Json
from analysis.errors import UserError
from analysis.evaluation import analysis_agreement
from analysis.evaluation.analysis_agreement import AnalysisAgreement, compute_analysis_agreement
from analysis.harmony.annotations.romantext_writer import write_romantext
from analysis.harmony.tables import Analysis
from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.numerals import add_numerals
from analysis.rendering.options import DEFAULT_LAYOUT
from analysis.rendering.phrases import mark_phrases
from analysis.score.table import Score
from app.files import OutputDirectory
from app.services.export_request import ExportRequest
from app.services.score_files import ScoreFiles, render_score_files
from store.database import Database
from store.queries import analyses
from store.queries.analyses import StoredAnalysis
from store.queries.parameters import Version, find_version
from store.queries.pieces import Piece
from store.queue.runs import JobSpec
from worker.runtime.processes import map_in_processes
from worker.scores import load_document
from worker.tasks.readings import ReadingPayload

CORRECTION_NOTE = (
    "Made by Hidden Voices. Correct it, add your name above, and use `analysis attach`."
)


class AnalysedPiece(NamedTuple):
    root: Element
    score: Score
    stored: StoredAnalysis
    analysis: Analysis


def build_reading_jobs(
    database: Database, pieces: Sequence[Piece], params: str
) -> tuple[Version, list[JobSpec]]:
    """Return the version `params` and the jobs that store its analysis of each piece."""
    with database.read() as connection:
        version = find_version(connection, params)
    return version, [ReadingPayload(p.id, version.label).to_job_spec(p.name) for p in pieces]


def load_analysed_piece(database: Database, piece: Piece, analyst: str | None) -> AnalysedPiece:
    """Load `piece` with the analysis by `analyst`, or the estimated analysis if that is None."""
    with database.read() as connection:
        stored = analyses.find_analysis(connection, piece.id, analyst)
        root = load_document(connection, piece)
        analysis = analyses.load_analysis(connection, stored)
    return AnalysedPiece(root, read_score(root), stored, analysis)


def list_analysts(database: Database, piece_id: int) -> list[str]:
    """Return the names of the analysts with labels for the piece."""
    with database.read() as connection:
        return list(filter(None, analyses.load_current_analyses(connection, piece_id)))


def compute_analyst_agreements(
    database: Database, pieces: Sequence[Piece], analyst: str | None, reference: str | None
) -> dict[str, dict[Piece, AnalysisAgreement]]:
    """Return the agreement of `analyst`'s analysis with each other analyst's, by piece.

    If `analyst` is None, use the estimated analysis. `reference` limits the comparison to one
    analyst.
    """
    by_analyst: dict[str, dict[Piece, AnalysisAgreement]] = {}
    for piece in pieces:
        with database.read() as connection:
            current = analyses.load_current_analyses(connection, piece.id)
            references = {
                name: analyses.load_analysis(connection, stored)
                for name, stored in current.items()
                if name and name != analyst and reference in (None, name) and not stored.problem
            }
        if references and (analyst or "") in current:
            _, score, _, analysis = load_analysed_piece(database, piece, analyst)
            for name, reference_analysis in references.items():
                agreement = compute_analysis_agreement(score, analysis, reference_analysis)
                by_analyst.setdefault(name, {})[piece] = agreement
    if not by_analyst:
        raise UserError("none of these pieces has two such analyses; see `analysis list`")
    return by_analyst


def build_agreement_rows(
    by_analyst: dict[str, dict[Piece, AnalysisAgreement]], *, by_piece: bool
) -> list[Json]:
    """Return rows of agreement percentages, pooled over the pieces unless `by_piece`."""

    def build_row(pieces: dict[Piece, AnalysisAgreement]) -> Json:
        percent = analysis_agreement.sum_agreements(pieces.values()).to_percentages()
        metric_names = analysis_agreement.METRIC_NAMES
        return {name: round(percent[name], 1) if name in percent else None for name in metric_names}

    if by_piece:
        return [
            {"piece": piece.name, "against": name} | build_row({piece: counts})
            for name, pieces in by_analyst.items()
            for piece, counts in pieces.items()
        ]
    all_pieces = {
        piece: counts for pieces in by_analyst.values() for piece, counts in pieces.items()
    }
    if len(by_analyst) > 1 and len(all_pieces) == sum(map(len, by_analyst.values())):
        by_analyst = by_analyst | {"(all)": all_pieces}  # each piece has exactly one analyst
    return [
        {"against": name, "pieces": len(group)} | build_row(group)
        for name, group in by_analyst.items()
    ]


def export_romantext(database: Database, piece: Piece, analyst: str | None) -> bytes:
    _, score, stored, analysis = load_analysed_piece(database, piece, analyst)
    headers = {"Composer": score.composer, "Title": piece.title}
    headers |= (
        {"Analyst": stored.analyst} if stored.source else {"Analyst": "", "Note": CORRECTION_NOTE}
    )
    return write_romantext(analysis, score.bars, headers).encode()


def render_analysis_files(
    database: Database, piece: Piece, analyst: str | None, request: ExportRequest | None
) -> ScoreFiles:
    """Render the score with Roman numerals or, if `request` is None, the analysis as RomanText."""
    if request is None:
        return ScoreFiles({".rntxt": export_romantext(database, piece, analyst)}, [])
    root, score, _, analysis = load_analysed_piece(database, piece, analyst)
    add_numerals(root, score.bars, analysis)
    mark_phrases(root, score.bars, analysis.phrases)
    if request.layout.parts == DEFAULT_LAYOUT.parts:  # the default assumes a second voice
        request = replace(request, layout=replace(request.layout, parts="score"))
    return render_score_files(root, piece.stem, request)


def write_analyses(
    database: Database,
    pieces: Sequence[Piece],
    analyst: str | None,
    request: ExportRequest | None,
    output_directory: OutputDirectory,
    on_problem: Callable[[str], None],
) -> Iterator[tuple[Piece, list[Path]]]:
    """Write and yield each piece's files. Report a failure to `on_problem` and continue."""
    render_piece = partial(render_analysis_files, analyst=analyst, request=request)
    rendered = map_in_processes(
        database, render_piece, pieces, slow=bool(request and request.rendered_formats)
    )
    for piece, files in zip(pieces, rendered, strict=True):
        if isinstance(files, UserError):
            on_problem(f"{piece.name}: {files}")
        else:
            stem = f"{piece.stem}.analysis" if request else piece.stem
            source = "analysis", piece.document, analyst
            yield piece, files.write(output_directory, stem, request or ExportRequest(), source)
