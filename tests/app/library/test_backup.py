"""The `backup` command, and the side effects of opening a database."""

import os
import resource
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from analysis.errors import UserError
from store.database import open_database
from tests.app.library.conftest import OTHER_TUNE, on_sqlite
from tests.support.commands import PROGRAM, InProcessShell
from tests.support.servers import Postgres, require_program
from tests.upgrade.released import restore_released_store

STORE_COMMANDS = [
    "analysis list",
    "analysis print Gigue",
    "backup copy",
    "corpus list",
    "corpus remove mine --yes",
    "compare paper counterpoint --corpus mine",
    "evaluate --corpus mine",
    "export --voice 1",
    "fit phrases --corpus mine --name mine",
    "generate --corpus mine",
    "generate Gigue",
    "jobs list",
    "jobs wait 1",
    "pieces list",
    "reveal Gigue",
    "sql VALUES(1)",
    "voices list",
    "worker --check",
]


def run_sql(url, statement):
    connect = psycopg.connect if url.startswith("postgresql") else sqlite3.connect
    with closing(connect(url.removeprefix("sqlite:///"))) as connection:
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


def list_filenames(directory):
    return sorted(file.name for file in directory.iterdir())


@on_sqlite
def test_a_backup_replaces_only_the_last_backup(library):
    directory = library.directory / "safe"
    library.add("Gigue.musicxml")
    library.run("backup", directory / "copy.db")
    library.add("Air.musicxml", OTHER_TUNE)
    library.run("backup", directory / "copy.db")
    assert run_sql(f"sqlite:///{directory}/copy.db", "SELECT count(*) FROM pieces") == [(2,)]
    assert (directory / "copy.db").stat().st_mode & 0o777 == 0o600

    (directory / "notes.txt").write_text("mine")
    assert "notes-2.txt" in library.run("backup", directory / "notes.txt").stderr
    assert (directory / "notes.txt").read_text() == "mine"
    assert list_filenames(directory) == ["copy.db", "notes-2.txt", "notes.txt"]
    assert "the store itself" in library.read_error("backup", "store.db-journal")


