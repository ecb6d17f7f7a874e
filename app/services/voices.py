"""Planning second-voice generation, shared by the commands and the routes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from analysis.errors import LimitExceededError, UserError
from analysis.generation.options import MAX_SEED, VoiceSpec
from analysis.parameters.builtins import DEFAULT_VOICE
from analysis.parameters.engines import get_voice_engine
from app.services.corpus import ImportBatch
from app.services.revise import DuetImportBatch
from store.database import Database
from store.queries.parameters import Version, find_version, get_version
from store.queries.pieces import Piece, find_piece, get_piece, list_corpus_pieces
from store.queries.voices import StoredVoice, filter_existing_voice_ids, get_voice
from store.queue.runs import JobOutcome, JobSpec
from worker.job import collect_results
from worker.tasks.editing import ImportEditResult
from worker.tasks.generation import GenerateResult, build_generation_jobs

MAX_VOICES_PER_RUN = 50_000
MAX_SEEDS = 10_000


@dataclass(frozen=True, kw_only=True)
class VoiceRequest:
    """A request for one voice per combination of piece, parameter version and seed."""

    inputs: Sequence[str] = ()  # files, directories and stored pieces
    piece_ids: Sequence[int] = ()
    corpus: str | None = None
    params: Sequence[str] = ()  # empty for the default version
    seeds: Sequence[str] = ()  # in the syntax of `parse_seeds`
    upbeat: str | None = None  # applies to MIDI files in `inputs`
    voice: VoiceSpec = field(default_factory=VoiceSpec)


class VoicePlan(NamedTuple):
    description: str
    jobs: list[JobSpec]
    versions: list[Version]
    problems: list[str]  # inputs that could not be found


def plan_voices(
    database: Database,
    request: VoiceRequest,
    *,
    verb: str = "generate",
    max_voices: int = MAX_VOICES_PER_RUN,
    import_jobs: Sequence[JobSpec] = (),
    fit_job: JobSpec | None = None,
    accept_duets: bool = False,
) -> VoicePlan:
    """Validate `request` and return its jobs, without queueing them.

    `import_jobs` will store more pieces, and `fit_job` will create a version that replaces the
    default. A file that is a stored piece plus its second voice gets no third voice: it is rejected
    or, with `accept_duets`, imported as that second voice.
    """
    seeds = parse_seeds(request.seeds)
    versions = find_voice_versions(database, request.params or [DEFAULT_VOICE] * (not fit_job))
    version_sources: list[Version | JobSpec] = [fit_job, *versions] if fit_job else [*versions]
    if not (request.inputs or request.corpus or request.piece_ids or import_jobs):
        raise UserError("give a score file, a stored piece or a corpus")
    with database.read() as connection:
        pieces_by_id = [get_piece(connection, piece_id) for piece_id in request.piece_ids]
    batch = DuetImportBatch(database, upbeat=request.upbeat)
    input_pieces, problems = _resolve_inputs_into_batch(batch, request.inputs, request.corpus)
    if request.upbeat is not None and not (batch.jobs or problems):
        raise UserError("--upbeat is for a MIDI file; give the file, not the stored piece")
    pieces = list(dict.fromkeys([*input_pieces, *pieces_by_id, *import_jobs]))
    if (voice_count := len(pieces) * len(version_sources) * len(seeds)) > max_voices:
        raise LimitExceededError(
            f"that makes {voice_count:,} voices; the most to {verb} at once is {max_voices:,}"
        )
    if request.voice.pins and len(pieces) > 1:
        raise UserError("pins belong to one piece")
    names = [piece.label if isinstance(piece, JobSpec) else piece.name for piece in pieces]
    subject = request.corpus or (names[0] if len(names) == 1 else f"{len(names)} pieces")
    description = f"{verb} {subject} with {', '.join(source.label for source in version_sources)}"
    jobs = list(build_generation_jobs(pieces, version_sources, request.voice, seeds))
    if accept_duets:
        return VoicePlan(description, jobs + batch.build_edit_import_jobs(), versions, problems)
    problems += [
        f"{file.label}: this is {piece.name} with a second voice. `revise` stores that voice, "
        "and `regenerate` then rewrites it; for a third part, `import` the file and give --part"
        for file, piece in batch.duets
    ]
    return VoicePlan(description, jobs, versions, problems)


def resolve_inputs(
    database: Database, inputs: Sequence[str], corpus: str | None
) -> tuple[list[Piece | JobSpec], list[str]]:
    """Return the stored pieces and import jobs for `inputs` and `corpus`, and error messages."""
    if not inputs and not corpus:
        raise UserError("give a score file, a stored piece or --corpus NAME")
    return _resolve_inputs_into_batch(ImportBatch(database), inputs, corpus)


def _resolve_inputs_into_batch(
    batch: ImportBatch, inputs: Sequence[str], corpus: str | None
) -> tuple[list[Piece | JobSpec], list[str]]:
    paths = []
    with batch.database.read() as connection:
        pieces = list_corpus_pieces(connection, corpus) if corpus else []
        for reference in inputs:
            try:
                piece = None if Path(reference).exists() else find_piece(connection, reference)
            except (UserError, OSError, UnicodeError) as error:
                batch.problems.append(f"{reference}: {error}")
                continue
            if piece:
                pieces.append(piece)
            else:
                paths.append(Path(reference))
    batch.add_paths(paths)
    return [*dict.fromkeys(pieces), *batch.jobs], batch.problems


def find_voice_versions(database: Database, references: Sequence[str]) -> list[Version]:
    """Return the distinct versions in `references`; raise UserError for a non-voice engine."""
    with database.read() as connection:
        versions = [find_version(connection, reference) for reference in references]
    for version in versions:
        get_voice_engine(version.engine)
    return list({version.id: version for version in versions}.values())


def parse_seeds(texts: Sequence[str]) -> list[int | None]:
    """Parse seeds such as "7", "1-20" or "1,2,5". Empty `texts` or "none" gives None (no seed)."""
    seeds: list[int | None] = []
    for text in (part.strip() for argument in texts for part in argument.split(",")):
        if text == "none":
            seeds.append(None)
            continue
        match = re.fullmatch(r"([0-9]{1,19})(?:-([0-9]{1,19}))?", text)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= MAX_SEED:
            raise UserError(f"{text!r} is not a seed: give a whole number, or a range such as 1-20")
        first, last = int(match[1]), int(match[2] or match[1])
        if (seed_count := len(seeds) + last - first + 1) > MAX_SEEDS:
            raise LimitExceededError(
                f"{seed_count:,} seeds; at most {MAX_SEEDS:,} seeds can be queued at once"
            )
        seeds += range(first, last + 1)
    return list(dict.fromkeys(seeds)) or [None]


def format_seeds(seeds: Iterable[int | None]) -> str:
    """Format `seeds` in the syntax of `parse_seeds`, such as "none" or "1-3,7"."""
    unique_seeds = set(seeds)
    numbers = sorted(seed for seed in unique_seeds if seed is not None)
    starts = [seed for seed in numbers if seed - 1 not in unique_seeds]
    ends = [seed for seed in numbers if seed + 1 not in unique_seeds]
    ranges = [
        str(start) if start == end else f"{start}-{end}"
        for start, end in zip(starts, ends, strict=True)
    ]
    return ",".join(["none"] * (None in unique_seeds) + ranges)


def plan_rewrite(
    database: Database,
    voice_id: int,
    *,
    bars: str | None,
    pins: Sequence[str] = (),
    unpins: Sequence[str] = (),
    seed: int | None = None,
) -> VoicePlan:
    """Plan regenerating `bars` of a voice or, with only `unpins`, removing those pins."""
    if not bars and (pins or seed is not None or not unpins):
        raise UserError("give the bars to rewrite, such as 5-8")
    with database.read() as connection:
        parent = get_voice(connection, voice_id)
        piece = get_piece(connection, parent.piece_id)
        version = _find_generating_version(connection, parent)
    request = VoiceSpec(
        options=replace(parent.options, pins=()),
        part=str(parent.part),
        pins=tuple(pins),
        unpins=tuple(unpins),
        parent_id=voice_id,
        bars=bars,
    )
    action = f"regenerate bars {bars} of" if bars else "unpin notes of"
    jobs = list(build_generation_jobs([piece], [version], request, [seed]))
    return VoicePlan(f"{action} voice {voice_id}", jobs, [version], [])


def _find_generating_version(connection: Connection, voice: StoredVoice) -> Version:
    """Return the version of `voice` or of its nearest generated ancestor, or else the default."""
    while voice.version_id is None and voice.parent_id:
        voice = get_voice(connection, voice.parent_id)
    if voice.version_id is None:
        return find_version(connection, DEFAULT_VOICE)
    return get_version(connection, voice.version_id)


def collect_voice_ids(outcomes: Sequence[JobOutcome]) -> list[int]:
    """Return the ids of the voices that a run created or reused."""
    job_results: list[GenerateResult | ImportEditResult] = [
        *collect_results(outcomes, GenerateResult),
        *collect_results(outcomes, ImportEditResult),
    ]
    return list(dict.fromkeys(voice_id for result in job_results for voice_id in result.voice_ids))


def collect_stored_voice_ids(database: Database, outcomes: Sequence[JobOutcome]) -> list[int]:
    """Return the ids of a run's voices that have not been removed since."""
    with database.read() as connection:
        return filter_existing_voice_ids(connection, collect_voice_ids(outcomes))
