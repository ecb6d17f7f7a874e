"""The pieces, voices and versions that a run created, excluding those removed since."""

from typing import Literal

from sqlalchemy import Connection

from analysis.components import Json
from app.services import runs
from app.services.corpus import count_imported_pieces
from app.services.revise import collect_edit_remarks
from app.services.voices import collect_stored_voice_ids
from store.database import Database
from store.queries.library import load_job_results
from store.queries.parameters import get_version
from store.queries.pieces import filter_existing_piece_ids
from store.queries.voices import filter_existing_voice_ids
from worker.job import collect_results
from worker.tasks.editing import ImportEditResult
from worker.tasks.extraction import ExtractResult
from worker.tasks.fitting import AssembleResult

# A collection, and the id or label of an item in it.
type JobOutput = tuple[Literal["pieces", "voices", "parameters"], int | str]


def load_run_results(database: Database, run_id: int) -> Json:
    """Return the run's piece ids, voice ids, fitted versions, problems and remarks so far."""
    outcomes = runs.load_run_outcomes(database, run_id)
    imports: list[ExtractResult | ImportEditResult] = [
        *collect_results(outcomes, ExtractResult),
        *collect_results(outcomes, ImportEditResult),
    ]
    imported_ids = dict.fromkeys(piece_id for result in imports for piece_id in result.piece_ids)
    fits = collect_results(outcomes, AssembleResult)
    voice_ids = collect_stored_voice_ids(database, outcomes)
    with database.read() as connection:
        return {
            "piece_ids": filter_existing_piece_ids(connection, list(imported_ids)),
            "imported": count_imported_pieces(collect_results(outcomes, ExtractResult)),
            "voice_ids": voice_ids,
            "params": [get_version(connection, fit.version_id).label for fit in fits],
            "problems": runs.collect_problems(outcomes),
            "remarks": runs.collect_import_notices(outcomes) + collect_edit_remarks(outcomes),
        }


def find_job_outputs(database: Database, job_ids: list[int]) -> dict[int, JobOutput | None]:
    """Return the first item that each job created, or None if it has none or it was removed."""
    with database.read() as connection:
        results = load_job_results(connection, job_ids)
        return {job_id: _find_output(connection, result) for job_id, result in results.items()}


def _find_output(connection: Connection, result: Json) -> JobOutput | None:
    match result:
        case {"voice_ids": [id_, *_]} if filter_existing_voice_ids(connection, [id_]):
            return "voices", id_
        case {"piece_ids": [id_, *_], "added": _} if filter_existing_piece_ids(connection, [id_]):
            return "pieces", id_
        case {"version_id": id_}:
            return "parameters", get_version(connection, id_).label
    return None
