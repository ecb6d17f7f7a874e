"""The backup that precedes a schema upgrade."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from analysis.errors import UserError
from store.database import open_database
from store.schema import list_migrations
from tests.app.library.test_backup import restore_backup, run_sql
from tests.support.commands import InProcessShell
from tests.upgrade.released import restore_released_store

REVISION_QUERY = "SELECT * FROM alembic_version"
VOICES_QUERY = "SELECT id, name, starred FROM voices ORDER BY id"


@pytest.fixture
def old_url(database_url, tmp_path, monkeypatch):
    """A store at schema 0014. Its backups go under `tmp_path`."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    restore_released_store(database_url, schema="0014")
    return database_url


def find_backup_files(directory):
    return [path for pattern in ("*.backup*", "*.partial*") for path in directory.rglob(pattern)]


def test_concurrent_upgrades_write_and_report_one_backup(old_url, tmp_path, postgres, caplog):
    expected_voices = run_sql(old_url, VOICES_QUERY)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(open_database, [old_url] * 3))
    assert run_sql(old_url, REVISION_QUERY) == [(max(list_migrations()),)]
    (backup_path,) = find_backup_files(tmp_path)
    assert caplog.text.count(f"Backed up the store to {backup_path}") == 1
    assert backup_path.stat().st_mode & 0o777 == 0o600

    restored_url = f"sqlite:///{backup_path}"
    if old_url.startswith("postgresql"):
        restore_backup(backup_path, restored_url := postgres.new_database())
    assert run_sql(restored_url, REVISION_QUERY) == [("0014",)]
    assert run_sql(restored_url, VOICES_QUERY) == expected_voices


def test_a_failed_backup_stops_the_command(old_url, tmp_path):
    (tmp_path / "file").touch()
    failures = {"Not a directory": {"HIDDEN_VOICES_BACKUPS": f"{tmp_path}/file/backups"}}
    if old_url.startswith("postgresql"):
        failures["pg_dump is not on the PATH"] = {"PATH": str(tmp_path)}
    for cause, settings in failures.items():
        message = InProcessShell(tmp_path, old_url, settings).read_error("pieces", "list")
        assert f"not upgraded from schema 0014, because no backup was made: {cause}" in message
    assert run_sql(old_url, REVISION_QUERY) == [("0014",)]
    assert find_backup_files(tmp_path) == []


def test_a_rolled_back_upgrade_leaves_no_backup(old_url, tmp_path, monkeypatch):
    run_sql(old_url, "CREATE VIEW mine AS SELECT 7")
    monkeypatch.setattr("store.views.read_view_templates", lambda: {"mine": "SELECT 8"})
    with pytest.raises(UserError, match="rename yours"):
        open_database(old_url)
    assert run_sql(old_url, REVISION_QUERY) == [("0014",)]
    assert find_backup_files(tmp_path) == []


def test_a_new_or_current_store_is_not_backed_up(database_url, tmp_path):
    for _ in range(2):
        open_database(database_url)
    assert find_backup_files(tmp_path) == []
