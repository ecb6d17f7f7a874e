"""The jobs that train the network.

`fit line` has a job for each network and one that combines them; `fit analysis` is one job.
"""

from collections.abc import Sequence

from msgspec.structs import asdict
from sqlalchemy import Connection

from analysis.components import Json
from analysis.errors import UserError
from analysis.models.network.options import AnalysisFit, NetworkFit
from analysis.training import fit
from store.database import Database
from store.queries import analyses
from store.queries.analyses import StoredAnalysis
from store.queries.parameters import get_version
from store.queries.pieces import Piece
from store.queue.runs import JobSpec
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_score
from worker.tasks import fitting
from worker.tasks.readings import load_analysis_model


class TrainNetworkPayload(Payload):
    kind = "line_network"
    settings: NetworkFit
    member: int


class TrainNetworkResult(Result):
    job_kind = TrainNetworkPayload.kind
    weights: Json
    held_out: list[str]
    figures: Json


class CombineNetworksPayload(Payload):
    kind = "fit_line"
    settings: NetworkFit


class FitAnalysisPayload(Payload):
    kind = "fit_analysis"
    settings: AnalysisFit
    base_id: int  # the version whose model is fine-tuned


def plan_network_fit(training: JobSpec, settings: NetworkFit) -> JobSpec:
    networks = [
        TrainNetworkPayload(settings, member).to_job_spec(f"line network {member + 1}", training)
        for member in range(settings.networks)
    ]
    return CombineNetworksPayload(settings).to_job_spec("line model", training, *networks)


def plan_analysis_fit(training: JobSpec, settings: AnalysisFit, base_id: int) -> JobSpec:
    return FitAnalysisPayload(settings, base_id).to_job_spec("analysis model", training)


def train_network(job: Job[TrainNetworkPayload]) -> SaveCallback[TrainNetworkResult]:
    """Train one network of the ensemble on the pieces and their default analyses."""
    pieces = fitting.load_training_pieces(job)
    inputs = [_load_training_input(job.database, piece, None) for piece in pieces]
    network = fit.fit_network(inputs, job.payload.settings, job.payload.member, job.report_progress)
    return lambda _: TrainNetworkResult(**network)


def combine_networks(job: Job[CombineNetworksPayload]) -> SaveCallback[fitting.FitResult]:
    """Combine the trained networks into one ensemble component."""
    members = job.get_parent_results(TrainNetworkResult)
    settings = job.payload.settings
    return fitting.prepare_component(
        job,
        "line",
        data={"networks": [member.weights for member in members]},
        report=fit.build_network_report([asdict(member) for member in members]),
        fit_settings=settings,
        seed=settings.seed,
    )


def fit_analysis(job: Job[FitAnalysisPayload]) -> SaveCallback[fitting.FitResult]:
    """Fine-tune the base version's analysis model on the pieces that have analysts' labels."""
    pieces, settings = fitting.load_training_pieces(job), job.payload.settings
    with job.database.read() as connection:
        labels = find_training_labels(connection, pieces)
        base_data = load_analysis_model(connection, get_version(connection, job.payload.base_id))
    inputs = [_load_training_input(job.database, piece, stored) for piece, stored in labels.items()]
    data, report = fit.fit_analysis(inputs, base_data, settings, job.report_progress)
    return fitting.prepare_component(
        job,
        "analysis",
        data=data,
        report=report | {"unlabelled_pieces": len(pieces) - len(labels)},
        fit_settings=settings,
        seed=settings.seed,
        pieces=list(labels),
    )


def find_training_labels(
    connection: Connection, pieces: Sequence[Piece]
) -> dict[Piece, StoredAnalysis]:
    """Return the labels last attached to each piece that has any; raise if no piece has."""
    labels = {}
    for piece in pieces:
        current = analyses.load_current_analyses(connection, piece.id).values()
        if attached := [stored for stored in current if stored.source and not stored.problem]:
            labels[piece] = max(attached, key=lambda stored: stored.id)
    if not labels:
        raise UserError(
            f"`fit analysis` needs pieces with an analyst's labels, and 0 of {len(pieces):,} "
            "have any: use `analysis attach`"
        )
    return labels


def _load_training_input(
    database: Database, piece: Piece, labels: StoredAnalysis | None
) -> fit.TrainingInput:
    """Load `piece` with `labels`, or with its default analysis if that is None."""
    try:
        with database.read() as connection:
            stored = labels or analyses.find_analysis(connection, piece.id, None)
            analysis = analyses.load_analysis(connection, stored)
            score = load_score(connection, piece)
    except UserError as error:
        raise UserError(f"{piece.name}: {error}") from error
    return fit.TrainingInput(piece.name, fit.get_work_key(piece.name, piece.work), score, analysis)
