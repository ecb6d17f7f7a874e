"""The read-only guards of `sql`, on temporary databases. The PostgreSQL login is a superuser."""

import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from sqlalchemy import make_url, select

from analysis.errors import UserError
from app.services.sql import run_sql
from store.readonly import postgresql, sqlite
from store.readonly.results import QueryLimits
from store.tables import load_table_metadata
from tests.support.commands import PROGRAM

LIMITS = QueryLimits(timeout_seconds=20, max_rows=100, max_megabytes=1)
INFINITE_CTE = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
WRITES = [
    "DELETE FROM version_components",
    "UPDATE versions SET name = 'x' || id RETURNING id",
    "DROP VIEW slices",
    "CREATE TABLE extra (a int)",
    "CREATE TEMP TABLE extra AS SELECT 1",
    "COMMIT; DELETE FROM version_components",
    "SELECT 1; COMMIT; DELETE FROM version_components",
    "WITH x AS (SELECT 1) DELETE FROM version_components",
]
DIALECT_WRITES = {
    "sqlite": [
        "VACUUM INTO '{file}'",
        "ATTACH '{file}' AS other",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA writable_schema = ON",
        "UPDATE sqlite_master SET sql = ''",
        "SELECT * FROM pragma_optimize",
        "SELECT load_extension('{file}')",
    ],
    "postgresql": [
        "COPY pieces TO '{file}'",
        "SELECT * INTO extra FROM versions",
        "SELECT * FROM versions FOR UPDATE",
        "WITH gone AS (DELETE FROM version_components RETURNING 1) SELECT * FROM gone",
        "SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
        'SELECT pg_catalog."lo_create"/**/(0)',
        'SELECT U&"\\006co_create"(0)',
        "SELECT (0::oid).LO_CREATE",
        "SELECT query_to_xml('SELECT lo_' || 'create(0)', true, true, '')",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT set_config('role', 'none', false)",
        "RESET ROLE",
        "SELECT nextval('versions_id_seq')",
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "SELECT pg_advisory_lock(1)",
        "SELECT pg_logical_emit_message(false, 'a', 'b')",
        "SELECT pg_create_physical_replication_slot('slot')",
        "SELECT 1) AS other, (SELECT 2",
    ],
}


