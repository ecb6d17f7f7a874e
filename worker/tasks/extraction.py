"""The `extract` job, which parses a stored file into pieces and analyses them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.figured_bass.figure_table import build_written_table
from analysis.figured_bass.musicxml import read_figures
from analysis.harmony.upbeat import read_with_upbeat
from analysis.io.load import ParsedPiece, parse_document
from analysis.io.musicxml.reader import Element, read_score
from analysis.parameters.builtins import load_default_predictor
from analysis.score.repeats import compute_playback_order
from store.names import normalize_unicode
from store.queries.columns import build_note_columns
from store.queries.editing import edit_piece
from store.queries.figures import save_figuring
from store.queries.piece_versions import PieceVersion
from store.queries.sources import compute_sha256, load_source
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import extract_piece_metadata, load_document_score
from worker.tasks.analysis import prepare_analysis
from worker.versions.matching import (
    MIN_SIMILARITY,
    ImportedFile,
    compute_version_similarity,
    load_candidates,
)
from worker.versions.registration import PreparedTune, register_import

MAX_PIECE_NAME_LENGTH = 80


class ExtractPayload(Payload):
    kind = "extract"
    corpus: str
    source: str  # the hash of the stored file
    file_name: str
    name: str
    licence: str  # for a new piece; overrides the score's rights statement
    as_paper: bool
    path: str  # the file's path, if more than its name is known
    given_licence: str  # set by the user; also applies to an existing piece
    upbeat: int | None  # of a MIDI file, in ticks, if set by the user
    missing_paths: tuple[str, ...] = ()  # stored paths that the file may have been moved from


class ExtractResult(Result):
    job_kind = ExtractPayload.kind
    piece_ids: list[int]
    added: int
    corrected: tuple[str, ...]  # the pieces that have another current version now
    notices: tuple[str, ...]  # assumptions made while parsing, and changes to stored pieces
    refused: tuple[str, ...]  # errors of the skipped tunes of a multi-tune file


def extract_file(job: Job[ExtractPayload]) -> SaveCallback[ExtractResult]:
    """Parse a stored file into pieces, with their notes, analysis and written figures."""
    payload = job.payload
    file = ImportedFile(
        corpus=payload.corpus,
        file_stem=normalize_unicode(payload.name),
        source=payload.source,
        path=payload.path or payload.file_name,
        slicing="paper" if payload.as_paper else "onsets",
        missing_paths=payload.missing_paths,
        is_published=bool(payload.licence),
    )
    with job.database.read() as connection:
        content = load_source(connection, payload.source)
        versions = load_candidates(connection, file)
        stored_tunes = {
            version.tune: load_source(connection, version.document)
            for version in reversed(versions)
            if version.source == file.source
        }
    upbeat, parsed_tunes = _read_file(job, content, file, versions)
    stored_documents = {version.document for version in versions}
    columns = {"upbeat": upbeat, "read_by": job.id}
    tunes: dict[int, PreparedTune] = {}
    notices: list[str] = []
    errors: list[UserError] = []
    for number, parsed in enumerate(parsed_tunes, 1 if len(parsed_tunes) > 1 else 0):
        if not isinstance(parsed, ParsedPiece):
            errors.append(parsed)
            continue
        prefix = f"tune {number}: " * bool(number)
        try:
            document = _choose_document(parsed.document, stored_tunes.get(number))
            root = parsed.root if document == parsed.document else None
            root = parse_document(document) if root is None else root
            tune = _prepare_tune(document, root, file, number, stored_documents)
            tune.row.update(columns, licence=payload.licence or tune.row["licence"])
            tunes[number] = tune
            notices += [prefix + notice for notice in parsed.notices]
        except UserError as error:
            errors.append(UserError(f"{prefix}{error}"))
    if not tunes:
        raise errors[0]
    if len(parsed_tunes) > 1:
        _assign_names_from_titles([tune.row for tune in tunes.values()])

    def save_result(connection: Connection) -> ExtractResult:
        report = register_import(connection, file, tunes, is_complete=not errors)
        for piece_id in report.piece_ids if payload.given_licence else ():
            edit_piece(connection, piece_id, {"licence": payload.given_licence})
        return ExtractResult(
            report.piece_ids,
            report.added_count,
            tuple(report.updated_names),
            (*notices, *report.notices),
            tuple(map(str, errors)),
        )

    return save_result


def _read_file(
    job: Job[ExtractPayload], content: bytes, file: ImportedFile, versions: Sequence[PieceVersion]
) -> tuple[int | None, list[ParsedPiece | UserError]]:
    """Return the upbeat that the user gave, now or for this file before, and the parsed tunes."""
    payload = job.payload
    read = partial(read_with_upbeat, content, payload.file_name, predictor=load_default_predictor())
    if payload.upbeat is not None:
        return payload.upbeat, read(upbeat=payload.upbeat)
    if stored := next((version for version in versions if version.source == file.source), None):
        return stored.upbeat, read(upbeat=stored.upbeat)
    for piece in versions:
        if piece.upbeat is not None and not piece.version_of and file.may_replace_file(piece):
            with suppress(UserError):  # other music may have shorter bars
                parsed = read(upbeat=piece.upbeat)[0]
                with job.database.read() as connection:
                    old = load_document_score(connection, piece.document)
                if isinstance(parsed, ParsedPiece):
                    new = read_score(parse_document(parsed.document))
                    if compute_version_similarity(old, new, allow_cuts=True) >= MIN_SIMILARITY:
                        return piece.upbeat, [parsed]
    return None, read(upbeat=None)


def _choose_document(document: bytes, stored: bytes | None) -> bytes:
    """Return `stored` if it holds the same music, so that no version is added."""
    with suppress(UserError):
        if stored and stored != document and _summarize_music(stored) == _summarize_music(document):
            return stored
    return document


def _summarize_music(document: bytes) -> object:
    root = parse_document(document)
    score = read_score(root)
    bars, columns = score.bars, build_note_columns(score.bars, score.notes)
    notes = sorted(zip(*(columns[c] for c in ("onset", "duration", "midi", "beat")), strict=True))
    order, spellings = bars.onset[compute_playback_order(bars)].tolist(), sorted(score.notes.tpc)
    return score.title, score.composer, notes, order, read_figures(root, bars), spellings


def _assign_names_from_titles(rows: list[dict[str, Any]]) -> None:
    """Set each row's name from its title, as a unique file name that is valid on every platform."""
    name_counts: Counter[str] = Counter()
    for row in rows:
        name = " ".join(re.sub(r'[\\/:*?"<>|]', " ", row["title"]).split())[:MAX_PIECE_NAME_LENGTH]
        name = normalize_unicode(name).strip(" .-") or row["name"]
        name_counts[name] += 1
        row["name"] = name + f"-{name_counts[name]}" * (name_counts[name] > 1)


def _prepare_tune(
    document: bytes, root: Element, file: ImportedFile, number: int, stored_documents: set[str]
) -> PreparedTune:
    """Prepare a tune's rows. A stored one is analysed only if it turns out to be needed."""
    score, digest = read_score(root), compute_sha256(document)
    row = extract_piece_metadata(file.file_stem + f"-{number}" * bool(number), root, score)
    row |= {
        name: getattr(file, name) for name in ("corpus", "file_stem", "source", "path", "slicing")
    }
    row |= {"tune": number, "document": digest, "imported_corpus": file.corpus}
    compute_analysis = partial(prepare_analysis, root, score, paper_slicing=file.slicing == "paper")
    prepared = None if digest in stored_documents else compute_analysis()
    figures = build_written_table(root, score)

    def save_dependents(connection: Connection, record_id: int) -> None:
        (prepared or compute_analysis()).save(connection, record_id, is_new=True)
        if figures:
            save_figuring(connection, figures, source="written", piece_id=record_id)

    return PreparedTune(row, document, score, save_dependents)
