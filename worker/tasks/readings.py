"""The job of `analysis run`.

A reading is the analysis that a parameter version estimates. It is stored under the version's
label, such as "mine@1". An analyst's name cannot contain "@", and a reading has no label file.
"""

from sqlalchemy import Connection

from analysis.algorithm_versions import COMBINED_ANALYSIS
from analysis.components import Json
from analysis.errors import UserError
from analysis.harmony.estimation import estimate_harmony
from analysis.io.musicxml.reader import build_no_notes_error
from analysis.models.network.prediction import Predictor
from analysis.parameters.builtins import load_default_predictor
from analysis.score.table import Score
from store.queries import analyses, parameters
from store.queries.analysis_rows import AnalysisRows, build_analysis_rows
from store.queries.pieces import get_piece
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_score


class ReadingPayload(Payload):
    kind = "reading"
    piece_id: int
    params: str  # the version's label


class ReadingResult(Result):
    job_kind = ReadingPayload.kind
    piece_id: int


def store_reading(job: Job[ReadingPayload]) -> SaveCallback[ReadingResult]:
    """Estimate and store a version's reading of a piece, unless it is stored already."""
    piece_id, label = job.payload.piece_id, job.payload.params
    with job.database.read() as connection:
        score = load_score(connection, get_piece(connection, piece_id))
        model = load_analysis_model(connection, parameters.find_version(connection, label))
    rows = _estimate_rows(score, model)

    def save_reading(connection: Connection) -> ReadingResult:
        existing = analyses.lock_analyses(connection, piece_id).get(label)
        if not existing or existing.problem or existing.revision != COMBINED_ANALYSIS:
            record = {"piece_id": piece_id, "analyst": label, "revision": COMBINED_ANALYSIS}
            overwrite_id = existing.id if existing else None
            analyses.save_analysis(connection, rows, record, overwrite_id=overwrite_id)
        return ReadingResult(piece_id)

    return save_reading


def prepare_stale_readings(connection: Connection, piece_id: int) -> SaveCallback[Result]:
    """Return a callback that saves the piece's readings of another algorithm version afresh."""
    updates: list[tuple[int, AnalysisRows | None, str | None]] = []
    for stored in analyses.load_current_analyses(connection, piece_id).values():
        if stored.analyst and not stored.source and stored.revision != COMBINED_ANALYSIS:
            try:
                score = load_score(connection, get_piece(connection, piece_id))
                version = parameters.find_version(connection, stored.analyst)
                rows = _estimate_rows(score, load_analysis_model(connection, version))
                updates.append((stored.id, rows, None))
            except UserError as error:
                updates.append((stored.id, None, str(error)))

    def save_readings(connection: Connection) -> Result:
        for analysis_id, rows, problem in updates:
            analyses.lock_analyses(connection, piece_id)
            record = {"revision": COMBINED_ANALYSIS, "problem": problem}
            analyses.save_analysis(connection, rows, record, overwrite_id=analysis_id)
        return Result()

    return save_readings


def load_analysis_model(connection: Connection, version: parameters.Version) -> Json:
    """Return the data of the "analysis" component of `version`, or else the default model's."""
    if digest := version.components.get("analysis"):
        return parameters.load_component(connection, digest).data
    return load_default_predictor().data


def _estimate_rows(score: Score, model: Json) -> AnalysisRows:
    if not len(score.notes.drop_grace_notes()):
        raise build_no_notes_error()
    return build_analysis_rows(score.bars, estimate_harmony(score, Predictor(model)))
