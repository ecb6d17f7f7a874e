"""Atomic output file writing, used by every command that writes files.

An existing file is overwritten only if it is byte-identical to what was written at that path for
the same request. Otherwise the new file gets an unused name.
"""

import filecmp
import hashlib
import logging
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from platformdirs import user_state_path

from analysis.components import compute_digest
from analysis.errors import UserError
from store.database import Database
from store.queries.sources import is_source_stored
from worker.runtime.signals import exit_on_sigterm

MAX_STEM_BYTES = 200
UNSAFE_FILENAME_CHARACTERS = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')

# A file's bytes, or a function that writes a large file to the path passed to it.
type FileContent = bytes | Callable[[Path], object]

log = logging.getLogger(__name__)


def sanitize_stem(text: str) -> str:
    """Convert `text` to a file name stem that is valid on every platform."""
    stem = UNSAFE_FILENAME_CHARACTERS.sub("_", text).strip(". ")
    return stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore") or "untitled"


def write_file(path: Path, content: FileContent, *, request: object) -> Path:
    """Write `content` to `path`, or to a numbered name on conflict; return the path written."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a file: give the name of one")
    directory = OutputDirectory(path.parent)
    return directory.write_with_stem(path.stem, {path.suffix: content}, request)[0]


class OutputDirectory:
    """Writes each result under a unique stem. Files imported into `database` are not replaced."""

    def __init__(self, path: Path, database: Database | None = None) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._database = database
        self._written_names: set[str] = set()

    def write_files(
        self, stem: str, files: Mapping[str, FileContent], *, request: object
    ) -> list[Path]:
        """Write `files`, which are keyed by suffix (such as ".pdf"), and return their paths.

        `request` is plain data, structs or dataclasses: the piece and every option that affects
        these files. It must identify objects by hash, since ids are not unique across databases.
        """
        return self.write_with_stem(sanitize_stem(stem), files, request)

    def write_with_stem(
        self, stem: str, files: Mapping[str, FileContent], request: object
    ) -> list[Path]:
        """Like `write_files`, but use `stem` without sanitizing it."""
        with exit_on_sigterm(), ExitStack() as stack:
            temp_paths = [
                stack.enter_context(_write_temporary_file(self.path / f"{stem}{suffix}", content))
                for suffix, content in files.items()
            ]
            conflicts = []
            for number in count(1):
                candidate_stem = stem if number == 1 else f"{stem}-{number}"
                paths = [self.path / f"{candidate_stem}{suffix}" for suffix in files]
                conflict = self._commit_files(dict(zip(paths, temp_paths, strict=True)), request)
                if conflict is None:
                    break
                conflicts.append(conflict)
        self._written_names.update(map(_fold_filename, paths))
        if conflicts:
            names = ", ".join(path.name for path in paths)
            log.warning("Kept %s, which holds something else, and wrote %s.", conflicts[0], names)
        return paths

    def _commit_files(self, temp_paths: dict[Path, Path], request: object) -> Path | None:
        """Move each temporary file to its target; return the first conflicting path, or None."""
        for path, temp_path in temp_paths.items():
            is_written = _fold_filename(path) in self._written_names
            if is_written or not self._can_write(path, temp_path, request):
                return path
        created: list[Path] = []
        # concurrent writers then conflict on the first file
        for path, temp_path in sorted(temp_paths.items()):
            if _create_exclusively(path, temp_path, request):
                created.append(path)
            elif not self._can_write(path, temp_path, request):  # another process created it first
                return path
        for path, temp_path in temp_paths.items():
            if path not in created and not filecmp.cmp(path, temp_path, shallow=False):
                _replace_file(path, temp_path, request)
        return None

    def _can_write(self, path: Path, temp_path: Path, request: object) -> bool:
        if not os.path.lexists(path):
            return True
        try:
            if path.is_symlink() or not path.is_file():
                return False
            if filecmp.cmp(path, temp_path, shallow=False):
                return True
            has_marker = _compute_marker_path(path, path, request).exists()
            return has_marker and not self._is_imported_source(path)
        except OSError:
            return False

    def _is_imported_source(self, path: Path) -> bool:
        if self._database is None:
            return False
        with self._database.read() as connection:
            return is_source_stored(connection, path.read_bytes())


@contextmanager
def _write_temporary_file(path: Path, content: FileContent) -> Iterator[Path]:
    """Write `content` to a hidden file beside `path`, yield its path, and delete it on exit."""
    temp_path = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        try:
            if isinstance(content, bytes):
                temp_path.write_bytes(content)
            else:
                content(temp_path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
        yield temp_path
    finally:
        temp_path.unlink(missing_ok=True)


def _compute_marker_path(path: Path, content_path: Path, request: object) -> Path:
    """Return the path of the marker that records writing this content to `path` for `request`."""
    with content_path.open("rb") as file:
        key = [os.fsencode(path.resolve()), hashlib.file_digest(file, "sha256").digest(), request]
    return user_state_path("hidden-voices") / "written" / compute_digest(key)


def _create_marker(marker_path: Path) -> None:
    with suppress(OSError):  # without the marker, the file is just never overwritten
        marker_path.parent.mkdir(parents=True, exist_ok=True)
        marker_path.touch()


def _create_exclusively(path: Path, temp_path: Path, request: object) -> bool:
    """Create `path` by hard link, which never overwrites; return False if `path` exists."""
    if os.path.lexists(path):
        return False
    _create_marker(_compute_marker_path(path, temp_path, request))
    try:
        os.link(temp_path, path)
    except OSError:  # created concurrently, or the file system has no hard links (FAT)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        with _write_temporary_file(path, partial(shutil.copy, temp_path)) as copy_path:
            copy_path.replace(path)
    return True


def _replace_file(path: Path, temp_path: Path, request: object) -> None:
    with temp_path.open("rb+") as file:
        os.fsync(file.fileno())
    old_marker = _compute_marker_path(path, path, request)
    _create_marker(_compute_marker_path(path, temp_path, request))
    temp_path.replace(path)
    with suppress(OSError):
        old_marker.unlink()


def _fold_filename(path: Path) -> str:
    """Return the name of `path` as case- and normalization-insensitive file systems compare it."""
    return unicodedata.normalize("NFC", path.name).casefold()
