"""A solo's stored streams (implied voices), and the user's moves of notes between them."""

import numpy as np
from sqlalchemy import Connection, delete, select

from analysis.implied_voices.table import STREAM_NAMES, ImpliedVoices, NoteKey, StreamOverrides
from analysis.score.table import QUARTER, Notes
from store.bulk import insert_columns
from store.queries.columns import Columns, quarters_to_ticks
from store.tables.implied_voices import implied_notes, moved_notes


def build_implied_voice_columns(voices: ImpliedVoices, estimated: ImpliedVoices) -> Columns:
    """Return the columns of `implied_notes`. `estimated` is `voices` before any move."""
    stream_names = np.array(STREAM_NAMES)
    return {
        "position": np.arange(len(voices)),
        "line": stream_names[voices.stream],
        "held": voices.held / QUARTER,
        "continues": [None if row < 0 else row for row in voices.previous_rows.tolist()],
        "found_line": stream_names[estimated.stream],
        "found_held": estimated.held / QUARTER,
    }


def load_implied_voices(
    connection: Connection, piece_id: int, notes: Notes
) -> ImpliedVoices | None:
    """Load the streams as estimated, before any move. Return None if the piece is not a solo."""
    query = select(implied_notes.c.found_line, implied_notes.c.found_held)
    rows = connection.execute(query.filter_by(piece_id=piece_id).order_by("position")).all()
    if not rows:
        return None
    stream = np.array([STREAM_NAMES.index(row.found_line) for row in rows])
    held = quarters_to_ticks([row.found_held for row in rows])
    return ImpliedVoices(notes.onset, notes.duration, notes.midi, notes.tpc, stream, held)


def load_moves(connection: Connection, piece_id: int) -> StreamOverrides:
    rows = connection.execute(select(moved_notes).filter_by(piece_id=piece_id))
    return {
        NoteKey(int(quarters_to_ticks(row.onset)), row.midi, row.twin): STREAM_NAMES.index(row.line)
        for row in rows
    }


def save_moves(connection: Connection, piece_id: int, moves: StreamOverrides) -> None:
    """Replace the piece's moves with `moves`."""
    connection.execute(delete(moved_notes).filter_by(piece_id=piece_id))
    columns = {
        "piece_id": piece_id,
        "onset": [note.onset / QUARTER for note in moves],
        "midi": [note.midi for note in moves],
        "twin": [note.twin for note in moves],
        "line": [STREAM_NAMES[stream] for stream in moves.values()],
    }
    insert_columns(connection, moved_notes, columns)
