"""Counting a corpus's chord progressions, and reporting whether the counts are complete."""

from functools import lru_cache
from typing import NamedTuple

from store.database import Database
from store.names import normalize_unicode
from store.queries.pieces import list_piece_paths
from store.queries.progressions import Mode, Progression, list_progression_stats
from store.queue.run_listings import count_unfinished_jobs
from worker.tasks.extraction import ExtractPayload


class ProgressionCounts(NamedTuple):
    progressions: list[Progression]
    piece_count: int
    pending_file_count: int  # files still being imported


def count_progressions(database: Database, corpus: str, mode: Mode) -> ProgressionCounts:
    corpus = normalize_unicode(corpus)
    with database.read() as connection:
        # Query in this order, so that an import finishing in between still counts as pending.
        pending_count = count_unfinished_jobs(connection, ExtractPayload.kind, corpus)
        piece_ids = frozenset(piece_id for piece_id, *_ in list_piece_paths(connection, corpus))
    progressions = _load_cached_progressions(database, corpus, mode, piece_ids)
    return ProgressionCounts(progressions, len(piece_ids), pending_count)


@lru_cache(maxsize=16)
def _load_cached_progressions(
    database: Database, corpus: str, mode: Mode, _piece_ids: frozenset[int]
) -> list[Progression]:
    with database.read() as connection:
        return list_progression_stats(connection, corpus, mode)
