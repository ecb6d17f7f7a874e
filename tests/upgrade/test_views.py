"""An upgrade recreates the project's views and keeps user objects that depend on them."""

import pytest

from analysis.errors import UserError
from store.database import Database, open_database
from store.database import resolve_database_url as parse_url
from store.schema import collect_declared_views, get_schema_revision, list_migrations
from store.tables import load_table_metadata
from store.views import compute_view_fingerprints
from tests.upgrade.released import restore_released_store

USER_VIEWS_SQL = """
    CREATE VIEW "my 100% view" AS SELECT piece, name FROM voice_notes WHERE name LIKE 'G%';
    CREATE VIEW on_mine AS SELECT count(*) AS n FROM "my 100% view";
    CREATE VIEW my_titles AS SELECT id, title FROM pieces WHERE title LIKE '%';
    CREATE VIEW by_key AS SELECT id, title FROM pieces GROUP BY id;
"""


def run_query(database, query):
    with database.read() as connection:
        return connection.exec_driver_sql(query).all()


def test_a_changed_view_is_listed_in_a_migration():
    declared = collect_declared_views(max(list_migrations()))
    changed = dict(compute_view_fingerprints().items() - declared.items())
    assert not changed, f"stores get a view only with a migration: give yours `views = {changed}`"


def test_users_own_views_survive(database_url):
    restore_released_store(database_url, USER_VIEWS_SQL)
    before = run_query(Database(parse_url(database_url)), "SELECT n FROM on_mine")
    upgraded = open_database(database_url)
    assert run_query(upgraded, "SELECT n FROM on_mine") == before != [(0,)]
    assert run_query(upgraded, "SELECT * FROM by_key")
    titles = run_query(upgraded, "SELECT id, title FROM pieces ORDER BY id")
    assert run_query(upgraded, "SELECT * FROM my_titles ORDER BY id") == titles


def test_a_users_view_is_not_replaced_by_one_of_the_same_name(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/store.db"
    restore_released_store(url, "CREATE VIEW mine AS SELECT 7;")
    monkeypatch.setattr("store.views.read_view_templates", lambda: {"mine": "SELECT 8"})
    with pytest.raises(UserError, match="named mine: rename yours"):
        open_database(url)
    with Database(parse_url(url)).read() as connection:
        assert get_schema_revision(connection) == "0006"


def test_grants_and_materialized_views_survive(postgres):
    url = postgres.new_database()
    grants = "CREATE ROLE analyst; GRANT SELECT ON pieces, voices TO analyst;"
    restore_released_store(url, f"{grants} CREATE MATERIALIZED VIEW kept AS SELECT id FROM voices")
    with open_database(url).write() as connection:
        connection.exec_driver_sql("REFRESH MATERIALIZED VIEW kept; SET ROLE analyst")
        assert connection.exec_driver_sql("SELECT * FROM pieces, voices").first()


def test_sqlite_keeps_triggers_foreign_keys_and_table_options(tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    restore_released_store(
        url, "CREATE TRIGGER mine AFTER DELETE ON voice_links BEGIN SELECT 1; END;"
    )
    upgraded = open_database(url)
    assert run_query(upgraded, "PRAGMA foreign_keys") == [(1,)]
    assert run_query(upgraded, "PRAGMA foreign_key_check") == []
    stored = dict(run_query(upgraded, "SELECT name, sql FROM sqlite_master"))
    assert "mine" in stored
    for name, table in load_table_metadata().tables.items():
        options = table.dialect_options["sqlite"]
        assert ("WITHOUT ROWID" not in stored[name]) == options["with_rowid"], name
        assert ("AUTOINCREMENT" in stored[name]) == options["autoincrement"], name
