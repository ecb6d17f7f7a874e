"""The `reveal` operation: exporting the implied voices of score files and stored pieces."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from analysis.errors import UserError
from analysis.generation.options import DEFAULT_CHOICES, Options, VoiceSpec
from app.files import OutputDirectory
from app.services.export import VoiceEntry, load_voice_entries
from app.services.export_request import ExportRequest
from app.services.implied_voices import apply_move_specs
from app.services.reveal_request import SECOND_VOICE_VIEWS, View
from app.services.revealed_scores import RevealSubject, ViewRenderer, validate_stream_names
from app.services.runs import collect_problems
from app.services.score_files import ScoreFiles
from app.services.voices import VoiceRequest, collect_voice_ids, plan_voices, resolve_inputs
from store.database import Database
from store.queries.pieces import Piece, get_piece
from store.queue.runs import JobOutcome, JobSpec
from worker.job import collect_results
from worker.runtime.processes import map_in_processes
from worker.tasks.extraction import ExtractResult

# takes a run description and its jobs
type RunJobs = Callable[[str, list[JobSpec]], list[JobOutcome]]


@dataclass(frozen=True)
class RevealRequest:
    """The views and formats to export. Only texture views include the second voice."""

    views: tuple[View, ...]
    export: ExportRequest
    only: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        validate_stream_names([*self.only, *self.export.playback.mute])


@dataclass(frozen=True)
class SoloSelection:
    """The solos to reveal, and the options for each one's second voice."""

    inputs: Sequence[str] = ()  # files, directories and stored pieces
    corpus: str | None = None
    part: str | None = None
    voice_id: int | None = None  # replaces `inputs`, `corpus` and `part`
    moves: Sequence[str] = ()
    choices: Options = DEFAULT_CHOICES


def prepare_reveal_subjects(
    database: Database, selection: SoloSelection, request: RevealRequest, run_jobs: RunJobs
) -> tuple[list[tuple[Piece, RevealSubject]], list[str]]:
    """Import files, save moves and generate second voices; return subjects and error messages."""
    entries = load_voice_entries(database, [selection.voice_id] if selection.voice_id else [])
    pieces, problems = [entry.piece for entry in entries], list[str]()
    if not entries:
        pieces, problems = _load_or_import_pieces(database, selection, run_jobs)
    if selection.moves and pieces:
        if len(pieces) > 1:
            raise UserError("moves belong to one piece")
        apply_move_specs(database, pieces[0].id, selection.moves)
    if pieces and not entries and SECOND_VOICE_VIEWS.intersection(request.views):
        spec = VoiceSpec(options=selection.choices, part=selection.part)
        voice_request = VoiceRequest(piece_ids=[piece.id for piece in pieces], voice=spec)
        plan = plan_voices(database, voice_request)
        outcomes = run_jobs(plan.description, plan.jobs)
        entries = load_voice_entries(database, collect_voice_ids(outcomes))
        problems = problems + collect_problems(outcomes)
    subjects = {piece: RevealSubject(piece.id, selection.part) for piece in pieces}
    subjects.update(build_reveal_subjects(entries))
    return list(subjects.items()), problems


def build_reveal_subjects(entries: Sequence[VoiceEntry]) -> list[tuple[Piece, RevealSubject]]:
    return [(e.piece, RevealSubject(e.piece.id, str(e.voice.part), e.voice.id)) for e in entries]


def _load_or_import_pieces(
    database: Database, selection: SoloSelection, run_jobs: RunJobs
) -> tuple[list[Piece], list[str]]:
    sources, problems = resolve_inputs(database, selection.inputs, selection.corpus)
    import_jobs = [source for source in sources if isinstance(source, JobSpec)]
    outcomes = run_jobs("read scores to reveal", import_jobs) if import_jobs else []
    with database.read() as connection:
        imported = [
            get_piece(connection, piece_id)
            for result in collect_results(outcomes, ExtractResult)
            for piece_id in result.piece_ids
        ]
    stored = [source for source in sources if isinstance(source, Piece)]
    return list(dict.fromkeys(stored + imported)), problems + collect_problems(outcomes)


def write_revealed_views(
    database: Database,
    subjects: Sequence[tuple[Piece, RevealSubject]],
    request: RevealRequest,
    output_directory: OutputDirectory,
    on_problem: Callable[[str], None],
) -> Iterator[tuple[Piece, list[Path]]]:
    """Write and yield each piece's files. Report a failure to `on_problem` and continue."""
    render_subject = partial(_render_views, request=request)
    export = request.export
    is_slow = export.is_engraved or (bool(export.rendered_formats) and len(subjects) > 1)
    tasks = [subject for _, subject in subjects]
    rendered = map_in_processes(database, render_subject, tasks, slow=is_slow)
    for (piece, subject), result in zip(subjects, rendered, strict=True):
        if isinstance(result, UserError):
            on_problem(f"{piece.name}: {result}")
        else:
            source = piece.document, piece.parts > 1 and subject.part, request.only
            paths = [
                path
                for files, voice_key in result
                for path in files.write(
                    output_directory, piece.stem, request.export, (source, voice_key)
                )
            ]
            yield piece, paths


def _render_views(
    database: Database, subject: RevealSubject, *, request: RevealRequest
) -> list[tuple[ScoreFiles, object]]:
    """Return each view's files, with a key that identifies its second voice.

    The key excludes moves, so that a corrected separation overwrites the previous files.
    """
    solo_renderer = ViewRenderer(database, replace(subject, voice_id=None))
    rendered: list[tuple[ScoreFiles, object]] = [
        (solo_renderer.render_files(view, request.export, request.only), None)
        for view in request.views
        if view not in SECOND_VOICE_VIEWS
    ]
    views = [view for view in request.views if view in SECOND_VOICE_VIEWS]
    if views and subject.voice_id is not None:
        voice, _, params = load_voice_entries(database, [subject.voice_id])[0]
        voice_key = params, voice.options, voice.seed, voice.parent_id and voice.identity
        duet_renderer = ViewRenderer(database, subject)
        rendered += [
            (duet_renderer.render_files(view, request.export, request.only), voice_key)
            for view in views
        ]
    return rendered
