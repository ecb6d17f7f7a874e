"""Routing an uploaded part or RomanText file to the stored piece that it belongs to."""

import re
from contextlib import suppress
from pathlib import PurePath

from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.evaluation.analysis_agreement import compute_chord_tone_fraction
from analysis.harmony.annotations.files import read_labels
from analysis.io.catalogue import build_movement_key
from analysis.io.load import convert_to_documents, parse_document
from analysis.rendering.edits.comparison import Duet
from analysis.score.limits import MAX_PARTS
from app.services.corpus import ScoreFile
from app.services.revise import build_edit_import_job, find_source_voice
from store.database import Database
from store.names import normalize_unicode
from store.queries.pieces import (
    Piece,
    find_pieces_by_length,
    list_corpus_pieces,
    load_corpus_totals,
)
from store.queries.sources import load_source, save_source
from store.queue.runs import JobSpec
from worker.scores import load_score
from worker.tasks.editing import ImportEditPayload
from worker.tasks.labels import MIN_CHORD_TONE_FRACTION

MUSICXML_SUFFIXES = (".musicxml", ".xml", ".mxl")
ROMANTEXT_BAR_PATTERN = re.compile(rb"(?m)^[ \t]*m(?:\d{1,5}[a-z]?-)?(\d{1,5})")
ROMANTEXT_TITLE_PATTERN = re.compile(rb"(?im)^[ \t]*(?:Title|Piece):(.*)$")
# The fraction of notes in its chords by which labels match a piece of another name and title.
MIN_UNNAMED_CHORD_TONE_FRACTION = 0.7


def build_upload_job(database: Database, file: ScoreFile) -> JobSpec | None:
    """Return the job that stores `file` with its piece; None if it is no part or labels of one."""
    path = PurePath(normalize_unicode(file.label))
    if path.suffix.lower() == ".rntxt":
        with database.read() as connection:
            piece = _find_labelled_piece(connection, path, file.content)
        if piece is None:
            return None
        with database.write() as connection:
            source = save_source(connection, file.content)
        payload = ImportEditPayload(source, path.name, piece.id, is_labels=True)
        return payload.to_job_spec(file.label)
    voice = None
    if path.suffix.lower() in MUSICXML_SUFFIXES:
        # An unreadable file is reported later by its extraction job.
        with suppress(UserError), database.read() as connection:
            root = parse_document(convert_to_documents(file.content, path.name)[0])
            if len(root.findall("part")) == 1:
                voice = find_source_voice(connection, Duet.from_root(root))
    return build_edit_import_job(database, file) if voice else None


def _find_labelled_piece(connection: Connection, path: PurePath, content: bytes) -> Piece | None:
    """Return the piece that the RomanText `content` fits best, by name, title or bar count.

    Raise `UserError` if a piece has the name of `path` and the labels fit no piece.
    """
    corpora = [row["corpus"] for row in load_corpus_totals(connection)]
    pieces = [piece for corpus in corpora for piece in list_corpus_pieces(connection, corpus)]
    keys = {build_movement_key(stem) for stem in (path.stem, path.name.partition(".")[0])}
    titles = {t.decode(errors="replace").strip() for t in ROMANTEXT_TITLE_PATTERN.findall(content)}
    last_bar = max(map(int, ROMANTEXT_BAR_PATTERN.findall(content)), default=0)
    same_length = {
        piece.id
        for bar_count in (last_bar, last_bar + 1)
        for piece in find_pieces_by_length(connection, bar_count, range(1, MAX_PARTS + 1))
    }
    named = [piece for piece in pieces if build_movement_key(piece.stem) in keys]
    groups = (
        (named, MIN_CHORD_TONE_FRACTION),
        ([piece for piece in pieces if piece.title in titles], MIN_UNNAMED_CHORD_TONE_FRACTION),
        ([piece for piece in pieces if piece.id in same_length], MIN_UNNAMED_CHORD_TONE_FRACTION),
    )
    problems: dict[Piece, str] = {}
    for candidates, min_fraction in groups:
        fractions = {}
        for piece in candidates:
            # A piece that was itself imported from RomanText is corrected by a new import.
            if ROMANTEXT_BAR_PATTERN.search(load_source(connection, piece.source)):
                continue
            try:
                score = load_score(connection, piece)
                fraction = compute_chord_tone_fraction(score, read_labels(content, score.bars))
            except UserError as error:
                problems.setdefault(piece, str(error))
                continue
            if fraction >= min_fraction:
                fractions[piece] = fraction
            problem = f"{fraction:.0%} of its notes are in these chords; the minimum is"
            problems.setdefault(piece, f"{problem} {min_fraction:.0%}")
        if fractions:
            return max(fractions, key=lambda piece: (fractions[piece], piece.id))
    for piece in named:
        if piece in problems:
            raise UserError(f"{path.name} does not fit {piece.label}: {problems[piece]}")
    return None
