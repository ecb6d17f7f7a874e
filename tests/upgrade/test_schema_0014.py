"""A store of release 0.2.0 opens with its labels, moved notes and edited voices."""

import ast
from collections import Counter

import pytest
from sqlalchemy import inspect

from analysis.io.load import load_score
from store.database import Database, open_database, resolve_database_url
from tests.support.commands import InProcessShell
from tests.support.data import REPOSITORY
from tests.upgrade.released import read_released_files, restore_released_store
from tests.upgrade.test_released_store import Upgrade, read_tables

USER_VIEWS = ("pieces", "voices", "voice_notes", "figures", "parameter_versions")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgrade(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("upgrade")
    url = f"sqlite:///{directory}/store.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    restore_released_store(url, schema="0014")
    database = Database(resolve_database_url(url))
    names = [*inspect(database.engine).get_view_names(), "jobs"]
    before = read_tables(database, names)
    shell = InProcessShell(directory, url)
    shell.run("migrate")
    return Upgrade(shell, before, read_tables(database, names))


def test_every_view_keeps_its_columns(upgrade):
    for name, rows in upgrade.before.items():
        if rows:
            assert list(upgrade.after[name][0])[: len(rows[0])] == list(rows[0]), name


@pytest.mark.parametrize("view", USER_VIEWS)
def test_every_row_of_user_data_survives(upgrade, view):
    derived = ("key", "chord", "roman", "tones", "measures_revision", "piece_id")
    columns = [column for column in upgrade.before[view][0] if column not in derived]
    before, after = (
        Counter(repr([row[column] for column in columns]) for row in views[view])
        for views in (upgrade.before, upgrade.after)
    )
    assert not before - after


def test_named_starred_and_superseded_voices_are_kept(upgrade):
    voices = {row["id"]: row for row in upgrade.after["voices"]}
    assert voices[5]["name"] == "For the recital"
    assert [id_ for id_, row in sorted(voices.items()) if row["starred"]] == [2, 6]
    assert [id_ for id_, row in sorted(voices.items()) if row["superseded"]] == [1, 3, 5, 6, 7]


def test_a_superseded_copy_is_an_earlier_version_with_its_voices(upgrade):
    versions = upgrade.shell.read_rows("pieces", "versions", "suite/Sarabande")
    counts = [(row["version"], row["current"], row["voices"], row["moves"]) for row in versions]
    assert counts == [(1, False, 5, 0), (2, True, 1, 1)]
    voices = upgrade.shell.read_rows("voices", "list", "suite/Sarabande")
    assert [row["voice"] for row in voices] == [8, 7, 6, 5, 3, 1]


def test_every_voice_exports_with_its_stored_notes(upgrade):
    for voice in upgrade.before["voices"]:
        directory = upgrade.shell.directory / f"voice-{voice['id']}"
        upgrade.shell.run("export", "--voice", voice["id"], "--out", directory)
        notes = load_score(next(directory.glob("*.musicxml"))).notes
        stored = [row for row in upgrade.before["voice_notes"] if row["voice_id"] == voice["id"]]
        expected = [row["midi"] for row in sorted(stored, key=lambda row: row["position"])]
        assert notes.midi[notes.part == 1].tolist() == expected


def test_attached_labels_and_moved_notes_are_kept(upgrade):
    query = "SELECT roman FROM harmonies WHERE analyst = 'teacher' ORDER BY onset"
    numerals = [row["roman"] for row in upgrade.shell.read_rows("sql", query)]
    assert numerals == ["I", "IV", "V7", "I", "vi", "V"]
    query = """
        SELECT piece, name, line FROM implied_voices
        WHERE corpus = 'suite' AND moved ORDER BY piece
    """
    assert upgrade.shell.read_rows("sql", query) == [
        {"piece": "Menuets", "name": "G2", "line": "alto"},
        {"piece": "Sarabande", "name": "D3", "line": "bass"},
    ]


def test_queued_jobs_finish(upgrade):
    run_ids = {job["run_id"] for job in upgrade.before["jobs"] if job["state"] == "queued"}
    assert len(run_ids) == 2
    for run_id in run_ids:
        upgrade.shell.run("jobs", "wait", run_id)
    assert [row["name"] for row in upgrade.shell.read_rows("corpus", "list", "queued")] == [
        "Menuets"
    ]


def test_stored_and_exported_versions_generate_the_same_notes(upgrade):
    shell = upgrade.shell
    (shell.directory / "fitted.json").write_bytes(read_released_files("0014")["fitted.json"])
    shell.run("params", "import", "fitted.json", "--name", "imported")
    voices = shell.read_rows(
        "generate", "suite/Sarabande", "--params", "fitted", "--params", "imported"
    )
    query = "SELECT onset, midi FROM voice_notes WHERE voice_id = {voice} ORDER BY position"
    stored, imported = (shell.read_rows("sql", query.format(**voice)) for voice in voices)
    assert len(stored) > 16
    assert imported == stored


def test_no_migration_imports_the_project():
    paths = list((REPOSITORY / "migrations/versions").glob("*.py"))
    modules = {
        getattr(node, "module", None) or alias.name
        for path in paths
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    packages = {module.partition(".")[0] for module in modules}
    assert "alembic" in packages
    assert not packages & {"analysis", "app", "migrations", "store", "worker"}


def test_other_music_that_was_superseded_becomes_a_piece_again(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    other_notes = """
        UPDATE piece_notes SET midi = 61
        WHERE piece_id IN (SELECT id FROM piece_records WHERE superseded AND corpus = 'suite');
    """
    restore_released_store(url, other_notes, schema="0014")
    pieces = read_tables(open_database(url), ["pieces"])["pieces"]
    names = sorted(row["name"] for row in pieces if row["corpus"] == "suite")
    assert names == ["Menuets", "Sarabande", "Sarabande-2"]


def test_only_files_that_were_kept_for_a_model_are_deleted(tmp_path):
    keep_training_files = """
        INSERT OR IGNORE INTO sources (sha256, compressed)
        SELECT value ->> 'sha256', x'00' FROM components, json_each(provenance, '$.pieces');
    """
    hashes = {}
    for name, extra_sql in (("plain", ""), ("padded", keep_training_files)):
        url = f"sqlite:///{tmp_path}/{name}.db"
        restore_released_store(url, extra_sql, schema="0014")
        before, after = (
            {row["sha256"] for row in read_tables(connect(url), ["sources"])["sources"]}
            for connect in (lambda url: Database(resolve_database_url(url)), open_database)
        )
        hashes[name] = before, after
    assert len(hashes["padded"][0]) > len(hashes["plain"][0]) + 500
    assert hashes["padded"][1] == hashes["plain"][1] == hashes["plain"][0]
