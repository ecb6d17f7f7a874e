"""Store each tune of an imported file as a new piece or as a version of a stored one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from sqlalchemy import Connection

from analysis.score.table import Score
from store.locks import acquire_lock
from store.queries import piece_versions
from store.queries.editing import delete_unused_sources
from store.queries.piece_names import assign_unique_names
from store.queries.piece_versions import PieceVersion
from store.queries.sources import save_source
from worker.versions.matching import ImportedFile, ImportedTune, Match, load_candidates, match_tunes
from worker.versions.transfer import transfer_user_data

# The columns that locate a tune, which may change while its document does not.
LOCATION_COLUMNS = ("file_stem", "tune", "source", "path", "upbeat", "read_by", "imported_corpus")


class PreparedTune(NamedTuple):
    row: dict[str, Any]  # of `pieces`
    document: bytes
    score: Score
    save_dependents: Callable[[Connection, int], None]  # saves its notes, analysis and figures


@dataclass
class ImportReport:
    piece_ids: list[int] = field(default_factory=list)
    added_count: int = 0
    updated_names: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def register_import(
    connection: Connection,
    file: ImportedFile,
    tunes: Mapping[int, PreparedTune],
    *,
    is_complete: bool,
) -> ImportReport:
    """Store `tunes`, by number. `is_complete` is false if others of the file were unreadable."""
    acquire_lock(connection, f"file {file.corpus}/{file.file_stem}")
    versions, report = load_candidates(connection, file), ImportReport()
    imported = {
        number: ImportedTune(tune.row["title"], tune.row["document"], tune.score)
        for number, tune in tunes.items()
    }
    matches = match_tunes(connection, file, imported, versions)
    matched_ids = {match.piece.id for match in matches.values()}
    others = [v for v in versions if not v.version_of and v.id not in matched_ids]
    for number, tune in tunes.items():
        match = matches.get(number)
        if not (match and match.stored) and tune.row["document"] != file.source:
            save_source(connection, tune.document)
        if match:
            report.piece_ids.append(_update_piece(connection, file, tune, match, report))
        else:
            report.piece_ids.append(_add_piece(connection, tune, others, report))
    report.notices += [
        f"{piece.name} is no longer in this file, and stays in {piece.corpus}"
        for piece in others
        if is_complete and piece.path == file.path and _is_last_import(piece, versions, file)
    ]
    if old_sources := {match.piece.source for match in matches.values()} - {file.source}:
        delete_unused_sources(connection, old_sources)
    return report


def _is_last_import(
    piece: PieceVersion, versions: Sequence[PieceVersion], file: ImportedFile
) -> bool:
    """Return whether `piece` was in the file that was last imported from the path of `file`."""
    last_job_id = max(version.read_by for version in versions if version.path == file.path)
    return file.replaces_file(piece) and piece.read_by == last_job_id


def _add_piece(
    connection: Connection, tune: PreparedTune, others: Sequence[PieceVersion], report: ImportReport
) -> int:
    piece = piece_versions.insert_version(connection, tune.row)
    tune.save_dependents(connection, piece.id)
    conflicts = [
        other
        for other in others
        if (other.corpus, other.file_stem) == (piece.corpus, piece.file_stem)
        and other.tune == piece.tune == 0
    ]
    renamed = assign_unique_names(connection, piece, conflicts)
    if conflicts:
        clauses = [f"stored as {renamed.pop('', piece.name)}"]
        clauses += [f"{old} is now {new}" for old, new in renamed.items()]
        report.notices.append(f"different files share a name, and all stay: {'; '.join(clauses)}")
    report.added_count += 1
    return piece.id


def _update_piece(
    connection: Connection,
    file: ImportedFile,
    tune: PreparedTune,
    match: Match,
    report: ImportReport,
) -> int:
    """Make `tune` the current version if its file replaces the piece's; return its version's id."""
    piece, stored = match
    location = {name: tune.row[name] for name in LOCATION_COLUMNS}
    if PurePath(piece.path).is_absolute() and not file.replaces_file(piece):
        location["path"] = piece.path
    # A later job may have finished first, and an identical file elsewhere is only a copy.
    is_outdated = piece.read_by > location["read_by"]
    is_copy = stored is not None and not file.may_replace_file(piece)
    if piece.corpus != file.corpus:
        report.notices.append(f"{piece.name} is in {piece.corpus}, as {file.corpus} is now named")
    if is_outdated or is_copy:
        if not stored:
            stored = piece_versions.insert_version(connection, tune.row, piece.id)
            tune.save_dependents(connection, stored.id)
        if stored.version_of:
            report.notices.append(
                f"this is version {stored.version_number} of {piece.name}; "
                f"version {piece.version_number} stays current"
            )
        return stored.id
    if not stored:
        piece_versions.replace_version(connection, piece.id, tune.row)
        tune.save_dependents(connection, piece.id)
    elif stored.version_of:
        piece_versions.restore_version(connection, stored)
    piece_versions.update_version(connection, piece.id, location)
    if stored != piece:
        number = piece_versions.load_piece_versions(connection, piece.id)[0].version_number
        clauses = "; ".join(transfer_user_data(connection, piece.id, tune.score))
        verb = "is back at" if stored else "is now at"
        report.notices.append(f"{piece.name} {verb} version {number}: {clauses}".rstrip(": "))
        report.updated_names.append(piece.name)
    return piece.id
