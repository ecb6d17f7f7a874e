"""Parsing the MusicXML of stored pieces."""

from typing import Any

from sqlalchemy import Connection

from analysis.figured_bass.figure_table import read_figured_example
from analysis.figured_bass.texture import FiguredExample
from analysis.io.catalogue import find_hymn_title, infer_catalogue_entry
from analysis.io.load import parse_document
from analysis.io.musicxml.headings import set_headings
from analysis.io.musicxml.reader import Element, read_score
from analysis.score.table import Score
from store.queries.pieces import Piece, load_piece_edits
from store.queries.sources import load_source


def extract_piece_metadata(name: str, root: Element, score: Score) -> dict[str, Any]:
    """Return the columns of `pieces` that are derived from the score."""
    bars = score.bars
    return {
        "name": name,
        "title": score.title or find_hymn_title(name) or name,
        "composer": score.composer,
        **infer_catalogue_entry(name, root, score)._asdict(),
        "parts": len(score.parts),
        "bars": int((bars.offset == 0).sum()),
        "time_signature": f"{bars.beats[0]}/{bars.beat_type[0]}",
        "key_signature": int(bars.fifths[0]),
        "licence": (root.findtext("identification/rights") or "").strip(),
    }


def load_document(connection: Connection, piece: Piece) -> Element:
    """Load the piece's MusicXML, with the title and composer that the user has set."""
    root = parse_document(load_source(connection, piece.document))
    edits = load_piece_edits(connection, piece.id)
    override_title = "title" in edits or piece.title == find_hymn_title(piece.stem)
    set_headings(
        root, title=piece.title if override_title else None, composer=edits.get("composer")
    )
    return root


def load_score(connection: Connection, piece: Piece) -> Score:
    """Load the score without user edits, so that derived data depends only on the file."""
    return load_document_score(connection, piece.document)


def load_document_score(connection: Connection, document: str) -> Score:
    return read_score(parse_document(load_source(connection, document)))


def load_figured_example(connection: Connection, piece: Piece) -> FiguredExample:
    return read_figured_example(load_document(connection, piece))
