"""Importing score files into the database."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from analysis.errors import UserError
from analysis.io.dcml.reader import NOTES_SUFFIX, read_movement
from analysis.io.load import SCORE_SUFFIXES, read_file
from analysis.score.upbeats import parse_upbeat
from app.services.library import validate_corpus_name
from app.services.licences import LicenceTable
from store.database import Database
from store.names import normalize_unicode
from store.queries.editing import edit_piece
from store.queries.piece_versions import list_file_locations
from store.queries.pieces import Slicing, get_corpus_slicing, list_piece_paths
from store.queries.sources import save_source
from store.queue.runs import JobSpec
from worker.tasks.extraction import ExtractPayload, ExtractResult
from worker.tasks.labels import AttachLabelsPayload

# The corpus for files passed to `generate` or `figure` without a prior import.
DEFAULT_CORPUS = "files"
# Approximate size of one import transaction, which bounds memory use and lock time.
BATCH_BYTES = 8 << 20


class ScoreFile(NamedTuple):
    label: str  # the file name as the user typed it
    content: bytes
    path: str = ""  # absolute path, if read from disk
    name: str = ""  # piece name, if different from the file's stem
    labels: bytes = b""  # an analyst's label file that accompanies the score


class ImportBatch:
    """Collects the extraction jobs for imported files, and the errors for unreadable ones."""

    def __init__(
        self,
        database: Database,
        corpus: str = DEFAULT_CORPUS,
        *,
        slicing: Slicing | None = None,
        licence: str = "",
        upbeat: str | None = None,
    ) -> None:
        """`slicing` must match that of an existing `corpus`. `licence` applies to new pieces."""
        self.database, self.corpus, self.licence = database, validate_corpus_name(corpus), licence
        self.upbeat = None if upbeat is None else parse_upbeat(upbeat)
        self.jobs: list[JobSpec] = []
        self.label_jobs: list[JobSpec] = []  # each depends on one of `jobs`
        self.problems: list[str] = []
        with database.read() as connection:
            self.slicing = get_corpus_slicing(connection, self.corpus) or slicing
            self._locations = list_file_locations(connection, self.corpus)
        if slicing not in (None, self.slicing):
            raise UserError(
                f"{self.corpus} is stored with the slicing {self.slicing!r}, not {slicing!r}: "
                "rename it, or choose another name"
            )

    def add_paths(self, paths: Iterable[Path], licences: LicenceTable | None = None) -> None:
        """Add score files and directories. `licences` is also applied to stored pieces."""
        files = {_resolve_path(file): file for path in paths for file in self._expand_path(path)}
        if licences:
            self._apply_licences(licences, files)
        self.add_contents(self._read_files(files), licences)

    def add_contents(
        self, files: Iterable[ScoreFile], licences: LicenceTable | None = None
    ) -> None:
        batch: list[ScoreFile] = []
        batch_bytes = 0
        for file in files:
            batch.append(file)
            batch_bytes += len(file.content)
            if batch_bytes >= BATCH_BYTES:
                self._save_files(batch, licences)
                batch, batch_bytes = [], 0
        self._save_files(batch, licences)

    def _save_files(self, files: list[ScoreFile], licences: LicenceTable | None) -> None:
        with self.database.write() as connection:
            for file in files:
                path = PurePath(normalize_unicode(file.path or file.label))
                source, name = save_source(connection, file.content), file.name or path.stem
                extract = ExtractPayload(
                    corpus=self.corpus,
                    source=source,
                    file_name=path.name,
                    name=name,
                    licence=self.licence,
                    as_paper=self.slicing == "paper",
                    path=str(path) if file.path else str(path).lstrip("/"),
                    given_licence=licences.find_licence(path.as_posix()) if licences else "",
                    upbeat=self.upbeat,
                    missing_paths=self._find_missing_paths(name, source) if file.path else (),
                )
                self.jobs.append(extract.to_job_spec(file.label))
                if file.labels:
                    # Re-adding a published corpus must not overwrite the user's corrections.
                    labels_source = save_source(connection, file.labels)
                    attach = AttachLabelsPayload(labels_source, replace=bool(file.path))
                    label_job = attach.to_job_spec(f"labels of {file.label}", self.jobs[-1])
                    self.label_jobs.append(label_job)

    def _find_missing_paths(self, name: str, source: str) -> tuple[str, ...]:
        """Return the vanished paths of stored pieces with this content, or else this name.

        A worker may not share this file system, so it cannot tell a moved file from a second one.
        """
        paths = self._missing_paths[source] or self._missing_paths[normalize_unicode(name)]
        return tuple(sorted(paths))

    @cached_property
    def _missing_paths(self) -> defaultdict[str, set[str]]:
        by_key = defaultdict(set)
        for path, *keys in self._locations:
            spellings = path, unicodedata.normalize("NFD", path)
            if PurePath(path).is_absolute() and not any(map(os.path.exists, spellings)):
                for key in keys:
                    by_key[key].add(path)
        return by_key

    def _apply_licences(self, licences: LicenceTable, paths: Collection[str]) -> None:
        with self.database.write() as connection:
            for piece_id, name, path in list_piece_paths(connection, self.corpus):
                if licence := licences.find_licence(name) or licences.find_licence(path):
                    edit_piece(connection, piece_id, {"licence": licence})
        if licences.has_no_matches and paths and not any(map(licences.find_licence, paths)):
            raise UserError(f"{licences.file}: no row names one of these files or a stored piece")

    def _read_files(self, files: dict[str, Path]) -> Iterator[ScoreFile]:
        """Read `files`. A RomanText file with a score's stem is read as that score's labels."""
        paths = set(files.values())
        label_paths = {
            path: path.with_suffix(".rntxt") for path in paths if path.suffix != ".rntxt"
        }
        paired_labels = paths.intersection(label_paths.values())
        for absolute_path, path in files.items():
            label = _decode_path(path)
            try:
                if path.name.endswith(NOTES_SUFFIX):
                    name, document, table = read_movement(path)
                    yield ScoreFile(label, document, absolute_path, name, table)
                elif path not in paired_labels:
                    has_labels = label_paths.get(path) in paired_labels
                    analysis = read_file(label_paths[path]) if has_labels else b""
                    yield ScoreFile(label, read_file(path), absolute_path, labels=analysis)
            except UserError as error:
                self.problems.append(f"{label}: {error}")

    def _expand_path(self, path: Path) -> list[Path]:
        try:
            return list_input_files(path, (*SCORE_SUFFIXES, NOTES_SUFFIX))
        except UserError as error:
            self.problems.append(str(error))
            return []


def count_imported_pieces(files: Sequence[ExtractResult]) -> dict[str, int]:
    added_count = sum(file.added for file in files)
    updated_count = sum(len(file.corrected) for file in files)
    unchanged_count = sum(len(file.piece_ids) for file in files) - added_count - updated_count
    return {"added": added_count, "updated": updated_count, "unchanged": unchanged_count}


def list_input_files(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """Return `[path]` for a file or, for a directory, its non-hidden files with `suffixes`."""
    if not path.exists():
        raise UserError(f"{path}: no such file")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.name.lower().endswith(tuple(suffixes))
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    exports = {file.with_suffix("") for file in files if file.suffix not in (".mscz", ".rntxt")}
    files = [f for f in files if f.suffix != ".mscz" or f.with_suffix("") not in exports]
    if not files:
        raise UserError(f"{path}: this folder has no file ending in {', '.join(suffixes)}")
    return files


def _resolve_path(path: Path) -> str:
    """Return `path` as text with its parent directory resolved, so that aliases are equal."""
    return _decode_path(path.parent.resolve() / path.name)


def _decode_path(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")
