"""Importing a part edited in a notation program, or the second voice of any duet."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import PurePath

import numpy as np
from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.io.load import convert_to_documents, parse_document, serialize_xml
from analysis.io.musicxml.reader import Element
from analysis.rendering.duet_extraction import (
    copy_first_parts,
    remove_octaves,
    select_voice_notes,
    shift_notes,
)
from analysis.rendering.edits.comparison import Duet
from analysis.score.limits import MAX_PARTS
from analysis.score.note_comparison import compute_note_similarity, compute_solo_similarity
from analysis.score.table import Score
from app.services.corpus import DEFAULT_CORPUS, ImportBatch, ScoreFile
from app.services.edit_comparison import (
    MIN_PARENT_SIMILARITY,
    EditComparison,
    compare_with_exports,
    estimate_key_shift,
    rank_voices,
)
from app.services.licences import LicenceTable
from store.database import Database
from store.queries.pieces import Piece, find_pieces_by_length, find_pieces_by_reference, get_piece
from store.queries.sources import save_source
from store.queries.voices import StoredVoice, get_voice, list_latest_voices
from store.queue.runs import JobOutcome, JobSpec
from worker.job import collect_results
from worker.scores import load_score
from worker.tasks.editing import ImportEditPayload, ImportEditResult

# Minimum fraction of onsets that a file's solo must share with a stored piece to match it.
MIN_SOLO_SIMILARITY = 0.9
# The lower threshold that applies when the user specifies the voice.
MIN_NAMED_SOLO_SIMILARITY = 0.5
# Minimum fraction of onsets that a part with no solo must share with a stored voice.
MIN_PART_SIMILARITY = 0.6


def build_edit_import_job(
    database: Database, file: ScoreFile, voice_id: int | None = None
) -> JobSpec:
    """Return the job that stores the voice in `file`, after importing its solo if that is new."""
    path = PurePath(file.label)
    try:
        document, *extra_documents = convert_to_documents(file.content, path.name)
        if extra_documents:
            raise UserError("it holds several pieces; give each its own file")
        duet = Duet.from_root(parse_document(document))
        with database.read() as connection:
            if not voice_id and len(duet.score.parts) == 1:
                if not (voice := find_source_voice(connection, duet)):
                    raise UserError(
                        "it has one part, which is like no stored voice: "
                        "give the whole duet, or its voice as --voice N"
                    )
                piece: Piece | None = get_piece(connection, voice.piece_id)
            elif voice_id:
                piece = _load_matching_piece(connection, duet.score, voice_id)
            else:
                piece = _find_stored_solo(connection, duet)
        edit = (
            compare_with_exports(database, piece, duet, voice_id) if piece else EditComparison(duet)
        )
    except UserError as error:
        raise type(error)(f"{file.label}: {error}") from error
    import_jobs = [] if piece else _build_solo_import_jobs(database, path.stem, *duet)
    with database.write() as connection:
        source = save_source(connection, serialize_xml(edit.duet.root))
    payload = ImportEditPayload(
        source,
        path.name,
        piece and piece.id,
        edit.parent_id,
        edit.shift,
        edit.edited_bars,
        edit.change,
        edit.changes_score,
    )
    return payload.to_job_spec(file.label, *import_jobs)


def collect_edit_remarks(outcomes: Sequence[JobOutcome]) -> list[str]:
    """Return the messages on what the run's edit imports stored and omitted."""
    return [*result.remarks for result in collect_results(outcomes, ImportEditResult)]


class DuetImportBatch(ImportBatch):
    """An import batch that diverts duets of stored pieces to `duets` instead of importing them.

    Files for a named corpus are always imported as pieces.
    """

    def __init__(
        self, database: Database, corpus: str = DEFAULT_CORPUS, *, upbeat: str | None = None
    ) -> None:
        super().__init__(database, corpus, upbeat=upbeat)
        self.duets: list[tuple[ScoreFile, Piece]] = []

    def add_contents(
        self, files: Iterable[ScoreFile], licences: LicenceTable | None = None
    ) -> None:
        super().add_contents(self._filter_out_duets(files), licences)

    def build_edit_import_jobs(self) -> list[JobSpec]:
        return [build_edit_import_job(self.database, file) for file, _ in self.duets]

    def _filter_out_duets(self, files: Iterable[ScoreFile]) -> Iterator[ScoreFile]:
        for file in files:
            if self.corpus == DEFAULT_CORPUS and (
                piece := self._find_accompanied_piece(file.content)
            ):
                self.duets.append((file, piece))
            else:
                yield file

    def _find_accompanied_piece(self, content: bytes) -> Piece | None:
        if content.count(b"<score-part ") == 1:  # the common case; skips parsing
            return None
        # An unreadable file is reported later by its extraction job.
        with suppress(UserError), self.database.read() as connection:
            root = parse_document(content)
            if root.find("part[2]") is None:
                return None
            duet = Duet.from_root(root)
            if piece := _find_stored_solo(connection, duet):
                semitones = match_solo(duet.score, load_score(connection, piece))[1]
                # A larger ensemble is another piece, unless it ends with a stored voice.
                is_duet = len(duet.score.parts) == piece.parts + 1
                for similarity, _ in rank_voices(connection, piece, duet, semitones):
                    if is_duet or similarity >= MIN_PARENT_SIMILARITY:
                        return piece
        return None


