"""API routes for chord transitions and read-only SQL."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from tempfile import TemporaryFile
from threading import BoundedSemaphore
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from analysis.errors import LimitExceededError
from app.rows import format_json
from app.services import queries
from app.services.progressions import count_progressions
from app.services.sql import run_sql, stream_csv
from app.web import files
from app.web.dependencies import Db, Paging, RequestBody, Text
from store.cookbook import list_recipes
from store.queries.paging import Page
from store.queries.progressions import Mode, Occurrence, Progression

router = APIRouter(tags=["Research"])

MAX_CSV_BYTES = 2 * 10**9
# Limit concurrency: each SQLite query is a process that may use hundreds of megabytes.
_query_semaphore, _download_semaphore = BoundedSemaphore(2), BoundedSemaphore(2)


class CookbookEntry(BaseModel):
    name: str
    title: str
    description: str
    sql: str
    needs: str = Field(description="What must be stored for it to have an answer.")
    commands: list[str] = Field(description="Those that store it.")


class SqlBody(RequestBody):
    sql: str = Field(description="One SELECT.")


class SqlResponse(BaseModel):
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool = Field(description="Whether there were more rows than the limit.")


@router.get("/transitions")
def list_transitions(
    database: Db, response: Response, corpus: Text, mode: Mode = "major"
) -> list[Progression]:
    """How often each chord leads to each other chord of the same key, the commonest first.

    During an import, the header Hidden-Voices-Warning says that the counts are partial.
    """
    counts = count_progressions(database, corpus, mode)
    if file_count := counts.pending_file_count:
        response.headers[files.WARNING_HEADER] = f"partial counts; files to read: {file_count}"
    return counts.progressions


@router.get("/transitions/occurrences")
def list_occurrences(
    database: Db,
    paging: Paging,
    corpus: Text,
    source: Annotated[Text, Query(alias="from", description="A Roman numeral, such as V7.")],
    target: Annotated[Text, Query(alias="to")],
    mode: Mode = "major",
) -> Page[Occurrence]:
    """The bars where one chord leads to another."""
    return queries.list_progression_occurrences(database, corpus, mode, source, target, paging)


@router.get("/cookbook")
def list_cookbook_entries() -> list[CookbookEntry]:
    """Questions that musicians ask, with the SQL that answers them."""
    return [
        CookbookEntry(
            **recipe._asdict() | {"needs": recipe.needs.what}, commands=recipe.needs.commands
        )
        for recipe in list_recipes()
    ]


@router.post("/sql", response_model=SqlResponse)
def run_sql_route(database: Db, body: SqlBody) -> Response:
    """Run a read-only query, and give its first rows."""
    with _query_semaphore:
        result = run_sql(database, body.sql, is_console=True)
    return Response(format_json(result._asdict()), media_type="application/json")


@router.post("/sql/csv", **files.declare_file_responses(".csv"))
def download_query_csv(database: Db, body: SqlBody) -> Response:
    """Run a read-only query, and give all its rows as CSV."""
    # Spool to a temporary file, so that a late error gives an error response instead of a truncated
    # download, and a slow client does not hold the query open.
    with ExitStack() as on_failure:
        spool = on_failure.enter_context(TemporaryFile())
        with (
            _download_semaphore,
            closing(stream_csv(database, body.sql, is_console=True)) as chunks,
        ):
            for chunk in chunks:
                spool.write(chunk.encode())
                if spool.tell() > MAX_CSV_BYTES:
                    size_limit = f"{MAX_CSV_BYTES / 10**9:g} GB"
                    raise LimitExceededError(
                        f"the file is over {size_limit}: add LIMIT, or use the `sql` command"
                    )
        on_failure.pop_all()

    def read_blocks() -> Iterator[bytes]:
        with spool:
            spool.seek(0)
            yield from iter(lambda: spool.read(files.BLOCK_BYTES), b"")

    return files.build_streaming_response("query", ".csv", read_blocks(), spool.tell())
