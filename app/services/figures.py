"""Requesting figured bass and writing it into scores."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.figured_bass.engine import get_figures_model
from analysis.figured_bass.musicxml import read_figures, remove_figures, write_figures
from analysis.figured_bass.texture import build_texture
from analysis.io.musicxml.reader import read_score
from app.files import OutputDirectory
from app.services.export_request import ExportRequest
from app.services.score_files import ScoreFiles, render_score_files
from store.database import Database
from store.queries.figures import get_figuring_owner, load_figuring
from store.queries.parameters import Version, find_version, get_version, load_parameters
from store.queries.pieces import Piece, get_piece
from store.queries.removal import filter_existing_ids
from store.queue.runs import JobOutcome
from store.tables import figures as tables
from worker.job import collect_results
from worker.runtime.processes import map_in_processes
from worker.scores import load_document
from worker.tasks.figures import FigurePiecesResult


class FiguringRequest(NamedTuple):
    figuring_id: int
    replace: bool  # whether to remove the score's existing figures


class FiguringSummary(NamedTuple):
    """The numbers of figures added, kept and replaced in one piece."""

    piece: str
    params: str
    added: int
    kept: int
    replaced: int
    file: str | None = None


def find_figures_version(database: Database, reference: str) -> Version:
    """Return the version `reference`; raise UserError unless it has a figured-bass model."""
    with database.read() as connection:
        version = find_version(connection, reference)
        get_figures_model(load_parameters(connection, version))
    return version


def collect_figurings(outcomes: Sequence[JobOutcome]) -> list[FiguringRequest]:
    """Return the figurings that a run created or reused, without duplicates."""
    requests = (
        FiguringRequest(*fields)
        for result in collect_results(outcomes, FigurePiecesResult)
        for fields in result.figurings
    )
    return list(dict.fromkeys(requests))


def filter_stored_figurings(
    database: Database, requests: Sequence[FiguringRequest]
) -> list[FiguringRequest]:
    """Return `requests` without those whose pieces have been removed."""
    with database.read() as connection:
        ids = [item.figuring_id for item in requests]
        stored_ids = set(filter_existing_ids(connection, tables.figurings, ids))
    return [item for item in requests if item.figuring_id in stored_ids]


def summarize_stored_figurings(
    database: Database, requests: Sequence[FiguringRequest]
) -> Iterator[tuple[str, str, int]]:
    """Yield the piece name, version label and predicted figure count of each figuring."""
    with database.read() as connection:
        for figuring_id, _ in requests:
            piece, version = _load_owner(connection, figuring_id)
            yield piece.name, version.label, len(load_figuring(connection, figuring_id))


def render_figured_files(
    database: Database, item: FiguringRequest, *, request: ExportRequest
) -> tuple[FiguringSummary, ScoreFiles]:
    """Add the figures of `item` to its score; return the counts and the rendered files."""
    with database.read() as connection:
        piece, version = _load_owner(connection, item.figuring_id)
        root = load_document(connection, piece)
        figuring = load_figuring(connection, item.figuring_id)
    score = read_score(root)
    existing_count = len(read_figures(root, score.bars))
    if item.replace:
        remove_figures(root)
    added_count = write_figures(root, build_texture(score), figuring)
    kept_count, replaced_count = (0, existing_count) if item.replace else (existing_count, 0)
    summary = FiguringSummary(piece.name, version.label, added_count, kept_count, replaced_count)
    return summary, render_score_files(root, piece.stem, request)


def write_figured_scores(
    database: Database,
    items: Sequence[FiguringRequest],
    request: ExportRequest,
    output_directory: OutputDirectory,
    on_problem: Callable[[str], None],
) -> Iterator[list[FiguringSummary]]:
    """Write and yield each piece's files. Report a failure to `on_problem` and continue."""
    render_piece = partial(render_figured_files, request=request)
    rendered = map_in_processes(database, render_piece, items, slow=bool(request.rendered_formats))
    for item, result in zip(items, rendered, strict=True):
        with database.read() as connection:
            piece, version = _load_owner(connection, item.figuring_id)
        if isinstance(result, UserError):
            on_problem(f"{piece.stem}: {result}")
        else:
            summary, files = result
            source = piece.document, version.digest, item.replace
            paths = files.write(output_directory, piece.stem, request, source)
            yield [summary._replace(file=str(path)) for path in paths]


def _load_owner(connection: Connection, figuring_id: int) -> tuple[Piece, Version]:
    piece_id, version_id = get_figuring_owner(connection, figuring_id)
    return get_piece(connection, piece_id), get_version(connection, version_id)
