"""Matching analysts' label files to pieces, and attaching and removing labels."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from analysis.errors import NotFoundError, UserError
from analysis.evaluation.analysis_agreement import compute_chord_tone_fraction
from analysis.harmony.annotations.files import LABEL_SUFFIXES, parse_analyst_name, read_labels
from analysis.io.catalogue import build_movement_key
from analysis.io.load import read_file
from app.services.corpus import list_input_files
from store.database import Database
from store.names import normalize_unicode, validate_name
from store.queries import analyses
from store.queries.pieces import Piece, get_current_piece_id
from worker.scores import load_score
from worker.tasks.labels import MIN_CHORD_TONE_FRACTION, add_label_layer, replace_labels

# Files in a DCML or other corpus directory that do not contain labels.
NON_LABEL_FILE_PATTERN = re.compile(
    r".*\.(notes|measures|chords|rests|events)\.tsv|(metadata|licences|kinds)\.tsv|(readme|licen[cs]e)\.txt",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


class Attachment(NamedTuple):
    piece_id: int
    piece: str
    analyst: str
    outcome: str  # "attached", "superseded" or "unchanged"


@dataclass(frozen=True)
class LabelHistoryEntry:
    state: int
    analyst: str
    attached_at: datetime
    files: int  # how many label files it combines
    current: bool


class LabelFiles:
    """A set of label files, matched to pieces by name."""

    def __init__(self, paths: Iterable[Path]) -> None:
        paths = list(dict.fromkeys(paths))
        self.explicit_paths = {path for path in paths if not path.is_dir()}
        self.paths = [
            file
            for path in paths
            for file in list_input_files(path, LABEL_SUFFIXES)
            if file in self.explicit_paths or not NON_LABEL_FILE_PATTERN.fullmatch(file.name)
        ]
        self._by_movement: dict[object, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_movement[build_movement_key(_normalize_stem(path))].append(path)

    def find_for_piece(self, piece: Piece) -> Path | None:
        """Return the file for `piece`, preferring explicit paths and then exact name matches."""
        candidates = self._by_movement[build_movement_key(piece.stem)]
        candidates = [path for path in candidates if path in self.explicit_paths] or candidates
        exact_matches = [path for path in candidates if _normalize_stem(path) == piece.stem]
        candidates = exact_matches or candidates
        if candidates[1:] and len({read_file(path) for path in candidates}) > 1:
            raise UserError(
                f"{piece.name}: {candidates[0]} and {candidates[1]} both fit it; give only one"
            )
        return candidates[0] if candidates else None

    def match_pieces(self, pieces: Sequence[Piece]) -> dict[Piece, Path]:
        """Map `pieces` to files. A single explicit file matches a single piece by any name."""
        if len(pieces) == len(self.paths) == len(self.explicit_paths) == 1:
            return {pieces[0]: self.paths[0]}
        return {piece: path for piece in pieces if (path := self.find_for_piece(piece))}


def _normalize_stem(path: Path) -> str:
    return normalize_unicode(path.stem).partition(".harmonies")[0]


def resolve_analyst_name(content: bytes, override: str | None) -> str:
    """Return the validated `override`, or else the analyst named in `content`."""
    if not (name := (override or "").strip() or parse_analyst_name(content)):
        raise UserError("the file names no analyst: give a name with --analyst")
    return validate_name(name, "analyst's", punctuation=" .-_'&")


def attach_analyst_labels(
    database: Database,
    piece: Piece,
    content: bytes,
    analyst: str | None,
    file_name: str = "the uploaded labels",
) -> Attachment:
    """Replace the analyst's labels in the bars that `content` covers, unless it is invalid."""
    with database.read() as connection:
        score = load_score(connection, piece)
    analysis = read_labels(content, score.bars, file_name)
    chord_tone_fraction = compute_chord_tone_fraction(score, analysis)
    name = resolve_analyst_name(content, analyst)
    if chord_tone_fraction < MIN_CHORD_TONE_FRACTION:
        log.warning(
            "%s: only %.0f%% of its notes are in the chords of %s. Is that for this edition?",
            *(piece.name, 100 * chord_tone_fraction, file_name),
        )
    with database.write() as connection:
        outcome = add_label_layer(connection, piece, score, name, content)
    return Attachment(piece.id, piece.name, name, outcome)


def attach_label_files(
    database: Database, files: LabelFiles, pieces: Sequence[Piece], analyst: str | None
) -> Iterator[Attachment | UserError]:
    """Yield an Attachment or a UserError for each file; a failure does not stop the rest."""
    pairs = files.match_pieces(pieces)
    for piece, path in pairs.items():
        try:
            yield attach_analyst_labels(database, piece, read_file(path), analyst, str(path))
        except UserError as error:
            yield UserError(f"{path}: {error}")
    unused = sorted({*files.paths} - {*pairs.values()})
    for path in (path for path in unused if path in files.explicit_paths):
        yield UserError(f"{path}: no piece has this name; say which it is for with --piece")
    if not pairs and not files.explicit_paths:
        yield UserError("no piece has the name of any of these files")
    elif unmatched := [path for path in unused if path not in files.explicit_paths]:
        log.warning("%d of the files fit no piece, such as %s.", len(unmatched), unmatched[0])


def filter_labelled_pieces(
    database: Database, pieces: Sequence[Piece], analyst: str
) -> list[Piece]:
    """Return the `pieces` that have labels by `analyst`; raise UserError if there are none."""
    name = normalize_unicode(analyst)
    with database.read() as connection:
        labelled = [
            p for p in pieces if name and name in analyses.load_current_analyses(connection, p.id)
        ]
    if not labelled:
        raise NotFoundError(f"there is no analysis by {analyst!r} here; see `analysis list`")
    return labelled


def remove_labels(database: Database, pieces: Sequence[Piece], analyst: str) -> None:
    """Remove `analyst`'s labels. Voices generated from them keep their notes and harmony."""
    with database.write() as connection:
        for piece in sorted(filter_labelled_pieces(database, pieces, analyst)):
            current = analyses.lock_analyses(connection, piece.id)
            if analysis := current.get(normalize_unicode(analyst)):
                analyses.retire_analysis(connection, analysis)


def list_label_history(database: Database, piece_id: int) -> list[LabelHistoryEntry]:
    """Return each state that the analysts' labels of a piece have had, oldest first."""
    with database.read() as connection:
        states = analyses.list_label_states(connection, get_current_piece_id(connection, piece_id))
    return [
        LabelHistoryEntry(s.id, s.analyst, s.attached_at, len(s.layers), s.current) for s in states
    ]


def restore_labels(database: Database, piece: Piece, state_id: int) -> Attachment:
    """Make a state from `list_label_history` its analyst's current labels."""
    with database.write() as connection:
        piece_id = get_current_piece_id(connection, piece.id)
        states = {state.id: state for state in analyses.list_label_states(connection, piece_id)}
        if not (state := states.get(state_id)):
            stored = ", ".join(map(str, states)) or "none"
            raise NotFoundError(f"{piece.label} has no label state {state_id} (stored: {stored})")
        score = load_score(connection, piece)
        outcome = replace_labels(connection, piece, score, state.analyst, state.layers)
    return Attachment(piece.id, piece.name, state.analyst, outcome)
