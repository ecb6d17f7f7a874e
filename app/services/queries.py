"""The use cases that are one store query. Each takes the database in place of a connection."""

from collections.abc import Callable
from typing import Concatenate

from sqlalchemy import Connection

from store import schema
from store.database import Database
from store.queries import (
    analyses,
    library,
    parameters,
    piece_state,
    piece_versions,
    pieces,
    progressions,
)


def _wrap_in_transaction[**P, T](
    query: Callable[Concatenate[Connection, P], T],
) -> Callable[Concatenate[Database, P], T]:
    def run_query(database: Database, /, *arguments: P.args, **options: P.kwargs) -> T:
        with database.read() as connection:
            return query(connection, *arguments, **options)

    return run_query


find_analysis = _wrap_in_transaction(analyses.find_analysis)
list_analysis_summaries = _wrap_in_transaction(analyses.list_analysis_summaries)
count_runs = _wrap_in_transaction(library.count_runs)
find_preferred_voice_ids = _wrap_in_transaction(library.find_preferred_voice_ids)
get_piece_summary = _wrap_in_transaction(library.get_piece_summary)
get_voice_summary = _wrap_in_transaction(library.get_voice_summary)
list_piece_summaries = _wrap_in_transaction(library.list_piece_summaries)
list_voice_notes = _wrap_in_transaction(library.list_voice_notes)
list_voice_summaries = _wrap_in_transaction(library.list_voice_summaries)
load_phrase_trajectory = _wrap_in_transaction(library.load_phrase_trajectory)
find_version = _wrap_in_transaction(parameters.find_version)
load_piece_state = _wrap_in_transaction(piece_state.load_piece_state)
list_version_summaries = _wrap_in_transaction(piece_versions.list_version_summaries)
filter_existing_piece_ids = _wrap_in_transaction(pieces.filter_existing_piece_ids)
get_piece = _wrap_in_transaction(pieces.get_piece)
list_corpus_pieces = _wrap_in_transaction(pieces.list_corpus_pieces)
load_corpus_totals = _wrap_in_transaction(pieces.load_corpus_totals)
list_progression_occurrences = _wrap_in_transaction(progressions.list_progression_occurrences)
get_schema_revision = _wrap_in_transaction(schema.get_schema_revision)
