"""The mutable state of a piece that affects its rendered scores, for use in cache keys."""

from collections.abc import Hashable

from sqlalchemy import Connection, select

from store.queries.analyses import load_current_analyses
from store.queries.implied_voices import load_moves
from store.tables.pieces import pieces


def load_piece_state(connection: Connection, piece_id: int) -> Hashable:
    """Return the piece's row, current analyses and note moves as one hashable value."""
    record = connection.execute(select(pieces).filter_by(id=piece_id)).first()
    analyses, moves = load_current_analyses(connection, piece_id), load_moves(connection, piece_id)
    return repr(record and tuple(record)), tuple(analyses.values()), frozenset(moves.items())
