"""Find pieces whose analyses or metrics were computed by another algorithm version."""

from sqlalchemy import Connection, select

from store.tables.analyses import AUTOMATIC_ANALYST, analyses
from store.tables.pieces import pieces
from store.tables.voices import lines, voice_links


def find_stale_pieces(connection: Connection, algorithm_version: int) -> list[tuple[int, str]]:
    """Return the id and name of each piece with a missing or stale analysis."""
    current = select(analyses.c.id).where(analyses.c.piece_id == pieces.c.id, analyses.c.current)
    missing = ~current.where(analyses.c.analyst == AUTOMATIC_ANALYST).exists()
    stale = missing | current.where(analyses.c.revision != algorithm_version).exists()
    query = select(pieces.c.id, pieces.c.name).where(stale)
    return [(row.id, row.name) for row in connection.execute(query.order_by(pieces.c.id))]


def find_pieces_with_stale_metrics(
    connection: Connection, algorithm_version: int
) -> list[tuple[int, str]]:
    """Return the id and name of each piece with voice metrics of another `algorithm_version`."""
    query = (
        select(pieces.c.id, pieces.c.name)
        .select_from(voice_links.join(lines).join(pieces))
        .where(lines.c.measures_revision != algorithm_version)
    )
    return [(row.id, row.name) for row in connection.execute(query.distinct().order_by("id"))]
