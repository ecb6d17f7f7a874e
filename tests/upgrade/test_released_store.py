"""A store written by the last release upgrades without data loss."""

from collections import Counter
from dataclasses import dataclass

import pytest
from sqlalchemy import inspect

from analysis import algorithm_versions
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from store.database import Database, open_database, resolve_database_url
from tests.support.commands import InProcessShell
from tests.upgrade.released import read_released_files, restore_released_store

# This corpus holds files of the same name and a corrected copy, which the upgrade resolves.
DUPLICATES_CORPUS = "dances"
# These columns come from the piece's analysis, which is computed on first use.
REANALYSED_COLUMNS = dict.fromkeys(
    ("voice_notes", "voice_beats"), ("key", "chord", "roman", "tones")
)
REANALYSED_COLUMNS["jobs"] = ("payload", "result")  # converted by migration 0015


@dataclass
class Upgrade:
    shell: InProcessShell
    before: dict
    after: dict


def read_tables(database, names):
    with database.read() as connection:
        tables = {
            name: connection.exec_driver_sql(f"SELECT * FROM {name}").mappings().all()
            for name in names
        }
    database.engine.dispose()
    return tables


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgrade(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("upgrade")
    url = f"sqlite:///{directory}/store.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    restore_released_store(url)
    old = Database(resolve_database_url(url))
    names = [*inspect(old.engine).get_view_names(), "pieces", "jobs"]
    before = read_tables(old, names)
    return Upgrade(InProcessShell(directory, url), before, read_tables(open_database(url), names))


def test_every_row_and_column_of_every_view_survives(upgrade):
    assert len(upgrade.before) == 18
    for name, rows in upgrade.before.items():
        columns = list(rows[0])
        assert list(upgrade.after[name][0])[: len(columns)] == columns, name
        columns = [column for column in columns if column not in REANALYSED_COLUMNS.get(name, ())]
        old, new = (
            Counter(
                repr([row[c] for c in columns])
                for row in view_rows
                if row.get("corpus") != DUPLICATES_CORPUS
            )
            for view_rows in (rows, upgrade.after[name])
        )
        assert not old - new, name


def test_a_corrected_copy_and_a_duplicate_name_are_resolved(upgrade):
    def select_dances(rows, *columns):
        return sorted(
            tuple(row[c] for c in columns) for row in rows if row["corpus"] == DUPLICATES_CORPUS
        )

    assert select_dances(upgrade.after["pieces"], "id", "name", "title") == [
        (8, "suite2/Dance", "Menuets I and II"),
        (9, "suite1/Dance", "Sarabande, corrected"),
    ]
    assert select_dances(upgrade.after["voices"], "piece_id", "piece", "superseded") == [
        (8, "suite2/Dance", False),
        (9, "suite1/Dance", True),
    ]


def test_the_corrected_bundled_piece_supersedes_the_released_one(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    restore_released_store(url)
    shell = InProcessShell(tmp_path, url)
    shell.run("examples")
    stderr = shell.run("import", "examples/solos", "--corpus", "demo").stderr
    assert "BWV1007_04_Sarabande is now at version 2" in stderr
    assert len(shell.read_rows("corpus", "list", "demo")) == 3


def test_every_voice_exports_with_the_notes_it_had(upgrade):
    for voice in upgrade.before["voices"]:
        out = upgrade.shell.directory / f"voice-{voice['id']}"
        figures = ["--figures"] * (voice["params"] == "fitted@1")
        upgrade.shell.run("export", "--voice", voice["id"], "--out", out, *figures)
        (file,) = out.glob("*.musicxml")
        notes = read_score(parse_document(file.read_bytes())).notes
        stored = [n for n in upgrade.before["voice_notes"] if n["voice_id"] == voice["id"]]
        expected = [note["midi"] for note in sorted(stored, key=lambda note: note["position"])]
        assert notes.midi[notes.part == 1].tolist() == expected


def test_old_voices_show_current_harmony_and_metrics(upgrade):
    query = """
        SELECT count(*) AS beats, count(h.chord) AS agreeing FROM voices v
        JOIN voice_beats b ON b.voice_id = v.id AND NOT v.superseded
        LEFT JOIN harmonies h ON h.piece_id = v.piece_id AND h.chord = b.chord AND h.key = b.key
            AND h.onset <= b.onset AND b.onset < h.onset + h.duration
    """
    (row,) = upgrade.shell.read_rows("sql", query)
    assert row["agreeing"] == row["beats"] > 0
    query = "SELECT DISTINCT measures_revision FROM voices WHERE NOT superseded"
    assert upgrade.shell.read_rows("sql", query) == [
        {"measures_revision": algorithm_versions.COMBINED_METRICS}
    ]


def test_an_edited_voice_keeps_its_pin_when_edited_again(upgrade):
    (edit,) = upgrade.shell.read_rows("regenerate", 6, "--bars", "3-5")
    query = (
        f"SELECT name FROM voice_notes WHERE voice_id = {edit['voice']} AND bar = '4' AND beat = 1"
    )
    assert upgrade.shell.read_rows("sql", query) == [{"name": "D2"}]


def test_queued_jobs_finish(upgrade):
    shell = upgrade.shell
    for run in {job["run_id"] for job in upgrade.before["jobs"] if job["state"] == "queued"}:
        shell.run("jobs", "wait", run)
    assert [piece["name"] for piece in shell.read_rows("corpus", "list", "queued")] == ["Dance"]
    query = """
        SELECT DISTINCT n.name FROM voice_notes n JOIN figures f ON f.voice_id = n.voice_id
        WHERE n.style = 'duet' AND n.onset = 0
    """
    assert shell.read_rows("sql", query) == [{"name": "G2"}]


def test_stored_and_exported_versions_still_generate(upgrade):
    shell = upgrade.shell
    (shell.directory / "fitted.json").write_bytes(read_released_files()["fitted.json"])
    shell.run("params", "import", "fitted.json", "--name", "brought")
    names = ["counterpoint@1", "smooth@1", "chain@1", "fitted@1", "brought@1"]
    arguments = [argument for name in names for argument in ("--params", name)]
    voices = shell.read_rows("generate", "demo/BWV1007_04_Sarabande", *arguments)
    assert [voice["params"] for voice in voices] == names
    query = "SELECT onset, midi FROM voice_notes WHERE voice_id = {voice} ORDER BY position"
    stored, exported = (shell.read_rows("sql", query.format(**voice)) for voice in voices[-2:])
    assert len(stored) > 16
    assert exported == stored


def test_old_versions_move_to_a_new_store_and_displace_no_default(upgrade, tmp_path):
    new_shell = InProcessShell(upgrade.shell.directory, f"sqlite:///{tmp_path}/new.db")
    for label in ("counterpoint@1", "smooth@1"):
        upgrade.shell.run("params", "export", label, "--out", f"{label}.json")
        assert new_shell.run("params", "import", f"{label}.json").stdout.strip() == label
    assert new_shell.read_rows("params", "show", "counterpoint")["params"] != "counterpoint@1"


def test_migrate_fills_the_analysis_views_for_a_plain_sql_client(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    restore_released_store(url)
    InProcessShell(tmp_path, url).run("migrate")
    views = read_tables(Database(resolve_database_url(url)), ["pieces", "harmonies"])
    assert {row["piece_id"] for row in views["harmonies"]} == {row["id"] for row in views["pieces"]}
