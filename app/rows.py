"""CSV and JSON serialization of rows, shared by the command line and the web API."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec

# Spreadsheets evaluate text that starts with one of these characters as a formula. A lone dash or a
# list of numbers such as "-1 -2 0 7" cannot reference a function or cell, so it is exempt.
FORMULA_PATTERN = re.compile(r"(?!-\Z|[-+]?[0-9.]++(?: [-+]?[0-9.]++)*+\Z)\s*[-=+@]")


def format_csv(columns: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` as CSV text, omitting the header if `columns` is None."""
    buffer, is_formula = io.StringIO(), FORMULA_PATTERN.match
    csv.writer(buffer).writerows(
        [f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell for cell in row]
        for row in chain([] if columns is None else [columns], rows)
    )
    return buffer.getvalue()


def format_json(value: object) -> str:
    return msgspec.json.format(_ENCODER.encode(value), indent=2).decode() + "\n"


def rows_to_records(
    columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> list[dict[str, object]]:
    """Return `rows` as dicts. Duplicate column names get a numeric suffix, so no value is lost."""
    names: list[str] = []
    for column in columns:
        name, occurrence = column, 1
        while name in names:
            occurrence += 1
            name = f"{column}_{occurrence}"
        names.append(name)
    return [dict(zip(names, row, strict=True)) for row in rows]


_ENCODER = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
