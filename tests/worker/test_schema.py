"""Schema creation: correct on both databases, and safe under concurrent commands."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect

from analysis.errors import UserError
from store.database import open_database
from store.tables import load_table_metadata
from tests.support.commands import InProcessShell, Shell
from tests.support.tunes import MENUET, build_tune_xml


def test_migrations_match_the_models(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, load_table_metadata()) == []
        # Alembic compares neither checks nor primary keys.
        inspector = inspect(connection)
        for name, table in load_table_metadata().tables.items():
            checks = {c.name for c in table.constraints if isinstance(c, CheckConstraint)}
            assert {check["name"] for check in inspector.get_check_constraints(name)} == checks
            key = inspector.get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_database_of_a_newer_release_is_rejected(database, database_url):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UserError, match="newer"):
        open_database(database_url)


def test_eight_concurrent_commands_on_a_new_database_all_succeed(database_url, tmp_path):
    (tmp_path / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    shell = Shell(tmp_path, database_url)

    def run_generate(index):
        request = ("--params", "paper", "--seed", index % 2, "--out", f"out-{index}")
        return shell.read_rows("generate", "menuet.musicxml", *request)[0]["voice"]

    with ThreadPoolExecutor(8) as pool:
        voices = list(pool.map(run_generate, range(8)))
    assert voices == voices[:2] * 4
    assert voices[0] != voices[1]
    counts = "SELECT (SELECT count(*) FROM pieces) AS pieces, count(*) AS voices FROM voices"
    assert InProcessShell(tmp_path, database_url).read_rows("sql", counts) == [
        {"pieces": 1, "voices": 2}
    ]
