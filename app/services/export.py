"""Exporting stored voices as scores, parts and recordings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.io.musicxml.reader import Element, read_score
from analysis.io.musicxml.writer import add_part
from analysis.rendering.instrumentation import add_missing_programs
from analysis.rendering.numerals import add_numerals
from analysis.rendering.phrases import mark_phrases
from analysis.rendering.roles import mark_solo_part
from analysis.score.instruments import INSTRUMENTS
from analysis.score.table import Notes, Score
from app.files import OutputDirectory
from app.services.export_request import ExportRequest
from app.services.score_files import ScoreFiles, render_book_files, render_score_files
from store.database import Database
from store.queries import voices
from store.queries.analyses import load_completed_analysis
from store.queries.parameters import get_version
from store.queries.pieces import Piece, get_piece
from store.queries.voices import StoredVoice
from worker.runtime.processes import map_in_processes
from worker.scores import load_document
lazy from analysis.figured_bass.continuo import add_continuo

MANUAL_VERSION_LABEL = "by hand"  # the version label of a part that a user wrote or edited


class VoiceEntry(NamedTuple):
    voice: StoredVoice
    piece: Piece
    params: str  # version label, or `MANUAL_VERSION_LABEL`


class ExportTarget(NamedTuple):
    """One set of output files, for a movement or a book."""

    stem: str
    entries: tuple[VoiceEntry, ...]
    is_book: bool


def load_voice_entries(database: Database, voice_ids: Sequence[int]) -> list[VoiceEntry]:
    with database.read() as connection:
        stored = [voices.get_voice(connection, voice_id) for voice_id in voice_ids]
        pieces = {i: get_piece(connection, i) for i in {voice.piece_id for voice in stored}}
        labels = {
            i: get_version(connection, i).label if i else MANUAL_VERSION_LABEL
            for i in {v.version_id for v in stored}
        }
    return [VoiceEntry(voice, pieces[voice.piece_id], labels[voice.version_id]) for voice in stored]


def add_voice_part(
    root: Element, score: Score, voice: StoredVoice, notes: Notes, id_prefix: str = "v"
) -> None:
    """Append `notes` to `root` as its last part, with the instrument and marks of `voice`."""
    instrument = INSTRUMENTS[voice.options.instrument]
    add_part(root, score, notes, instrument=instrument, id_prefix=id_prefix, marks=voice.marks)


def build_duet_document(
    connection: Connection, voice: StoredVoice, request: ExportRequest
) -> Element:
    """Return the piece's MusicXML with `voice` appended as its last part."""
    root = load_document(connection, voices.get_voice_piece(connection, voice))
    score, notes = read_score(root), voices.load_voice_notes(connection, voice)
    add_missing_programs(root, score)
    if request.figures or request.realize:
        harmony = voices.load_voice_harmonies(connection, voice)
        instrument, marks = INSTRUMENTS[voice.options.instrument], voice.marks
        add_continuo(
            root, score, notes, harmony, instrument=instrument, realize=request.realize, marks=marks
        )
    else:
        add_voice_part(root, score, voice, notes)
    if request.numerals or request.rendered_formats:
        analysis = voices.get_voice_analysis(connection, voice)
        if request.numerals:
            add_numerals(root, score.bars, load_completed_analysis(connection, analysis))
        if not analysis.problem:
            mark_phrases(root, score.bars, load_completed_analysis(connection, analysis).phrases)
    mark_solo_part(root, voice.part - 1)
    return root


def render_export_target(
    database: Database, target: ExportTarget, request: ExportRequest
) -> ScoreFiles:
    with database.read() as connection:
        duets = [
            (build_duet_document(connection, entry.voice, request), entry.piece.stem)
            for entry in target.entries
        ]
    if target.is_book:
        return render_book_files(target.entries[0].piece.work, duets, request)
    return render_score_files(*duets[0], request)


def plan_export_targets(
    entries: Sequence[VoiceEntry], request: ExportRequest
) -> list[ExportTarget]:
    """Group `entries` into targets. Stems include the version or seed only if those vary."""
    has_many_versions = len({entry.params for entry in entries}) > 1
    has_many_seeds = len({entry.voice.seed for entry in entries}) > 1

    def build_stem(name: str, entry: VoiceEntry) -> str:
        version_suffix = f".{entry.params}" * has_many_versions
        has_seed = has_many_seeds and entry.voice.seed is not None
        return name + version_suffix + f".seed{entry.voice.seed}" * has_seed

    movements = [
        ExportTarget(build_stem(entry.piece.stem, entry), (entry,), False) for entry in entries
    ]
    if not request.book:
        return movements
    books: dict[object, ExportTarget] = {}
    for entry in sorted(entries, key=lambda e: (e.piece.work, e.piece.movement or 0)):
        piece, voice = entry.piece, entry.voice
        key = (piece.corpus, piece.work, entry.params, voice.seed, voice.options)
        book = books.get(key) or ExportTarget(build_stem(piece.work, entry), (), True)
        books[key] = book._replace(entries=(*book.entries, entry))
    return movements * ("musicxml" in request.formats) + list(books.values())


def write_export_targets(
    database: Database,
    targets: Sequence[ExportTarget],
    request: ExportRequest,
    output_directory: OutputDirectory,
    on_problem: Callable[[str], None],
) -> Iterator[tuple[ExportTarget, list[Path]]]:
    """Write and yield each target's files. Report a failure to `on_problem` and continue."""
    request_groups = [
        _split_book_request(request) if target.is_book else [request] for target in targets
    ]
    tasks = [
        (subrequest, target)
        for target, group in zip(targets, request_groups, strict=True)
        for subrequest in group
    ]
    is_slow = request.is_engraved or (bool(request.rendered_formats) and len(tasks) > 1)
    rendered = map_in_processes(database, _render_task, tasks, slow=is_slow)
    for target, group in zip(targets, request_groups, strict=True):
        results = list(islice(rendered, len(group)))
        succeeded = [files for files in results if isinstance(files, ScoreFiles)]
        if error := next((files for files in results if isinstance(files, UserError)), None):
            on_problem(f"{target.stem}: {error}")
            continue
        contents = {
            suffix: content for files in succeeded for suffix, content in files.contents.items()
        }
        identities = [entry.voice.identity for entry in target.entries]
        merged = ScoreFiles(contents, succeeded[0].warnings)
        yield target, merged.write(output_directory, target.stem, request, identities)


def _split_book_request(request: ExportRequest) -> list[ExportRequest]:
    """Split a book's `request` by format and part, so that the files render in parallel."""
    subrequests = [replace(request, to=name) for name in request.rendered_formats if name != "pdf"]
    if "pdf" in request.formats:
        names = request.layout.part_names
        groups = [name for name in names if name == "score"], [n for n in names if n != "score"]
        layouts = (replace(request.layout, parts=",".join(group)) for group in groups if group)
        subrequests += [replace(request, to="pdf", layout=layout) for layout in layouts]
    return subrequests


def _render_task(database: Database, task: tuple[ExportRequest, ExportTarget]) -> ScoreFiles:
    request, target = task
    return render_export_target(database, target, request)
