"""The jobs of `fit figures`, with cross-validation, and the `figure` job that predicts."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.evaluation import figure_validation
from analysis.figured_bass import engine
from analysis.figured_bass.figure_table import build_predicted_table
from analysis.models.options import FiguresFit, FiguringMethod
from analysis.score.variants import assign_folds
from store.queries.figures import find_figuring, save_figuring
from store.queries.parameters import Version, get_version, load_parameters
from store.queries.pieces import Piece, get_piece, get_pieces
from store.queue.runs import JobSpec
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_figured_example, load_score
from worker.tasks import fitting
from worker.tasks.extraction import ExtractResult


class SplitFiguresPayload(Payload):
    kind = "figures_split"
    folds: int
    seed: int


class SplitFiguresResult(Result):
    job_kind = SplitFiguresPayload.kind
    figured_ids: list[int]
    fold_of: list[int]


class EvaluateFoldPayload(Payload):
    kind = "figures_fold"
    method: FiguringMethod
    seed: int
    store: bool  # whether to store the predictions
    fold: int


class EvaluateFoldResult(Result):
    job_kind = EvaluateFoldPayload.kind
    method: str
    fold: int
    job_id: int
    tally: list[int]


class FitFiguresPayload(Payload):
    kind = "fit_figures"
    method: FiguringMethod
    seed: int


class FigurePiecesPayload(Payload):
    kind = "figure"
    version_id: int
    replace: bool  # passed through to the file export
    piece_ids: list[int] | None = None  # None: the pieces that its parent job extracted


class FigurePiecesResult(Result):
    job_kind = FigurePiecesPayload.kind
    figurings: list[tuple[int, bool]]  # (figuring id, `replace`)


def build_split_job(training: JobSpec, *, fold_count: int, seed: int) -> JobSpec:
    return SplitFiguresPayload(fold_count, seed).to_job_spec(training.label, training)


def build_fold_jobs(
    split: JobSpec, method: FiguringMethod, *, fold_count: int, seed: int, store_predictions: bool
) -> list[JobSpec]:
    return [
        EvaluateFoldPayload(method, seed, store_predictions, fold).to_job_spec(
            f"{method}, fold {fold}", split
        )
        for fold in range(1, fold_count + 1)
    ]


def plan_figures_fit(training: JobSpec, settings: FiguresFit) -> JobSpec:
    method, fold_count, seed = settings.method, settings.folds, settings.seed
    split = build_split_job(training, fold_count=fold_count, seed=seed)
    evaluations = build_fold_jobs(
        split, method, fold_count=fold_count, seed=seed, store_predictions=True
    )
    return FitFiguresPayload(method, seed).to_job_spec(method, training, split, *evaluations)


def build_figure_jobs(
    pieces: Sequence[Piece | JobSpec], version: Version, *, replace: bool
) -> Iterator[JobSpec]:
    """Yield a job for each of `pieces`, which are stored pieces or pending extraction jobs."""
    for piece in pieces:
        if isinstance(piece, JobSpec):
            yield FigurePiecesPayload(version.id, replace).to_job_spec(piece.label, piece)
        else:
            yield FigurePiecesPayload(version.id, replace, [piece.id]).to_job_spec(piece.name)


def split_folds(job: Job[SplitFiguresPayload]) -> SaveCallback[SplitFiguresResult]:
    """Find the figured pieces of a corpus, and assign them to folds."""
    all_pieces, fold_count = fitting.load_training_pieces(job), job.payload.folds
    with job.database.read() as connection:
        pieces = [
            piece
            for piece in all_pieces
            if not figure_validation.is_excluded_chorale(piece.stem)
            and find_figuring(connection, piece_id=piece.id, source="written")
        ]
        if not pieces:
            raise UserError("no piece has figured bass to learn from; try `corpus add bcfb`")
        piece_folds = [0] * len(pieces)
        if fold_count:
            scores = (load_score(connection, piece) for piece in pieces)
            groups = figure_validation.group_chorales([piece.stem for piece in pieces], scores)
            piece_folds = (assign_folds(groups, fold_count, job.payload.seed) + 1).tolist()
    return lambda _: SplitFiguresResult([piece.id for piece in pieces], piece_folds)


def evaluate_fold(job: Job[EvaluateFoldPayload]) -> SaveCallback[EvaluateFoldResult]:
    """Fit a figuring method without one fold, and evaluate it on that fold."""
    payload, split = job.payload, job.get_parent_result(SplitFiguresResult)
    training, held_out = [], {}
    with job.database.read() as connection:
        pieces = get_pieces(connection, split.figured_ids)
        for piece, fold in zip(pieces, split.fold_of, strict=True):
            if fold == payload.fold:
                held_out[piece.id] = load_figured_example(connection, piece)
            else:
                training.append(load_figured_example(connection, piece))
    model = engine.fit_figures_model(payload.method, training, seed=payload.seed)
    predictions = [engine.predict_figures(example.texture, model) for example in held_out.values()]
    counts = figure_validation.count_correct_slices(list(held_out.values()), predictions)
    with_confidence = engine.has_probabilities(model)
    tables = {
        piece_id: build_predicted_table(example, prediction, with_confidence=with_confidence)
        for (piece_id, example), prediction in zip(held_out.items(), predictions, strict=True)
        if payload.store
    }

    def save_result(connection: Connection) -> EvaluateFoldResult:
        for piece_id, table in tables.items():
            save_figuring(connection, table, source="held-out", piece_id=piece_id, job_id=job.id)
        return EvaluateFoldResult(model["method"], payload.fold, job.id, list(counts))

    return save_result


def fit_figures(job: Job[FitFiguresPayload]) -> SaveCallback[fitting.FitResult]:
    """Fit a figuring method on every figured piece, and report its cross-validation metrics."""
    method, seed = job.payload.method, job.payload.seed
    folds = job.get_parent_results(EvaluateFoldResult)
    with job.database.read() as connection:
        pieces = get_pieces(connection, job.get_parent_result(SplitFiguresResult).figured_ids)
        examples = [load_figured_example(connection, piece) for piece in pieces]
    selected_count = len(job.get_parent_result(fitting.SelectPiecesResult).training_ids)
    report = {
        "method": method,
        "pieces": len(pieces),
        "left_out": selected_count - len(pieces),
        **(figure_validation.summarize_folds([fold.tally for fold in folds]) if folds else {}),
    }
    return fitting.prepare_component(
        job,
        "figures",
        data=engine.fit_figures_model(method, examples, seed=seed),
        report=report,
        fit_settings={"method": method, "folds": len(folds)},
        seed=seed,
        engine_settings={"method": method},
        pieces=pieces,
        fold_job_ids={fold.fold: fold.job_id for fold in folds},
    )


def figure_pieces(job: Job[FigurePiecesPayload]) -> SaveCallback[FigurePiecesResult]:
    """Figure the bass of each given piece, or reuse the figures already stored."""
    piece_ids = job.payload.piece_ids or job.get_parent_result(ExtractResult).piece_ids
    callbacks = [_prepare_figuring(job, piece_id) for piece_id in piece_ids]
    replace = job.payload.replace
    return lambda connection: FigurePiecesResult(
        [(save(connection), replace) for save in callbacks]
    )


def _prepare_figuring(job: Job[FigurePiecesPayload], piece_id: int) -> Callable[[Connection], int]:
    version_id = job.payload.version_id
    identity = {
        "piece_id": piece_id,
        "version_id": version_id,
        "revision": engine.FIGURES_ALGORITHM_VERSION,
    }
    with job.database.read() as connection:
        if figuring_id := find_figuring(connection, **identity):
            return lambda _: figuring_id
        parameters = load_parameters(connection, get_version(connection, version_id))
        model = engine.get_figures_model(parameters)
        example = load_figured_example(connection, get_piece(connection, piece_id))
    engine.require_chords(example.texture)
    figures = engine.predict_figures(example.texture, model)
    table = build_predicted_table(example, figures, with_confidence=engine.has_probabilities(model))
    return lambda connection: save_figuring(connection, table, source="predicted", **identity)
