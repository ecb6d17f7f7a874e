"""Benchmark inputs at ten times the typical size."""

from copy import deepcopy
from itertools import cycle

from sqlalchemy import func, insert, select

from analysis.io.bundled import list_demo_files
from analysis.io.load import convert_to_documents, parse_document, serialize_xml
from store.database import Database
from store.queries.analysis_rows import ANALYSIS_ROW_TABLES
from store.tables.analyses import analyses
from store.tables.pieces import piece_notes, pieces
from store.tables.slices import fold_surprises, piece_slices

SCALE_FACTOR = 10
PIECE_TABLES = (pieces, piece_notes, piece_slices, fold_surprises)


def build_long_solo(bar_count: int) -> bytes:
    """Return MusicXML of the bundled Prelude, repeated to `bar_count` bars."""
    prelude = list_demo_files()[0]
    root = parse_document(convert_to_documents(prelude.read_bytes(), prelude.name)[0])
    (part,) = root.findall("part")
    first, *middle, _ = part.findall("measure")
    part[:] = [first, *(deepcopy(m) for m, _ in zip(cycle(middle), range(bar_count - 1)))]
    for number, measure in enumerate(part, 1):
        measure.set("number", str(number))
        for note in measure:
            note.attrib.pop("id", None)
    return serialize_xml(root)


def duplicate_pieces(database: Database) -> None:
    """Copy every piece's rows under new ids and names, to `SCALE_FACTOR` times the size."""
    with database.write() as connection:
        max_ids = {
            "piece_id": connection.scalar(select(func.max(pieces.c.id))),
            "analysis_id": connection.scalar(select(func.max(analyses.c.id))),
        }
        for table in (*PIECE_TABLES, analyses, *ANALYSIS_ROW_TABLES):
            primary_key = {"id": max_ids["piece_id" if table is pieces else "analysis_id"]}
            offsets = (max_ids | primary_key).items()
            id_columns = {table.c[name]: max_id for name, max_id in offsets if name in table.c}
            for copy in range(1, SCALE_FACTOR):
                overrides = {c: c + copy * max_id for c, max_id in id_columns.items()}
                overrides |= {name: name + f"-{copy}" for name in pieces.c["name", "file_stem"]}
                rows = select(*(overrides.get(c, c) for c in table.c))
                rows = rows.where(*(column <= max_id for column, max_id in id_columns.items()))
                connection.execute(insert(table).from_select(list(table.c), rows))
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would within a minute
