"""The messages of `import` and `generate` about a file, and the effect of reimporting it."""

from dataclasses import replace

import pytest
from sqlalchemy import select, update

from store.database import open_database
from store.queries.sources import load_source, save_source
from store.tables.pieces import piece_notes, pieces
from tests.analysis.io.snippets import parse_piece
from tests.analysis.io.test_midi import make_midi
from tests.support.commands import InProcessShell

BOOK = "X:1\nT:Air/Jig\nK:G\nGABc|\n\nX:2\nT:Bad\nK:D\nD#F|\n\nX:3\nT:Air/Jig\nK:C\nCDEF|\n"


@pytest.fixture
def shell(tmp_path):
    return InProcessShell(tmp_path, f"sqlite:///{tmp_path}/store.db")


def query_column(shell, query):
    return [next(iter(row.values())) for row in shell.read_rows("sql", query)]


def test_an_invalid_tune_does_not_block_the_rest_of_its_file(shell, tmp_path):
    (tmp_path / "book.abc").write_text(BOOK)
    stderr = shell.run("import", "book.abc", "--corpus", "mine", status=1).stderr
    assert "tune 2 (Bad), bar 1" in stderr
    assert query_column(shell, "SELECT name FROM pieces ORDER BY id") == ["Air Jig", "Air Jig-2"]


def test_an_unmarked_upbeat_is_detected_and_can_be_overridden(shell, tmp_path):
    minuet = "X:1\nM:3/4\nL:1/8\nK:G\nD2|G4 AB|A4 FD|G2B2d2|d4 cB|c2A2F2|G2B2E2|D2G2F2|G4|"
    score = parse_piece(minuet, "a.abc")
    score = replace(score, bars=replace(score.bars, offset=0 * score.bars.offset))
    (tmp_path / "a.mid").write_bytes(make_midi(score))
    first_beat = "SELECT beat FROM notes WHERE onset = 0"
    assert "an upbeat of 1/4 was assumed" in shell.run("import", "a.mid", "--corpus", "m").stderr
    assert query_column(shell, first_beat) == [3]
    for upbeat, expected in (("0", 1), ("2", 2), ("1/8", 3.5)):
        stderr = shell.run("import", "a.mid", "--corpus", "m", "--upbeat", upbeat).stderr
        assert ("assumed" in stderr, query_column(shell, first_beat)) == (False, [expected])
    for upbeat, cause in (("3/4", "shorter than a bar of 3/4"), ("some", "a note value")):
        assert (
            cause
            in shell.run("import", "a.mid", "--corpus", "m", "--upbeat", upbeat, status=1).stderr
        )


def test_reimporting_corrects_a_misread_piece_and_keeps_its_voices(shell, tmp_path):
    (tmp_path / "air.abc").write_text("X:1\nM:2/4\nL:1/4\nK:G\nGA|BG|AF|G2|\n")
    shell.run("generate", "air.abc")
    with open_database(f"sqlite:///{tmp_path}/store.db").write() as connection:
        document = load_source(connection, connection.scalar(select(pieces.c.document)))
        misread = save_source(connection, document.replace(b"<alter>1</alter>", b""))
        connection.execute(update(pieces).values(document=misread))
        connection.execute(update(piece_notes).filter_by(midi=66).values(midi=65))
    assert "air is now at version 2" in shell.run("import", "air.abc", "--corpus", "files").stderr
    assert "there already" in shell.run("import", "air.abc", "--corpus", "files").stderr
    assert query_column(shell, "SELECT min(midi) FROM notes") == [66]
    shell.run("export", "--voice", "1", "--out", "kept")
    assert (tmp_path / "kept" / "air.musicxml").exists()