def delete_store(url):
    if url.startswith("sqlite"):
        store_path = Path(url.removeprefix("sqlite:///"))
        for path in store_path.parent.glob(f"{store_path.name}*"):
            path.unlink()
    else:
        run_sql(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def restore_backup(backup_path, url):
    """Restore a PostgreSQL archive with the options that the manual gives."""
    options = "--no-owner", "--no-privileges", "--single-transaction", f"--dbname={url}"
    subprocess.run([require_program("pg_restore"), *options, backup_path], check=True)


def test_a_new_store_at_the_same_url_does_not_replace_a_backup(library):
    directory = library.directory / "safe"
    library.run("backup", directory / "v.backup")
    run_sql(library.url, "CREATE TABLE added (id INTEGER)")
    library.run("backup", directory / "v.backup")
    assert list_filenames(directory) == ["v.backup"]
    valid_backup = (directory / "v.backup").read_bytes()

    library.database.engine.dispose()
    delete_store(library.url)
    library.run("migrate")
    assert "v-2.backup" in library.run("backup", directory / "v.backup").stderr
    assert (directory / "v.backup").read_bytes() == valid_backup


def test_a_store_without_an_id_replaces_no_backup(database_url, tmp_path):
    restore_released_store(database_url)
    shell = InProcessShell(tmp_path, database_url)
    shell.run("backup", "safe/v.backup")
    run_sql(database_url, "CREATE TABLE added (id INTEGER)")
    shell.run("backup", "safe/v.backup")
    assert list_filenames(tmp_path / "safe") == ["v-2.backup", "v.backup"]


def test_a_write_error_leaves_no_file(library):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = subprocess.run(
        [PROGRAM, "backup", library.directory / "safe/v.backup"],
        env=library.environment,
        preexec_fn=limit_file_size,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "no backup was made" in result.stderr) == (1, True), result.stderr
    assert list_filenames(library.directory / "safe") == []


@pytest.mark.parametrize("schema", ["public", '"My.""Voices*"'])
def test_a_dump_contains_only_the_schema_of_the_store(postgres, store_factory, tmp_path, schema):
    url, restored_url = store_factory("postgresql", tmp_path), postgres.new_database()
    role = url.rpartition("/")[2]
    if schema != "public":
        run_sql(url, f"ALTER SCHEMA public RENAME TO {schema}")
    run_sql(
        url,
        f"""
        CREATE ROLE {role} LOGIN;
        GRANT USAGE ON SCHEMA {schema} TO {role};
        GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role};
        GRANT SELECT ON ALL SEQUENCES IN SCHEMA {schema} TO {role};
        CREATE SCHEMA "Shop";
        CREATE TABLE "Shop".customers AS SELECT lo_from_bytea(0, 'photo');
        CREATE EXTENSION citext SCHEMA "Shop";
        """,
    )
    options = f"?options={quote(f'-csearch_path={schema}')}"
    # The owner can read the other program's table, and `role` cannot.
    for login_url in (url, url.replace("//voices@", f"//{role}@")):
        InProcessShell(tmp_path, login_url + options).run("backup", "v.backup")
        assert b"customers" not in (tmp_path / "v.backup").read_bytes()
    restore_backup(tmp_path / "v.backup", restored_url)
    for query in ("SELECT * FROM store_identity", "SELECT count(*) FROM parameter_versions"):
        assert run_sql(restored_url + options, query) == run_sql(url + options, query)


def test_a_failed_dump_leaves_the_last_one_and_shows_no_password(tmp_path, monkeypatch):
    server = Postgres(password="s3cret")
    try:
        url, pg_dump = server.new_database(), require_program("pg_dump")
        restore_released_store(url)
        shell = InProcessShell(tmp_path / "safe", url)
        shell.directory.mkdir()
        monkeypatch.setenv("PATH", f"{tmp_path}:{Path(pg_dump).parent}:{os.environ['PATH']}")
        shell.run("backup", "copy")
        valid_backup = (shell.directory / "copy").read_bytes()

        # This pg_dump wrapper exits with status 0 but truncates its archive.
        truncate = 'echo "$@" > ../arguments; truncate -s -2000 "${3#--file=}"'
        (tmp_path / "pg_dump").write_text(f'#!/bin/sh\n{pg_dump} "$@"; {truncate}\n')
        (tmp_path / "pg_dump").chmod(0o755)
        assert "no backup was made: pg_restore" in shell.read_error("backup", "copy")
        assert "s3cret" not in (tmp_path / "arguments").read_text()
        assert [file.read_bytes() for file in shell.directory.iterdir()] == [valid_backup]
        assert run_sql(url, "SELECT * FROM alembic_version") == [("0006",)]
    finally:
        server.close()


def test_a_damaged_store_does_not_replace_its_backup(tmp_path):
    shell = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/store.db")
    restore_released_store(shell.url)
    shell.run("backup", "copy")
    valid_backup = (tmp_path / "copy").read_bytes()
    with (tmp_path / "store.db").open("rb+") as store:
        store.seek(len(valid_backup) // 2)
        store.write(b"\xff" * 200_000)
    assert "malformed" in shell.read_error("backup", "copy")
    assert (tmp_path / "copy").read_bytes() == valid_backup


@pytest.mark.parametrize("command", STORE_COMMANDS)
def test_a_mistyped_path_creates_no_store(tmp_path, command):
    shell = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/typo/store.db")
    assert f"there is no store at {tmp_path}/typo" in shell.read_error(*command.split())
    assert list_filenames(tmp_path) == []


def test_built_in_versions_are_listed_without_making_a_store(tmp_path):
    versions = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/store.db").read_rows(
        "params", "list"
    )
    assert "paper@2" in {version["params"] for version in versions}
    assert list_filenames(tmp_path) == []


def test_the_default_store_is_made_on_first_use_and_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("HIDDEN_VOICES_DB")
    monkeypatch.setattr("store.database.user_data_path", lambda name: tmp_path / name)
    database = open_database(create=False)
    with database.read():
        modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    files = dict.fromkeys(("store.db", "store.db-wal", "store.db-shm"), 0o600)
    assert modes == {"hidden-voices": 0o700} | files


@pytest.mark.parametrize("uses_alembic", [False, True])
def test_another_programs_database_is_not_modified(database_url, tmp_path, uses_alembic):
    run_sql(database_url, "CREATE TABLE customers (id INTEGER)")
    if uses_alembic:
        run_sql(database_url, "CREATE TABLE alembic_version AS SELECT '0003' AS version_num")
    before = [file.read_bytes() for file in tmp_path.iterdir()]
    with pytest.raises(UserError, match="another program's database"):
        open_database(database_url)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == before


def test_a_dedicated_schema_is_accepted_and_an_empty_database_is_not_a_store(postgres):
    url = postgres.new_database()
    with pytest.raises(UserError, match="there is no store"):
        open_database(url, create=False)
    run_sql(url, "CREATE TABLE pieces (id INTEGER); CREATE SCHEMA voices")
    open_database(f"{url}?options=-csearch_path%3Dvoices")
    assert run_sql(url, "SELECT count(*) FROM voices.notes") == [(0,)]
    public_query = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
    assert run_sql(url, public_query) == [("pieces",)]


def test_an_old_sqlite_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(UserError, match=r"3\.35 is needed"):
        open_database(f"sqlite:///{tmp_path}/store.db")
