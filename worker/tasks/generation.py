"""The `generate` job, for each piece, version and seed, and the job that figures its voices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from sqlalchemy import Connection

from analysis.algorithm_versions import COMBINED_ANALYSIS
from analysis.components import Json, compute_digest
from analysis.figured_bass import continuo
from analysis.figured_bass.figure_table import build_continuo_table
from analysis.generation.engine import EngineInput
from analysis.generation.options import Options, VoiceSpec
from analysis.generation.pins import parse_pins
from analysis.implied_voices.table import StreamOverrides
from analysis.io.musicxml.events import Element
from analysis.io.musicxml.mark_reader import read_marks
from analysis.io.musicxml.reader import read_score
from analysis.parameters.builtins import load_default_predictor
from analysis.parameters.engines import get_voice_engine
from analysis.rendering.instrumentation import choose_substitute_instrument, infer_part_instrument
from analysis.score.note_comparison import has_matching_note, has_same_notes, select_main_notes
from analysis.score.parts import choose_part
from analysis.score.table import Score
from store.queries import analyses, voices
from store.queries.figures import save_voice_figures
from store.queries.implied_voices import load_implied_voices, load_moves
from store.queries.parameters import Version, get_version, load_parameters
from store.queries.pieces import Piece, get_piece, lock_piece_version
from store.queue.runs import JobSpec
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_document, load_score
from worker.tasks.analysis import StreamSeparation
from worker.tasks.extraction import ExtractResult
from worker.tasks.fitting import AssembleResult
from worker.tasks.metrics import prepare_voice_content
from worker.tasks.rewrites import Rewrite


class GeneratePayload(Payload):
    kind = "generate"
    request: VoiceSpec
    piece_ids: list[int] | None = None  # None: the pieces that a parent job extracted
    version_id: int | None = None  # None: the version that a parent job assembled


class GenerateResult(Result):
    job_kind = GeneratePayload.kind
    voice_ids: list[int]


class FigureVoicesPayload(Payload):
    kind = "figure_voice"


class _Context(NamedTuple):
    """The stored rows and the score that one voice is generated from."""

    piece: Piece
    version: Version
    root: Element
    score: Score
    part: int
    analysis: analyses.StoredAnalysis
    moves: StreamOverrides
    parent: voices.StoredVoice | None
    rewrite: Rewrite | None
    options: Options


def build_generation_jobs(
    pieces: Sequence[Piece | JobSpec],
    versions: Sequence[Version | JobSpec],
    request: VoiceSpec,
    seeds: Sequence[int | None],
) -> Iterator[JobSpec]:
    """Yield a job for each piece, version and seed. A piece or version may be a pending job."""
    for piece, version, seed in product(pieces, versions, seeds):
        payload = GeneratePayload(
            replace(request, seed=seed),
            None if isinstance(piece, JobSpec) else [piece.id],
            None if isinstance(version, JobSpec) else version.id,
        )
        label = piece.label if isinstance(piece, JobSpec) else piece.name
        details = [version.label] * (len(versions) > 1) + [f"seed {seed}"] * (len(seeds) > 1)
        parents = [item for item in (piece, version) if isinstance(item, JobSpec)]
        yield payload.to_job_spec(f"{label} ({', '.join(details)})" if details else label, *parents)


def build_voice_figures_job(generation: JobSpec) -> JobSpec:
    """Build a job that runs after `generation` and stores the figured bass of its voices."""
    return FigureVoicesPayload().to_job_spec(f"figures of {generation.label}", generation)


def generate_voices(job: Job[GeneratePayload]) -> SaveCallback[GenerateResult]:
    """Generate a second voice for each given piece, or reuse the one already stored."""
    piece_ids = job.payload.piece_ids or job.get_parent_result(ExtractResult).piece_ids
    callbacks = [_generate_voice(job, piece_id) for piece_id in piece_ids]
    return lambda connection: GenerateResult([save(connection) for save in callbacks])


def figure_voices(job: Job[FigureVoicesPayload]) -> SaveCallback[Result]:
    """Store the figured bass of the voices that the parent generation job produced."""
    tables = {}
    for voice_id in job.get_parent_result(GenerateResult).voice_ids:
        with job.database.read() as connection:
            voice = voices.get_voice(connection, voice_id)
            score = load_score(connection, voices.get_voice_piece(connection, voice))
            notes = select_main_notes(voices.load_voice_notes(connection, voice))
            harmonies = voices.load_voice_harmonies(connection, voice)
        tables[voice.line_id] = build_continuo_table(score, notes, harmonies)
    algorithm_version = COMBINED_ANALYSIS + continuo.CONTINUO_ALGORITHM_VERSION

    def save_result(connection: Connection) -> Result:
        for content_id, figures in tables.items():
            save_voice_figures(connection, content_id, figures, algorithm_version)
        return Result()

    return save_result


def _generate_voice(job: Job[GeneratePayload], piece_id: int) -> Callable[[Connection], int]:
    """Return the function that stores the voice, or links an equal one, and returns its id."""
    spec = job.payload.request
    version_id = job.payload.version_id or job.get_parent_result(AssembleResult).version_id
    with job.database.read() as connection:
        if spec.parent_id:  # an import may have moved it to another version since this was queued
            piece_id = voices.get_voice(connection, spec.parent_id).piece_id
        context = _load_context(connection, piece_id, version_id, spec)
        engine, rewrite = get_voice_engine(context.version.engine), context.rewrite
        row: Json = {
            "part": context.part + 1,
            "options": context.options,
            "engine_revision": engine.algorithm_version,
        }
        input_digest = _digest_inputs(context, row)
        analysis_id = context.analysis.id if context.analysis.analyst else None
        stored_piece = get_piece(connection, piece_id)

        def save_voice(connection: Connection, save_content: Callable[[Connection], int]) -> int:
            record_id = lock_piece_version(connection, stored_piece)
            link = voices.VoiceLink(record_id, version_id, spec.parent_id, analysis_id)
            return voices.link_voice(connection, save_content(connection), link)

        identity = compute_digest([input_digest, spec.seed])
        content_id = voices.find_voice_content(connection, identity)
        if content_id and not (rewrite and rewrite.requires_new_notes):
            return lambda connection: save_voice(connection, lambda _: content_id)
        inputs = _load_engine_input(connection, context, spec.seed)

    voice, seed = (
        rewrite.generate_voice(engine, inputs) if rewrite else (engine.generate(inputs), spec.seed)
    )
    row |= {"seed": seed, "identity": compute_digest([input_digest, seed])}
    row |= rewrite.build_edit_columns(context.score.bars) if rewrite else {}
    by_hand = has_matching_note(voice.notes, rewrite.by_hand if rewrite else voice.notes[:0])
    save_content = prepare_voice_content(row, inputs.solo, inputs.analysis, voice, by_hand)
    return lambda connection: save_voice(connection, save_content)


def _load_context(
    connection: Connection, piece_id: int, version_id: int, spec: VoiceSpec
) -> _Context:
    parent = voices.get_voice(connection, spec.parent_id) if spec.parent_id else None
    piece = (
        voices.get_voice_piece(connection, parent) if parent else get_piece(connection, piece_id)
    )
    version, root = get_version(connection, version_id), load_document(connection, piece)
    score = read_score(root)
    part = choose_part(score, spec.part)
    analysis = _choose_analysis(connection, piece_id, spec, parent)
    rewrite = Rewrite.from_request(connection, parent, spec, score.bars) if parent else None
    pins = rewrite.pins if rewrite else parse_pins(spec.pins, score.bars)
    instrument = spec.options.instrument
    if spec.solo:
        written_instrument = infer_part_instrument(root, score, part)
        instrument = choose_substitute_instrument(written_instrument, spec.solo, instrument)
    options = replace(spec.options, instrument=instrument, pins=pins)
    moves = load_moves(connection, piece_id)
    return _Context(piece, version, root, score, part, analysis, moves, parent, rewrite, options)


def _digest_inputs(context: _Context, row: Json) -> str:
    """Hash all that determines the notes, except the seed."""
    analysis, moves = context.analysis, sorted(context.moves.items())
    music = context.piece.document, analysis.analyst, analysis.identity, moves
    rewrite = context.rewrite and context.rewrite.identity
    # The default analysis fills the gaps in an analyst's, so its version always counts.
    return compute_digest([music, COMBINED_ANALYSIS, context.version.digest, row, rewrite])


def _load_engine_input(connection: Connection, context: _Context, seed: int | None) -> EngineInput:
    solo = context.score.select_part(context.part)
    analysis = analyses.load_completed_analysis(connection, context.analysis)
    # Stored streams apply only to the stored notes under the default analysis.
    is_default = not context.analysis.analyst
    if is_default and context.parent and context.parent.document:
        notes = load_score(connection, get_piece(connection, context.piece.id)).notes
        is_default = len(notes) == len(solo.notes) and has_same_notes(notes, solo.notes)
    streams = load_implied_voices(connection, context.piece.id, solo.notes) if is_default else None
    if streams:
        streams = StreamSeparation(solo, analysis, streams).apply_moves(context.moves)
    return EngineInput(
        solo,
        analysis,
        load_parameters(connection, context.version),
        load_default_predictor(),
        context.options,
        seed,
        solo_marks=read_marks(context.root.findall("part")[context.part], solo.bars).marks,
        stored_streams=streams,
    )


def _choose_analysis(
    connection: Connection, piece_id: int, request: VoiceSpec, parent: voices.StoredVoice | None
) -> analyses.StoredAnalysis:
    """Return the requested analysis or, for a rewrite, the latest by the parent's analyst."""
    if parent is None:
        return analyses.find_analysis(connection, piece_id, request.analysis)
    parent_analysis = voices.get_voice_analysis(connection, parent)
    by_analyst = analyses.load_current_analyses(connection, piece_id)
    return by_analyst.get(parent_analysis.analyst, parent_analysis)
