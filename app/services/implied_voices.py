"""Loading a stored solo's implied voices, and reassigning notes between streams."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import IntArray
from analysis.errors import NotFoundError, UserError
from analysis.implied_voices.table import STREAM_NAMES, ImpliedVoices, StreamName, build_note_keys
from analysis.io.musicxml.reader import Element, read_score
from analysis.score.bar_positions import format_bar_names, parse_bar_position
from analysis.score.metre import compute_beat_lengths, compute_beat_numbers
from analysis.score.parts import choose_part
from analysis.score.table import Score
from store.database import Database
from store.queries.analyses import lock_analyses, save_piece_rows
from store.queries.columns import format_note_names
from store.queries.implied_voices import load_moves, save_moves
from store.queries.pieces import Piece, get_piece, lock_piece_version, require_current_version
from store.tables.implied_voices import implied_notes
from worker.scores import load_document
from worker.tasks.analysis import StreamSeparation, load_separation

MOVE_PATTERN = re.compile(
    r"(?P<position>[^:]+:[^:]+)(?::(?P<name>[A-G][#b]*[0-8]))?=(?P<stream>[a-z]+)"
)
AUTO_STREAM = "auto"


class SeparatedSolo(NamedTuple):
    piece: Piece
    document: Element  # including all parts
    part: int
    separation: StreamSeparation
    voices: ImpliedVoices  # with the user's moves applied


@dataclass(frozen=True)
class StreamNote:
    position: int  # as in the SQL view `implied_voices`
    bar: str
    beat: float
    name: str
    line: StreamName
    held: float  # in beats
    found_line: StreamName  # the estimated stream, before any move
    continues: int | None  # position of the previous note in the same stream


def load_separated_solo(
    database: Database, piece_id: int, part: str | None = None
) -> SeparatedSolo:
    with database.read() as connection:
        piece = get_piece(connection, piece_id)
        document = load_document(connection, piece)
        score = read_score(document)
        part_index = choose_part(score, part)
        separation = load_separation(connection, piece_id, score, part_index)
        moves = load_moves(connection, piece_id)
    return SeparatedSolo(piece, document, part_index, separation, separation.apply_moves(moves))


def build_stream_notes(solo: SeparatedSolo, rows: IntArray) -> list[StreamNote]:
    score, voices = solo.separation.solo, solo.voices[rows]
    measure = score.bars.find_rows(voices.onset)
    columns = (
        rows.tolist(),
        np.array(format_bar_names(score.bars))[measure].tolist(),
        compute_beat_numbers(score.bars, voices.onset).tolist(),
        format_note_names(score.notes[rows]),
        [STREAM_NAMES[stream] for stream in voices.stream],
        (voices.held / compute_beat_lengths(score.bars)[measure]).tolist(),
        [STREAM_NAMES[stream] for stream in solo.separation.estimated.stream[rows]],
        [None if row < 0 else row for row in solo.voices.previous_rows[rows].tolist()],
    )
    return [StreamNote(*row) for row in zip(*columns, strict=True)]


def move_notes(
    database: Database, piece_id: int, streams: Mapping[int, StreamName | None]
) -> SeparatedSolo:
    """Persist `streams`, a stream name by note position. None restores the estimated stream."""
    solo = _load_unaccompanied_solo(database, piece_id)
    keys = build_note_keys(solo.separation.solo.notes)
    if missing := [position for position in streams if not 0 <= position < len(keys)]:
        raise NotFoundError(
            f"there is no note {missing[0]}: the positions are 0 to {len(keys) - 1}"
        )
    with database.write() as connection:
        require_current_version(connection, lock_piece_version(connection, solo.piece))
        lock_analyses(connection, piece_id)
        moves = load_moves(connection, piece_id)
        for position, stream in streams.items():
            moves.pop(keys[position], None)
            moves |= {keys[position]: STREAM_NAMES.index(stream)} if stream else {}
        save_moves(connection, piece_id, moves)
        rows = {implied_notes: solo.separation.build_columns(moves)}
        save_piece_rows(connection, piece_id, rows, replace=True)
    return solo._replace(voices=solo.separation.apply_moves(moves))


def apply_move_specs(database: Database, piece_id: int, specs: Sequence[str]) -> None:
    """Apply moves written as BAR:BEAT=LINE or, in a chord, BAR:BEAT:NOTE=LINE."""
    score = _load_unaccompanied_solo(database, piece_id).separation.solo
    move_notes(database, piece_id, dict(_parse_move(spec, score) for spec in specs))


def _load_unaccompanied_solo(database: Database, piece_id: int) -> SeparatedSolo:
    try:
        return load_separated_solo(database, piece_id)
    except UserError as error:
        raise UserError(
            f"only the notes of an unaccompanied solo can be moved ({error})"
        ) from error


def _parse_move(text: str, solo: Score) -> tuple[int, StreamName | None]:
    match = MOVE_PATTERN.fullmatch(text.strip())
    streams: dict[str, StreamName | None] = {stream: stream for stream in STREAM_NAMES}
    streams[AUTO_STREAM] = None
    if not match or match["stream"] not in streams:
        raise UserError(
            f"{text!r} is not a move: write BAR:BEAT=LINE, such as 5:2.25=alto, or in a chord "
            f"BAR:BEAT:NOTE=LINE, such as 42:1:B3=tenor. The lines are {', '.join(streams)}"
        )
    rows = np.flatnonzero(solo.notes.onset == parse_bar_position(match["position"], solo.bars))
    if not len(rows):
        raise UserError(f"no note begins at {match['position']}")
    names = np.array(format_note_names(solo.notes[rows]))
    candidates = rows[names == match["name"] if match["name"] else solo.notes.duration[rows] > 0]
    if not len(candidates) or (len(candidates) > 1 and not match["name"]):
        example = f"{match['position']}:{names[0]}={match['stream']}"
        raise UserError(f"{match['position']} has {', '.join(names)}: name one, as in {example}")
    return int(candidates[-1]), streams[match["stream"]]
