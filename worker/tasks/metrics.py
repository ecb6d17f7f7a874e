"""Storing a voice with its metrics, and the `measure` job that redoes stale metrics."""

from collections.abc import Callable

from sqlalchemy import Connection

from analysis import algorithm_versions
from analysis.arrays import BoolArray
from analysis.components import Json
from analysis.errors import UserError
from analysis.evaluation import voice_metrics
from analysis.generation.engine import Voice
from analysis.harmony.tables import Analysis
from analysis.ml.ratios import Ratio
from analysis.score.note_comparison import select_main_notes
from analysis.score.table import Notes, Score
from store.queries import voices
from store.queries.analyses import load_completed_analysis
from store.queries.voice_rows import build_voice_content_rows
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_score


class RecomputeMetricsPayload(Payload):
    kind = "measure"
    piece_id: int


def recompute_metrics(job: Job[RecomputeMetricsPayload]) -> SaveCallback[Result]:
    """Recompute the metrics of a piece's voices that another algorithm version stored."""
    scores: dict[str, Score] = {}
    metrics, version = {}, algorithm_versions.COMBINED_METRICS
    with job.database.read() as connection:
        for voice in voices.find_stale_voices(connection, job.payload.piece_id, version):
            piece = voices.get_voice_piece(connection, voice)
            stored = voices.get_voice_analysis(connection, voice)
            try:
                if piece.document not in scores:
                    scores[piece.document] = load_score(connection, piece)
            except UserError:  # only an earlier release could parse it: keep its metrics
                metrics[voice.line_id] = voices.load_metrics(connection, voice)
                continue
            analysis = None if stored.problem else load_completed_analysis(connection, stored)
            solo = scores[piece.document].select_part(voice.part - 1)
            notes = voices.load_voice_notes(connection, voice)
            metrics[voice.line_id] = _compute_metrics(solo, notes, analysis)

    def save_metrics(connection: Connection) -> Result:
        for content_id, values in sorted(metrics.items()):
            voices.save_intrinsic_metrics(connection, content_id, values, version)
        return Result()

    return save_metrics


def prepare_voice_content(
    record: Json, solo: Score, analysis: Analysis | None, voice: Voice, by_hand: BoolArray
) -> Callable[[Connection], int]:
    """Return a callback that saves a voice's notes and metrics and returns the content id."""
    rows = build_voice_content_rows(solo, voice, by_hand)
    metrics = _compute_metrics(solo, voice.notes, analysis)
    version = algorithm_versions.COMBINED_METRICS

    def save_content(connection: Connection) -> int:
        content_id = voices.save_voice_content(connection, record | {"marks": voice.marks}, rows)
        voices.save_intrinsic_metrics(connection, content_id, metrics, version)
        return content_id

    return save_content


def _compute_metrics(solo: Score, notes: Notes, analysis: Analysis | None) -> dict[str, Ratio]:
    cadences = analysis.cadences if analysis else None
    return voice_metrics.compute_voice_metrics(solo, select_main_notes(notes), cadences)