@pytest.fixture
def writable_directory():
    """A directory that the database server has permission to write to."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def read_primary_keys(database):
    with database.read() as connection:
        return {
            name: connection.execute(select(*table.primary_key)).all()
            for name, table in load_table_metadata().tables.items()
        }


def test_no_statement_changes_the_database_or_writes_a_file(
    sql_database, dialect, writable_directory
):
    query = sqlite.run_sqlite_query if dialect == "sqlite" else postgresql.run_postgresql_query
    address = sql_database.url.database if dialect == "sqlite" else sql_database.url
    before = read_primary_keys(sql_database)
    assert before["version_components"]
    for statement in WRITES + DIALECT_WRITES[dialect]:
        text = statement.format(file=writable_directory / "written")
        with pytest.raises(UserError):
            run_sql(sql_database, text)
        # The backend rejects it too, without the pre-check that only improves the message.
        with pytest.raises(UserError):
            list(query(address, text, LIMITS))
    assert read_primary_keys(sql_database) == before
    assert not list(writable_directory.iterdir())


def test_values_are_identical_on_both_databases(sql_database):
    text = """/* a; b */ SELECT 'é;%s:x' AS a, 2 AS a, round(1.25 * 2, 1) AS "%", NULL AS n,
              sum(CAST(3 AS BIGINT)) AS answer -- no more;
              ; -- really"""
    assert run_sql(sql_database, text) == (
        ["a", "a", "%", "n", "answer"],
        [("é;%s:x", 2, 2.5, None, 3)],
        False,
    )
    ((settings, created),) = run_sql(
        sql_database, "SELECT settings, created_at FROM versions LIMIT 1"
    ).rows
    assert settings.startswith("{")
    assert created.startswith("20")
    assert run_sql(sql_database, "SELECT id FROM pieces") == (["id"], [], False)
    assert run_sql(sql_database, "SELECT count(*) FROM parameter_settings").rows[0][0] > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" -- nothing\n;", "empty"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT nonesuch FROM slices", "nonesuch"),
        ("SELECT 'a\0b'", "not text"),
        ("SELECT " + "1 + " * 6000 + "1", "the limit is 20,000"),
        ("DELETE FROM pieces", "only SELECT"),
    ],
    ids=lambda value: value[:16].replace("\0", ""),
)
def test_an_invalid_query_gets_a_one_line_error(sql_database, text, message):
    with pytest.raises(UserError, match=message) as error:
        run_sql(sql_database, text)
    assert "\n" not in str(error.value)


def test_an_infinite_query_times_out(sql_database):
    with pytest.raises(UserError, match=r"time limit of 0\.2 s"):
        run_sql(sql_database, INFINITE_CTE + "SELECT count(*) FROM n", timeout_seconds=0.2)


def test_an_infinite_result_is_truncated(sql_database):
    result = run_sql(sql_database, INFINITE_CTE + "SELECT i FROM n", max_rows=3)
    assert result == (["i"], [(1,), (2,), (3,)], True)
    assert not run_sql(sql_database, INFINITE_CTE + "SELECT i FROM n LIMIT 3", max_rows=3).truncated


def test_long_values_are_rejected(sql_database, dialect):
    long_text = "printf('%.*c', {}, 'x')" if dialect == "sqlite" else "repeat('x', {})"
    with pytest.raises(UserError, match="longer than 8 MB"):
        run_sql(
            sql_database, f"SELECT {long_text.format(5_000_000)} || {long_text.format(5_000_000)}"
        )
    with pytest.raises(UserError, match="over 128 MB"):
        run_sql(sql_database, INFINITE_CTE + f"SELECT {long_text.format(4_000_000)} FROM n")


@pytest.mark.parametrize("dialect", ["sqlite"], indirect=True)
def test_a_sort_spills_into_no_file(sql_database, dialect):
    with pytest.raises(UserError, match="300 MB of memory"):
        run_sql(sql_database, INFINITE_CTE + "SELECT zeroblob(1000000) || i FROM n ORDER BY -i")


@pytest.mark.parametrize("dialect", ["postgresql"], indirect=True)
def test_the_console_runs_only_as_a_login_that_cannot_write(sql_database, dialect, monkeypatch):
    def run_console_query(text):
        return run_sql(sql_database, text, is_console=True).rows

    monkeypatch.delenv("HIDDEN_VOICES_READER", raising=False)
    with pytest.raises(UserError, match="HIDDEN_VOICES_READER"):
        run_console_query("SELECT 1")
    monkeypatch.setenv("HIDDEN_VOICES_READER", f"{make_url(sql_database.url).username}:secret")
    with pytest.raises(UserError, match="can do more than SELECT"):
        run_console_query("SELECT 1")

    name = f'the "reader" {uuid.uuid4().hex}'
    monkeypatch.setenv("HIDDEN_VOICES_READER", f"{name}:it's: 100% secret")
    assert run_console_query("SELECT session_user, count(*) FROM slices") == [(name, 0)]
    with pytest.raises(UserError, match="permission denied"):
        run_console_query("SELECT * FROM pg_authid")

    with sql_database.write() as connection:
        connection.exec_driver_sql("CREATE VIEW later AS SELECT 7")
    assert run_console_query("SELECT * FROM later") == [(7,)]
    with sql_database.write() as connection:
        role = connection.dialect.identifier_preparer.quote(name)
        connection.exec_driver_sql(f"GRANT DELETE ON pieces TO {role}")
    with pytest.raises(UserError, match="can do more than SELECT"):
        run_console_query("SELECT 1")


def test_the_sql_command(shell):
    shell.run("migrate")
    assert shell.read_rows("sql", "-- one\nSELECT 1 AS a, 2 AS a") == [{"a": 1, "a_2": 2}]
    assert "only SELECT" in shell.read_error("sql", "DROP TABLE pieces")
    assert "time limit must be" in shell.read_error("sql", "SELECT 1", "--seconds", "nan")
    assert "cadences" in shell.read_error("sql", "--recipe", "nonesuch")
    assert "What follows V7 in minor?" in shell.run("sql").stdout
    piped = subprocess.run(
        [PROGRAM, "sql", "-", "--format", "csv"],
        input=b"SELECT '=1' AS x;\n",
        env=shell.environment,
        capture_output=True,
        check=True,
    )
    assert piped.stdout == b"x\n'=1\n"
