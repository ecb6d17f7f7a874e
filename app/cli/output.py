"""Console output: results go to stdout; status and error messages go to stderr."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from numbers import Number
from typing import Any, Literal

import typer
lazy from rich.cells import cell_len

from analysis.errors import UserError
from app.rows import format_csv, format_json, rows_to_records

RowFormat = Literal["table", "csv", "json"]

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@contextmanager
def configure_standard_streams() -> Iterator[None]:
    """Encode redirected output as UTF-8, and make stdout complete short writes or raise."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if not isinstance(original := sys.stdout, io.TextIOWrapper) or original.isatty():
        yield
        return
    # Under PYTHONUNBUFFERED, the default stdout discards the remainder of a short write.
    buffering = 1 if original.write_through else -1
    descriptor = original.fileno()
    with (
        open(descriptor, "w", buffering, "utf-8", original.errors, closefd=False) as buffered,
        redirect_stdout(buffered),
    ):
        yield


def print_rows(
    columns: Sequence[str], rows: Iterable[Sequence[object]], row_format: RowFormat
) -> None:
    if row_format == "csv":
        print_csv(format_csv(columns, rows))
    elif row_format == "json":
        sys.stdout.write(format_json(rows_to_records(columns, rows)))
    else:
        sys.stdout.write(_format_table(columns, list(rows)))


def print_csv(lines: str) -> None:
    sys.stdout.write(lines.replace("\r\n", "\n"))


def print_records(rows: Sequence[Mapping[Any, object]], row_format: RowFormat) -> None:
    """Print mappings as rows, using the keys of the first as column names."""
    print_rows(list(rows[0]) if rows else [], [list(row.values()) for row in rows], row_format)


def print_status(message: str) -> None:
    print("\n".join(map(_replace_control_characters, message.split("\n"))), file=sys.stderr)


def print_error(message: str) -> None:
    print_status(f"error: {_replace_control_characters(message)}")


def exit_on_problems(problems: Sequence[str]) -> None:
    """Print each of `problems` as an error, and exit with status 1 if there are any."""
    for problem in problems:
        print_error(problem)
    if problems:
        raise typer.Exit(1)


def confirm_removal(question: str, skip_prompt: bool) -> None:
    """Raise UserError unless `skip_prompt` is set or the user answers yes to `question`."""
    if skip_prompt:
        return
    print_status(f"{question} [y/N]")
    answer = sys.stdin.readline()
    if answer.strip().lower() not in ("y", "yes"):
        raise UserError("nothing was removed" + ": add --yes to skip the prompt" * (not answer))


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _format_table(columns: Sequence[str], rows: list[Sequence[object]]) -> str:
    # Rich's tables truncate wide cells and take seconds for a few thousand rows.
    if not columns:
        return ""
    cells = [[_format_cell(value) for value in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    is_numeric = [any(isinstance(row[i], Number) for row in rows) for i in range(len(columns))]
    cells.insert(1, ["-" * width for width in widths])

    def pad_cell(text: str, width: int, align_right: bool) -> str:
        padding = " " * (width - cell_len(text))
        return padding + text if align_right else text + padding

    return "".join(
        "  ".join(map(pad_cell, row, widths, is_numeric, strict=False)).rstrip() + "\n"
        for row in cells
    )


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.1f}"
    return "" if value is None else _replace_control_characters(str(value))


def _replace_control_characters(text: str) -> str:
    return CONTROL_CHARACTERS.sub(" ", text)
