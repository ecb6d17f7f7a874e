"""FastAPI dependencies: the database, stored objects by id, and validated parameter types."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from app.services import queries
from app.services.export import VoiceEntry, load_voice_entries
from store.database import Database
from store.queries.library import PieceSummary
from store.queries.paging import PageRange
from store.queue.leases import MAX_ID

MAX_PAGE_ROWS = 500

Id = Annotated[int, Field(ge=1, le=MAX_ID)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
OffsetQuery = Annotated[int, Query(ge=0, le=MAX_ID, description="How many rows to skip.")]
# A single line of text. PostgreSQL cannot store NUL characters.
Text = Annotated[str, Field(max_length=255, pattern=r"^[^\x00-\x1f]*$")]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


async def _get_database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Db = Annotated[Database, Depends(_get_database)]


async def _parse_page_range(
    offset: OffsetQuery = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS, description="How many rows to give.")] = 50,
) -> PageRange:
    return PageRange(offset, limit)


def _load_piece_summary(database: Db, piece_id: PathId) -> PieceSummary:
    return queries.get_piece_summary(database, piece_id)


def _load_voice_entry(database: Db, voice_id: PathId) -> VoiceEntry:
    return load_voice_entries(database, [voice_id])[0]


Paging = Annotated[PageRange, Depends(_parse_page_range)]
PieceDependency = Annotated[PieceSummary, Depends(_load_piece_summary)]
VoiceDependency = Annotated[VoiceEntry, Depends(_load_voice_entry)]
