"""Query validation, limits and result batching, shared by both databases."""

import re
import sqlite3
from collections.abc import Generator, Iterable, Sequence
from typing import NamedTuple

from analysis.errors import LimitExceededError, UserError

MAX_QUERY_LENGTH = 20_000
MAX_ROW_BYTES = 8_000_000
CELL_OVERHEAD_BYTES = 50  # approximate memory of a small Python object
BATCH_BYTES = 1_000_000

ONLY_SELECT_MESSAGE = "only SELECT is allowed: `sql` never changes the database"
ROW_TOO_LONG_MESSAGE = f"a row of the answer is longer than {MAX_ROW_BYTES // 10**6} MB"
_IGNORABLE_TEXT = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/|;)*+", re.DOTALL)
_QUERY_START = re.compile(r"\(|(?:select|with|values)\b", re.IGNORECASE)
_NON_QUERY_START = re.compile(
    r"(?:alter|analyze|attach|begin|call|checkpoint|cluster|comment|commit|copy|create|declare"
    r"|delete|detach|discard|do|drop|end|execute|explain|grant|insert|load|lock|merge|notify|pragma"
    r"|prepare|refresh|reindex|replace|reset|revoke|rollback|savepoint|set|truncate|update|vacuum)\b",
    re.IGNORECASE,
)

type Row = tuple[object, ...]


class QueryLimits(NamedTuple):
    timeout_seconds: float
    max_rows: int | None = None
    max_megabytes: int | None = None  # of memory, for a caller that retains every batch

    @property
    def timeout_message(self) -> str:
        return f"the query was stopped at its time limit of {self.timeout_seconds:g} s"


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[Row]
    truncated: bool  # there were more rows than `max_rows`


type ResultBatches = Generator[QueryResult]


def validate_single_query(text: str) -> str:
    """Return the one query in `text`, without a final semicolon.

    This check only gives clear error messages; each backend enforces read-only access itself.
    """
    if len(text) > MAX_QUERY_LENGTH:
        raise LimitExceededError(
            f"the query has {len(text):,} characters; the limit is {MAX_QUERY_LENGTH:,}"
        )
    if re.search("[\0\ud800-\udfff]", text):
        raise UserError("the query holds bytes that are not text")
    start = prefix.end() if (prefix := _IGNORABLE_TEXT.match(text)) else 0
    if start == len(text):
        raise UserError('the query is empty; try "SELECT * FROM pieces"')
    if _NON_QUERY_START.match(text, start):
        raise UserError(ONLY_SELECT_MESSAGE)
    if not _QUERY_START.match(text, start):
        word = text[start:].split()[0][:30]
        raise UserError(f"syntax error at {word!r}: a query begins with SELECT, WITH or VALUES")
    for end in range(start, len(text)):
        if text[end] == ";" and sqlite3.complete_statement(text[start : end + 1]):
            if not _IGNORABLE_TEXT.fullmatch(text, end):
                raise UserError("give one statement at a time")
            return text[start:end]
    return text[start:]


def split_into_result_batches(
    columns: list[str], rows: Iterable[Sequence[object]], limits: QueryLimits
) -> ResultBatches:
    """Yield `rows` in one or more batches, within `limits`. Binary values become hex strings."""
    batch: list[Row] = []
    total_bytes, flush_at = 0, BATCH_BYTES
    for index, row in enumerate(rows):
        if index == limits.max_rows:
            yield QueryResult(columns, batch, truncated=True)
            return
        cells = tuple([cell.hex() if isinstance(cell, bytes) else cell for cell in row])
        text_bytes = sum([len(cell) for cell in cells if isinstance(cell, str)])
        total_bytes += CELL_OVERHEAD_BYTES * len(cells) + text_bytes
        if limits.max_megabytes and total_bytes > limits.max_megabytes * 10**6:
            raise LimitExceededError(
                f"the answer takes over {limits.max_megabytes} MB of memory: "
                "add LIMIT, or ask for CSV"
            )
        batch.append(cells)
        if total_bytes > flush_at:
            yield QueryResult(columns, batch, truncated=False)
            batch, flush_at = [], total_bytes + BATCH_BYTES
    yield QueryResult(columns, batch, truncated=False)
