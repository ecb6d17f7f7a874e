"""Decide which stored piece, if any, each tune of an imported file is a version of."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.score.alignment import align_scores
from analysis.score.note_comparison import compute_melodic_similarity
from analysis.score.table import Score
from store.queries.piece_versions import PieceVersion, load_candidate_versions
from worker.scores import load_document_score

MAX_COMPARED_NOTES = 400
# Accepts a tune with one wrong note in four. Any two cello suite movements score far lower.
MIN_SIMILARITY = 0.7
# A file of unknown location that lacks more of the bars (and more than one) is an excerpt.
MAX_REMOVED_BAR_FRACTION = 0.1


class ImportedFile(NamedTuple):
    corpus: str
    file_stem: str
    source: str
    path: str
    slicing: str
    missing_paths: tuple[str, ...]  # stored paths that the file may have been moved from
    is_published: bool

    def replaces_file(self, piece: PieceVersion) -> bool:
        """Return whether this file is known to be in the place of the file of `piece`."""
        is_same_path = piece.path == self.path and PurePath(self.path).is_absolute()
        return is_same_path or piece.path in self.missing_paths

    def may_replace_file(self, piece: PieceVersion) -> bool:
        """Like `replaces_file`, but also true if the known parts of a relative path agree."""
        if self.replaces_file(piece):
            return True
        new, old = PurePath(self.path), PurePath(piece.path)
        if (new.is_absolute() and old.is_absolute()) or (old.name and new.suffix != old.suffix):
            return False
        directories = ([p for p in reversed(x.parent.parts) if p != ".."] for x in (new, old))
        return all(a == b for a, b in zip(*directories, strict=False))


class ImportedTune(NamedTuple):
    title: str
    document: str
    score: Score


class Match(NamedTuple):
    piece: PieceVersion  # the current version
    stored: PieceVersion | None  # the version that has the tune's document, if any


def load_candidates(connection: Connection, file: ImportedFile) -> list[PieceVersion]:
    """Return the versions that `file` may match, current ones first.

    A piece is found under the name that its corpus had at its last import, unless the file's
    corpus has candidates or is a published one, which must exist under its own name.
    """
    versions = load_candidate_versions(connection, file.corpus, file.file_stem, file.missing_paths)
    in_corpus = [version for version in versions if version.corpus == file.corpus]
    if in_corpus or file.is_published:
        return in_corpus
    return [version for version in versions if version.slicing == file.slicing]


def match_tunes(
    connection: Connection,
    file: ImportedFile,
    tunes: Mapping[int, ImportedTune],
    versions: Sequence[PieceVersion],
) -> dict[int, Match]:
    """Match `tunes`, by number, to distinct pieces: by hash, then by title and music, or music."""
    unmatched = {version.id: version for version in versions if version.version_of is None}
    located = {id_ for id_, piece in unmatched.items() if file.may_replace_file(piece)}
    versions = sorted(versions, key=lambda version: version.piece_id not in located)
    matches: dict[int, Match] = {}

    def match_by_hash(is_match: Callable[[int, PieceVersion], bool]) -> None:
        for number in sorted(tunes.keys() - matches.keys()):
            for version in versions:
                if version.piece_id in unmatched and is_match(number, version):
                    stored = version if version.document == tunes[number].document else None
                    matches[number] = Match(unmatched.pop(version.piece_id), stored)
                    break

    @cache
    def compute_similarity(number: int, piece: int) -> float:
        with suppress(UserError):  # only an earlier release could parse the stored document
            is_replaced = file.replaces_file(unmatched[piece])
            old = load_stored_score(unmatched[piece].document)
            return compute_version_similarity(old, tunes[number].score, allow_cuts=is_replaced)
        return 0

    @cache
    def load_stored_score(document: str) -> Score:
        return load_document_score(connection, document)

    def match_by_music(*, same_title: bool) -> None:
        pairs = [
            (number, id_)
            for number in sorted(tunes.keys() - matches.keys())
            for id_, piece in unmatched.items()
            if id_ in located and (piece.title == tunes[number].title or not same_title)
        ]
        for number, id_ in sorted(pairs, key=lambda pair: -compute_similarity(*pair)):
            is_free = number not in matches and id_ in unmatched
            if is_free and compute_similarity(number, id_) >= MIN_SIMILARITY:
                matches[number] = Match(unmatched.pop(id_), None)

    def has_same_document(number: int, version: PieceVersion) -> bool:
        is_same_file = version.source == file.source or version.piece_id in located
        return is_same_file and version.document == tunes[number].document

    match_by_hash(lambda n, version: version.piece_id in located and has_same_document(n, version))
    if any(file.replaces_file(piece) for piece in unmatched.values()):
        # A correction takes precedence over an identical file in another directory.
        match_by_music(same_title=True)
    match_by_hash(has_same_document)
    match_by_hash(lambda number, version: (version.source, version.tune) == (file.source, number))
    if len(tunes) > 1:  # spares a book the comparison of every pair
        match_by_music(same_title=True)
    match_by_music(same_title=False)
    return matches


def compute_version_similarity(old: Score, new: Score, *, allow_cuts: bool) -> float:
    """Return a similarity that reaches `MIN_SIMILARITY` if `new` is a version of `old`.

    With `allow_cuts`, either score may lack any number of the other's bars.
    """
    max_removed_count = max(1, MAX_REMOVED_BAR_FRACTION * len(old.bars))
    if not allow_cuts and old.length - new.length > max_removed_count * old.bars.duration.max():
        return 0
    openings = (score.notes.midi[:MAX_COMPARED_NOTES].tolist() for score in (old, new))
    similarity = compute_melodic_similarity(*openings)
    if allow_cuts and similarity < MIN_SIMILARITY <= align_scores(old, new).containment:
        return MIN_SIMILARITY
    return similarity