def _find_stored_solo(connection: Connection, duet: Duet) -> Piece | None:
    """Return the stored piece that matches the solo of `duet` in any key, or None.

    Ties go to a piece in the duet's key, then to the piece whose voice is most similar to the
    duet's, then to the latest voice.
    """
    candidates = list_pieces_of_length(connection, duet.score, range(1, len(duet.score.parts)))
    matches: dict[str, tuple[float, int]] = {}  # (similarity, semitones) by document
    for piece in {piece.document: piece for piece in candidates}.values():
        with suppress(UserError):
            similarity, semitones = match_solo(duet.score, load_score(connection, piece))
            if similarity >= MIN_SOLO_SIMILARITY:
                matches[piece.document] = similarity, semitones

    def rank_piece(piece: Piece) -> tuple[bool, float, int, bool, float, int]:
        similarity, semitones = matches[piece.document]
        ranked = rank_voices(connection, piece, duet, semitones)
        voice_similarity = ranked[0][0] if ranked else 0
        latest_id = max((voice.id for _, voice in ranked), default=piece.id)
        return bool(ranked), similarity, piece.parts, not semitones, voice_similarity, latest_id

    pieces = [piece for piece in candidates if piece.document in matches]
    return pieces[0] if len(pieces) == 1 else max(pieces, key=rank_piece, default=None)


def list_pieces_of_length(connection: Connection, score: Score, part_counts: range) -> list[Piece]:
    return find_pieces_by_length(connection, int((score.bars.offset == 0).sum()), part_counts)


def match_solo(duet: Score, piece: Score) -> tuple[float, int]:
    """Return the similarity of the duet's first parts to `piece`, and their shift in semitones."""
    semitones, fifths = estimate_key_shift(piece, duet)
    transposed = replace(piece, notes=shift_notes(piece.notes, semitones, fifths))
    return compute_solo_similarity(duet, transposed), semitones


def find_source_voice(connection: Connection, part: Duet) -> StoredVoice | None:
    """Return the voice that the one-part score `part` is an edit of, or None.

    A score that is at least as similar to a stored solo is a copy of that solo instead.
    """
    notes = select_voice_notes(part.score)
    matches: list[tuple[float, StoredVoice]] = []
    solo_similarity = 0.0
    for piece in list_pieces_of_length(connection, part.score, range(1, MAX_PARTS)):
        if not list_latest_voices(connection, piece.id, 1):
            continue
        with suppress(UserError):
            solo = load_score(connection, piece)
            if np.array_equal(solo.bars.duration, part.score.bars.duration):
                semitones, _ = estimate_key_shift(solo, part.score)
                pair = shift_notes(solo.notes.drop_grace_notes(), semitones, 0), notes
                if semitones:
                    pair = remove_octaves(pair[0]), remove_octaves(pair[1])
                solo_similarity = max(solo_similarity, compute_note_similarity(*pair))
                matches.append(rank_voices(connection, piece, part, semitones)[0])
    similarity, voice = max(matches, key=lambda m: (m[0], m[1].id), default=(0, None))
    return voice if similarity >= MIN_PART_SIMILARITY and similarity > solo_similarity else None


def _load_matching_piece(connection: Connection, duet: Score, voice_id: int) -> Piece:
    piece = get_piece(connection, get_voice(connection, voice_id).piece_id)
    stored_score = load_score(connection, piece)
    hint = "leave out --voice to store it as a new piece"
    if not np.array_equal(duet.bars.duration, stored_score.bars.duration):
        raise UserError(
            f"its bars are not those of {piece.name}, which voice {voice_id} is for; {hint}"
        )
    if len(duet.parts) == 1:  # a voice may double its solo at the octave
        similarity = compute_solo_similarity(duet, stored_score)
    else:
        similarity, _ = match_solo(duet, stored_score)
    has_solo = similarity >= MIN_NAMED_SOLO_SIMILARITY
    if has_solo and len(duet.parts) <= piece.parts:
        raise UserError(f"it is {piece.name} alone, with no second voice")
    if not has_solo and len(duet.parts) > 1:
        raise UserError(f"its solo is not {piece.name}, which voice {voice_id} is for; {hint}")
    return piece


def _build_solo_import_jobs(
    database: Database, stem: str, root: Element, duet: Score
) -> list[JobSpec]:
    """Return jobs that import the solo under an unused name, so that it supersedes no piece."""
    with database.read() as connection:
        names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
        for name in names:
            if not find_pieces_by_reference(connection, f"{DEFAULT_CORPUS}/{name}"):
                break
    batch = ImportBatch(database)
    solo = serialize_xml(copy_first_parts(root, len(duet.parts) - 1))
    batch.add_contents([ScoreFile(f"{name}.musicxml", solo)])
    return batch.jobs
