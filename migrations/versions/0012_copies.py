"""Record each piece's source path. Corrected files supersede, and duplicate names are qualified.

This is the import rule of release 0.2.0, as it applies to a store of schema 0006, which has no
labels, moved notes or edited titles.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import count
from pathlib import Path, PurePath

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

NEW_COLUMNS = ("file_stem", "tune", "read_by")
OLD_COLUMNS = ("id", "corpus", "name", "title", "licence", "source", "path", "superseded")
CHORALE_NAME = re.compile(r"BWV[ _]?(\d+(?:\.\d+)?)(-a)?(?!\w)", re.IGNORECASE)
COMPARED_NOTE_COUNT = 400
MIN_SIMILARITY = 0.7

pieces = sa.table("piece_records", *map(sa.column, OLD_COLUMNS + NEW_COLUMNS))
notes = sa.table("piece_notes", *map(sa.column, ("piece_id", "position", "midi")))


@dataclass(eq=False)
class Piece:
    piece_id: int
    corpus: str
    source: str
    name: str
    title: str
    licence: str
    file_stem: str
    tune: int  # its number in an ABC book; 0 if the file holds one piece
    path: str
    read_by: int  # the id of the job that imported it
    superseded: bool


def upgrade() -> None:
    op.add_column("piece_records", sa.Column("file_stem", sa.Text()))
    op.add_column("piece_records", sa.Column("tune", sa.Integer()))
    op.add_column("piece_records", sa.Column("read_by", sa.Integer()))
    rows = _load_pieces()
    _save_pieces(rows)
    with op.batch_alter_table(
        "piece_records", table_kwargs={"sqlite_autoincrement": True}
    ) as table:
        for name in ("path", *NEW_COLUMNS):
            table.alter_column(name, nullable=False)
        table.drop_constraint("uq_piece_records_corpus_name_source")
        table.create_unique_constraint(
            "uq_piece_records_corpus_file_stem_source_tune",
            ["corpus", "file_stem", "source", "tune"],
        )
        table.create_index("ix_piece_records_corpus_name", ["corpus", "name"])
    corpora = defaultdict(list)
    for row in rows:
        corpora[row.corpus].append(row)
    for corpus in corpora.values():
        _replay_imports(corpus)
    _save_pieces(rows)


def _load_pieces() -> list[Piece]:
    """Return every piece, with the file stem and path that its `extract` job recorded."""
    connection = op.get_bind()
    json = (sa.column(name, sa.JSON) for name in ("payload", "result"))
    jobs = sa.table("jobs", *map(sa.column, ("id", "kind", "state", "label")), *json)
    origins = {}
    for job in connection.execute(
        jobs.select().filter_by(kind="extract", state="done").order_by(jobs.c.id)
    ):
        ids = job.result["piece_ids"]
        for tune, piece_id in enumerate(ids, 1 if len(ids) > 1 else 0):
            origins[piece_id] = job.payload["name"], tune, job.label, job.id
    rows, identities = [], set()
    for piece in connection.execute(pieces.select().order_by(pieces.c.id)):
        stem, tune, path, job_id = origins.get(piece.id, (piece.name, 0, "", 0))
        # One file may have been stored under both Unicode forms of an accent.
        identity = piece.corpus, _normalize_text(stem), piece.source, tune
        is_duplicate = identity in identities
        identities.add(identity)
        rows.append(
            Piece(
                piece_id=piece.id,
                corpus=piece.corpus,
                source=piece.source,
                name=_normalize_text(piece.name),
                title=(piece.title == piece.name and _find_hymn_title(piece.name)) or piece.title,
                licence=piece.licence,
                file_stem=f"{stem}/{piece.id}" if is_duplicate else _normalize_text(stem),
                tune=tune,
                path=str(PurePath(_normalize_text(path))),
                read_by=job_id,
                superseded=is_duplicate,
            )
        )
    return rows


def _save_pieces(rows: list[Piece]) -> None:
    if rows:
        update = pieces.update().where(pieces.c.id == sa.bindparam("piece_id"))
        op.get_bind().execute(update, [vars(row) for row in rows])


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _find_hymn_title(name: str) -> str | None:
    match, titles = CHORALE_NAME.match(name), _load_hymn_titles()
    return match and (titles.get(match[1] + (match[2] or "")) or titles.get(match[1]))


@cache
def _load_hymn_titles() -> dict[str, str]:
    lines = Path(__file__).with_name("0012_hymns.tsv").read_text("utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def _replay_imports(corpus: list[Piece]) -> None:
    """Import the files that share a stem again, in the order of their jobs."""
    files = dict.fromkeys((row.read_by, row.file_stem, row.source, row.path) for row in corpus)
    file_counts = Counter(stem for _, stem, _, _ in files)
    for row in corpus:
        row.superseded |= file_counts[row.file_stem] > 1
    for job_id, stem, source, path in sorted(files, key=lambda file: file[0]):
        if file_counts[stem] > 1:
            copies = [row for row in corpus if row.file_stem == stem]
            imported = [row for row in copies if row.source == source]
            others = [row for row in copies if row.source != source and not row.superseded]
            _register_import(corpus, imported, others, path, job_id)


def _register_import(
    corpus: list[Piece], imported: list[Piece], others: list[Piece], path: str, job_id: int
) -> None:
    """Make the pieces of one file current. `others` are the current pieces with its stem."""
    replaced = _find_replaced(path, imported, others)
    known_paths = [row.path for row in replaced or imported if not row.superseded]
    full_path = next((p for p in [*known_paths, path] if PurePath(p).is_absolute()), path)
    predecessors = _match_predecessors(imported, replaced)
    rivals = [row for row in others if not row.tune and row not in replaced]
    for row in replaced:
        row.superseded = True
    for row in imported:
        was_current = not row.superseded
        if row.superseded or _share_suffix(row.path, path):
            row.superseded, row.path, row.read_by = False, full_path, job_id
        if was_current:
            for old in replaced:
                old.name = row.name if old.tune == row.tune else old.name
        elif predecessor := predecessors.get(row):
            row.name = predecessor.name
            if _compute_similarity(row, predecessor) >= MIN_SIMILARITY:
                row.licence = row.licence or predecessor.licence
        else:
            _assign_names(corpus, row, [] if row.tune else rivals)


def _find_replaced(path: str, imported: list[Piece], others: list[Piece]) -> list[Piece]:
    """Return the pieces at the same absolute path, else those of the most similar file."""
    same_path = [old for old in others if old.path == path and PurePath(path).is_absolute()]
    if same_path or not imported[0].superseded:
        return same_path
    similarity = {
        old.source: _compute_similarity(new, old)
        for old in others
        for new in imported
        if new.tune == old.tune and _share_suffix(path, old.path)
    }
    best = max(similarity, key=lambda source: similarity[source], default="")
    return [old for old in others if old.source == best and similarity[best] >= MIN_SIMILARITY]


def _match_predecessors(imported: list[Piece], replaced: list[Piece]) -> dict[Piece, Piece]:
    """Map each imported piece to the one it replaces: in a book by name, else by tune number."""
    by_name = {old.name: old for old in replaced}
    matches = {new: by_name.pop(new.name) for new in imported if new.tune and new.name in by_name}
    by_tune = {old.tune: old for old in by_name.values()}
    for new in imported:
        old = None if new in matches else by_tune.get(new.tune)
        if old and (not new.tune or _compute_similarity(new, old) >= MIN_SIMILARITY):
            matches[new] = old
    return matches


def _share_suffix(first_path: str, second_path: str) -> bool:
    first, second = (
        [part for part in reversed(PurePath(path).parts) if part != ".."]
        for path in (first_path, second_path)
    )
    return all(a == b for a, b in zip(first, second, strict=False))


def _compute_similarity(first: Piece, second: Piece) -> float:
    """Return the fraction of opening pitch classes that two pieces share, in order."""
    opening = sa.select(notes.c.midi).order_by(notes.c.position).limit(COMPARED_NOTE_COUNT)
    a, b = (
        [midi % 12 for midi in op.get_bind().scalars(opening.filter_by(piece_id=row.piece_id))]
        for row in (first, second)
    )
    return SequenceMatcher(None, a, b, autojunk=False).ratio()


def _assign_names(corpus: list[Piece], new: Piece, rivals: list[Piece]) -> None:
    """Name `new` and its `rivals` by the shortest path suffixes that distinguish them."""
    candidates = {row: _list_names(row.file_stem, row.path) for row in (*rivals, new)}
    base_name, new.name = new.name if new.tune else new.file_stem, ""
    if new.tune:
        candidates[new] = [base_name, f"{new.file_stem}/{base_name}"]
    claim_counts = Counter(name for names in candidates.values() for name in names)

    def is_free(name: str) -> bool:
        return not any(row.name == name and not row.superseded for row in corpus)

    def choose_name(row: Piece) -> str | None:
        unique = (name for name in candidates[row] if claim_counts[name] == 1)
        return next((name for name in unique if name == row.name or is_free(name)), None)

    for rival in rivals:
        old_name, new_name = rival.name, choose_name(rival) or rival.name
        if new_name != old_name:
            for row in corpus:
                row.name = new_name if row.name == old_name else row.name
    numbered = (base_name + f"-{number}" * (number > 1) for number in count(1))
    new.name = choose_name(new) or next(filter(is_free, numbered))


@cache
def _list_names(stem: str, file_path: str) -> list[str]:
    """Return `stem` under ever more of its directories, then the same with the file's suffix."""
    path = PurePath(file_path)
    directories = [part for part in path.parent.parts if part not in (path.anchor, "..")]
    return [
        "/".join([*directories[first:], name])
        for name in dict.fromkeys([stem, stem + path.suffix])
        for first in range(len(directories), -1, -1)
    ]
