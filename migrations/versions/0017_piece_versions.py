"""A superseded copy becomes an earlier version of its piece, or a piece if it is other music.

Also delete the files that were kept only because a model was fitted on them.
"""

from collections import defaultdict
from difflib import SequenceMatcher
from itertools import count
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"
views = {"pieces": "03ede818", "voices": "4da07a6c"}

COMPARED_NOTE_COUNT = 400
MIN_SIMILARITY = 0.7
NEW_COLUMNS = ("version_of", "version_number", "upbeat", "imported_corpus")


def _define_table(name: str, *columns: str, json: tuple[str, ...] = ()) -> sa.TableClause:
    json_columns = (sa.column(column, sa.JSON(none_as_null=True)) for column in json)
    return sa.table(name, *map(sa.column, columns), *json_columns)


pieces = _define_table(
    "piece_records",
    *("id", "corpus", "name", "source", "document", "superseded", "read_by", *NEW_COLUMNS),
    json=("edits",),
)
notes = _define_table("piece_notes", "piece_id", "position", "onset", "midi")
moves = _define_table("moved_notes", "piece_id", "onset", "midi", "twin")
analyses = _define_table(
    "analysis_records", "piece_id", "analyst", "current", "source", "revision", json=("layers",)
)
jobs = _define_table("jobs", "id", "kind", "state", json=("payload",))


def upgrade() -> None:
    op.add_column("analysis_records", sa.Column("layers", sa.JSON(none_as_null=True)))
    for column in (
        sa.Column("version_of", sa.Integer()),
        sa.Column("version_number", sa.Integer(), nullable=False, server_default="1"),
        sa.Column("upbeat", sa.BigInteger()),
        sa.Column("imported_corpus", sa.Text()),
        sa.Column("imported_labels", sa.Text()),
    ):
        op.add_column("piece_records", column)
    rows = [dict(row) for row in op.get_bind().execute(pieces.select().order_by("id")).mappings()]
    _copy_import_options(rows)
    for current, earlier in _group_versions(rows):
        _link_versions(current, earlier)
    if rows:
        changes = [
            {key: row[key] for key in ("name", *NEW_COLUMNS)} | {"row": row["id"]} for row in rows
        ]
        op.get_bind().execute(pieces.update().where(pieces.c.id == sa.bindparam("row")), changes)
    options = {"sqlite_autoincrement": True}
    with op.batch_alter_table("piece_records", table_kwargs=options) as table:
        table.drop_constraint("uq_piece_records_corpus_file_stem_source_tune_document")
        table.drop_column("superseded")
        table.alter_column("imported_corpus", nullable=False)
        table.create_foreign_key(
            "fk_piece_records_version_of", "piece_records", ["version_of"], ["id"]
        )
        for columns in (["version_of"], ["corpus", "file_stem"], ["imported_corpus", "file_stem"]):
            table.create_index(f"ix_piece_records_{'_'.join(columns)}", columns)
    _delete_training_files()


def _copy_import_options(rows: list[dict[str, Any]]) -> None:
    """Set each row's `upbeat` and `imported_corpus` from the job that last imported it."""
    imports = op.get_bind().execute(jobs.select().filter_by(kind="extract"))
    payloads = {job.id: job.payload for job in imports}
    for row in rows:
        payload = payloads.get(row["read_by"], {})
        row["upbeat"] = payload.get("upbeat")
        row["imported_corpus"] = payload.get("corpus", row["corpus"])


