"""Parsing of tables that assign a licence to each piece."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from analysis.errors import UserError
from analysis.io.load import SCORE_SUFFIXES, read_file
from store.names import normalize_unicode

DELIMITERS = "\t,;"
WHITESPACE_PATTERN = re.compile(r"[\s\x00-\x1f]+")


class LicenceTable:
    """Licences keyed by a piece's file stem or name, optionally with parent directories."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._rows: dict[str, tuple[str, str]] = {}
        self._matched_keys: set[str] = set()
        try:
            for line_number, piece, licence in _parse_rows(read_file(file).decode("utf-8-sig")):
                if self._rows.setdefault(_normalize_key(piece), (piece, licence))[1] != licence:
                    raise UserError(f"line {line_number} gives {piece} a second licence")
        except UnicodeDecodeError as error:
            raise UserError(f"{file}: not UTF-8 text; save it as CSV UTF-8") from error
        except (UserError, csv.Error) as error:
            raise UserError(f"{file}: {error}") from error

    def find_licence(self, path: str) -> str:
        """Return the licence of the row matching the longest suffix of `path`, or "" if none."""
        parts = PurePosixPath(_normalize_key(path)).parts
        for start in range(len(parts)):
            subpath = PurePosixPath(*parts[start:])
            without_suffix = (
                subpath.with_suffix("") if subpath.suffix in SCORE_SUFFIXES else subpath
            )
            for key in (str(subpath), str(without_suffix)):
                if key in self._rows:
                    self._matched_keys.add(key)
                    return self._rows[key][1]
        return ""

    @property
    def unmatched(self) -> list[str]:
        """The piece names of the rows that `find_licence` has not matched."""
        return [piece for key, (piece, _) in self._rows.items() if key not in self._matched_keys]

    @property
    def has_no_matches(self) -> bool:
        return not self._matched_keys


def _normalize_key(piece: str) -> str:
    return normalize_unicode(piece.casefold()).replace("\\", "/").removeprefix("./")


def _parse_rows(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield (line number, piece, licence) for each data row that has both values."""
    lines = io.StringIO(text, newline="")
    header_line_number, header, delimiter = _read_header(lines)
    columns = header.index("piece"), header.index("licence")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in rows:
        line_number = header_line_number + rows.line_num
        if any(map(str.strip, cells[len(header) :])):
            raise UserError(f"line {line_number} has more cells than the header")
        piece, licence = (
            WHITESPACE_PATTERN.sub(" ", "".join(cells[i : i + 1])).strip() for i in columns
        )
        if piece and licence:
            yield line_number, piece, licence


def _read_header(lines: Iterator[str]) -> tuple[int, list[str], str]:
    """Consume `lines` through the header; return its line number, cells and delimiter."""
    for line_number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            cells = line.casefold().replace("license", "licence").split(delimiter)
            header = [cell.strip().strip('"').strip() for cell in cells]
            if {"piece", "licence"} <= set(header):
                return line_number, header, delimiter
    raise UserError("needs the columns `piece` and `licence`, with tabs or commas between")
