"""Editing, renaming and removing pieces and corpora."""

import unicodedata
from collections.abc import Mapping, Sequence

from analysis.errors import NotFoundError, UserError
from app.services import queries
from app.services.voice_library import describe_voice
from store.database import Database
from store.names import normalize_unicode, validate_name
from store.queries import editing, pieces
from store.queries.editing import RemovalCounts
from store.queries.pieces import Piece, list_corpus_pieces

MAX_FIELD_LENGTH = 255


def validate_corpus_name(text: str) -> str:
    return validate_name(text, "corpus", punctuation=" ._-")


def find_unique_piece(database: Database, reference: str) -> Piece:
    """Return the only piece matching `reference`. Edits, unlike reads, need a unique match."""
    with database.read() as connection:
        matches = pieces.find_pieces_by_reference(connection, reference)
    if len(matches) > 1:
        raise pieces.build_ambiguous_piece_error(matches)
    if not matches:
        raise NotFoundError(f"there is no piece {reference!r}")
    return matches[0]


def edit_piece(database: Database, piece_id: int, changes: Mapping[str, str | None]) -> None:
    """Set any of `name`, `title`, `composer` and `licence`; None leaves a field unchanged."""
    values = {
        field: _validate_field(field, text) for field, text in changes.items() if text is not None
    }
    if not values:
        raise UserError("give a new name, title, composer or licence")
    with database.write() as connection:
        editing.edit_piece(connection, piece_id, values)


def rename_corpus(database: Database, corpus: str, name: str) -> str:
    """Rename `corpus` to `name`, and return the normalized new name."""
    name = validate_corpus_name(name)
    with database.write() as connection:
        editing.rename_corpus(connection, list_corpus_pieces(connection, corpus)[0].corpus, name)
    return name


def remove_pieces(database: Database, piece_ids: Sequence[int], *, dry_run: bool) -> RemovalCounts:
    with database.read() if dry_run else database.write() as connection:
        return editing.remove_pieces(connection, piece_ids, dry_run=dry_run)


def remove_corpus(database: Database, corpus: str, *, dry_run: bool) -> RemovalCounts:
    with database.read() if dry_run else database.write() as connection:
        stored_name = list_corpus_pieces(connection, corpus)[0].corpus
        return editing.remove_corpus(connection, stored_name, dry_run=dry_run)


def describe_removal(removal: RemovalCounts) -> str:
    """Format the counts of `removal`, naming its curated voices and its analysts."""
    voice_list = ", ".join(map(describe_voice, removal.curated_voices))
    label_list = ", ".join(
        f"{analyst} on {names[0] if len(names) == 1 else f'{len(names)} pieces'}"
        for analyst, names in removal.labelled_pieces.items()
    )
    counts = (
        (removal.pieces, "piece", "pieces", ""),
        (removal.superseded_copies, "earlier version", "earlier versions", ""),
        (removal.voices, "voice", "voices", voice_list and f" [including {voice_list}]"),
        (removal.expert_analyses, "analysis", "analyses", f" [the labels of {label_list}]"),
        (removal.moves, "moved note", "moved notes", ""),
    )
    *others, last = (
        f"{count} {singular if count == 1 else plural}{details}"
        for count, singular, plural, details in counts
        if count
    )
    return f"{', '.join(others)} and {last}" if others else last


def _validate_field(field: str, text: str) -> str:
    text = normalize_unicode(text).strip()
    categories = set(map(unicodedata.category, text))
    if categories & {"Cc", "Cs", "Cn"} or len(text) > MAX_FIELD_LENGTH:
        raise UserError(f"a {field} is one line of up to {MAX_FIELD_LENGTH} characters")
    if not text and field in ("name", "title"):
        raise UserError(f"a {field} cannot be empty")
    if field == "name" and ("/" in text or not text.strip(".")):
        raise UserError("a name cannot hold '/', or be only dots")
    return text


def list_corpus_names(database: Database) -> list[str]:
    return [row["corpus"] for row in queries.load_corpus_totals(database)]
