"""Load stored slices as `Passage` objects for the transition models."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection, bindparam, select

from analysis.models.transitions.passages import Passage, Voicing
from store.tables.analyses import analyses
from store.tables.pieces import pieces
from store.tables.slices import piece_slices


def load_passages(connection: Connection, piece_ids: Sequence[int]) -> dict[int, Passage]:
    """Return passages by id in `piece_ids` order, omitting solos and pieces with no transition."""
    signature_query = select(pieces.c.key_signature, pieces.c.time_signature)
    signature_query = signature_query.where(pieces.c.id == bindparam("piece"))
    slice_query = (
        select(*piece_slices.c["pitches", "follows", "onset", "beat", "fermata"])
        .where(piece_slices.c.piece_id == bindparam("piece"))
        .order_by(piece_slices.c.position)
    )
    # The paper counts the chords of every file, even one on a single staff.
    analysed_pieces = select(pieces.c.id).join(analyses, analyses.c.piece_id == pieces.c.id)
    solo_query = analysed_pieces.where(analyses.c.solo, pieces.c.slicing != "paper")
    solo_ids = set(connection.scalars(solo_query))
    passages = {}
    for piece_id in piece_ids:
        rows = connection.execute(slice_query, {"piece": piece_id}).all()
        if piece_id not in solo_ids and any(row.follows for row in rows):
            piece = connection.execute(signature_query, {"piece": piece_id}).one()
            pitches, *columns = zip(*rows, strict=True)
            voicings = list(map(_parse_voicing, pitches))
            passages[piece_id] = Passage(
                piece.key_signature, piece.time_signature, voicings, *map(np.array, columns)
            )
    return passages


@lru_cache(maxsize=2**16)
def _parse_voicing(pitches: str) -> Voicing:
    return tuple(map(int, pitches.split()))