def _group_versions(
    rows: list[dict[str, Any]],
) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Return each piece's current row with its earlier ones. Rename rows that become pieces."""
    taken_names = {(row["corpus"], row["name"]) for row in rows if not row["superseded"]}
    by_name: dict[object, list[tuple[dict[str, Any], list[dict[str, Any]]]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (bool(row["superseded"]), -row["read_by"])):
        groups = by_name[row["corpus"], row["name"]]
        for current, earlier in groups if row["superseded"] else ():
            if any(_is_same_music(row, other) for other in (current, *earlier)):
                earlier.append(row)
                break
        else:
            groups.append((row, []))
            if row["superseded"]:
                names = (row["name"] + f"-{number}" * (number > 1) for number in count(1))
                row["name"] = next(n for n in names if (row["corpus"], n) not in taken_names)
                taken_names.add((row["corpus"], row["name"]))
    return [group for groups in by_name.values() for group in groups]


def _is_same_music(first: dict[str, Any], second: dict[str, Any]) -> bool:
    if first["source"] == second["source"]:
        return True
    opening = sa.select(notes.c.midi).order_by(notes.c.position).limit(COMPARED_NOTE_COUNT)
    a, b = (
        [midi % 12 for midi in op.get_bind().scalars(opening.filter_by(piece_id=row["id"]))]
        for row in (first, second)
    )
    return SequenceMatcher(None, a, b, autojunk=False).ratio() >= MIN_SIMILARITY


def _link_versions(current: dict[str, Any], earlier: list[dict[str, Any]]) -> None:
    if not earlier:
        return
    for number, row in enumerate(sorted([current, *earlier], key=lambda row: row["id"]), 1):
        row["version_number"], row["name"] = number, current["name"]
    for row in earlier:
        row["version_of"] = current["id"]
        _restore_label_origin(current, row)
        _deduplicate_moves(current["id"], row["id"])


def _restore_label_origin(current: dict[str, Any], earlier: dict[str, Any]) -> None:
    """Mark labels that were copied from `earlier` to be read against its bars, and realigned."""
    if earlier["read_by"] > current["read_by"] or earlier["id"] > current["id"]:
        return
    connection = op.get_bind()
    query = sa.select(analyses.c.analyst, analyses.c.source).where(analyses.c.source.is_not(None))
    for analyst, source in connection.execute(query.filter_by(piece_id=earlier["id"])).all():
        copied = analyses.update().filter_by(piece_id=current["id"], analyst=analyst, source=source)
        layers = [[source, earlier["document"]]]
        connection.execute(copied.where(analyses.c.current).values(layers=layers, revision=0))


def _deduplicate_moves(current_id: int, earlier_id: int) -> None:
    """Keep each copied move once: on the current version if that has its note, else the earlier.

    A move that only the earlier version has was undone.
    """
    connection = op.get_bind()
    keys = sa.select(moves.c.onset, moves.c.midi, moves.c.twin)
    current_keys, earlier_keys = (
        set(map(tuple, connection.execute(keys.filter_by(piece_id=piece_id))))
        for piece_id in (current_id, earlier_id)
    )
    note_query = sa.select(notes.c.onset, notes.c.midi).filter_by(piece_id=current_id)
    current_notes = set(map(tuple, connection.execute(note_query))) if earlier_keys else set()
    for onset, midi, twin in earlier_keys:
        is_orphan = (onset, midi, twin) in current_keys and (onset, midi) not in current_notes
        piece_id = current_id if is_orphan else earlier_id
        connection.execute(
            moves.delete().filter_by(piece_id=piece_id, onset=onset, midi=midi, twin=twin)
        )


def _delete_training_files() -> None:
    connection = op.get_bind()
    components = _define_table("components", json=("provenance",))
    hashes = {
        piece["sha256"]
        for provenance in connection.scalars(components.select())
        for piece in provenance["pieces"]
    }
    documents = _define_table("lines", "document").c.document
    for column in (pieces.c.source, pieces.c.document, analyses.c.source, documents):
        hashes -= set(connection.scalars(sa.select(column).distinct()))
    unfinished = connection.execute(jobs.select().where(jobs.c.state != "done"))
    hashes -= {job.payload.get("source") for job in unfinished}
    if hashes:
        sources = _define_table("sources", "sha256")
        statement = sources.delete().where(sources.c.sha256 == sa.bindparam("file"))
        connection.execute(statement, [{"file": digest} for digest in hashes])
