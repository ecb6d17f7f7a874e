"""The SELECT-only PostgreSQL role, for queries from users who do not own the data."""

from typing import Any, cast

import psycopg
from psycopg import sql
from sqlalchemy import URL, Connection, text

from analysis.errors import UserError
from store.database import Database
from store.locks import acquire_lock
from store.readonly.postgresql import TEMP_FILE_LIMIT

_SELECT_ROLE_PRIVILEGES = text("""
    WITH own AS (
        SELECT oid FROM pg_class
        WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'pieces'::regclass)
          AND relkind IN ('r', 'v')
    )
    SELECT r.rolsuper OR r.rolcreaterole OR r.rolcreatedb OR r.rolreplication
           OR EXISTS (SELECT FROM pg_auth_members WHERE member = r.oid)
           OR EXISTS (SELECT FROM own WHERE
                      has_table_privilege(r.oid, own.oid, 'INSERT, UPDATE, DELETE, TRUNCATE'))
           AS powerful,
           NOT EXISTS (SELECT FROM own WHERE NOT has_table_privilege(r.oid, own.oid, 'SELECT'))
           AS reads_all
    FROM pg_roles r WHERE r.rolname = :name
""")


def ensure_reader_url(database: Database, login: str) -> URL:
    """Return the database URL with the credentials of `login`, which is `name:password`.

    A missing role is created. A role with privileges beyond SELECT is rejected.
    """
    name, _, password = login.partition(":")
    if not 0 < len(name.encode()) < 64 or not password:
        raise UserError("HIDDEN_VOICES_READER must be NAME:PASSWORD")
    with database.write() as connection:
        acquire_lock(connection, "reader")
        privileges = connection.execute(_SELECT_ROLE_PRIVILEGES, {"name": name}).first()
        if privileges and privileges.powerful:
            raise UserError(f"the login {name} can do more than SELECT; give the reader its own")
        if not privileges or not privileges.reads_all:
            _grant_read_access(connection, name, None if privileges else password)
    url = database.url.difference_update_query(["user", "password"])
    return url.set(username=name, password=password)


def _grant_read_access(connection: Connection, name: str, new_password: str | None) -> None:
    driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
    role = sql.Identifier(name)
    schema = sql.Identifier(connection.execute(text("SELECT current_schema()")).scalar_one())
    try:
        if new_password:
            # Hash on the client, so that the password cannot appear in the server's log.
            hashed = driver.pgconn.encrypt_password(new_password.encode(), name.encode()).decode()
            driver.execute(sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(role, hashed))
        if new_password and driver.info.parameter_status("is_superuser") == "on":
            driver.execute(
                sql.SQL("ALTER ROLE {} SET temp_file_limit = {}").format(role, TEMP_FILE_LIMIT)
            )
        for grant in ("USAGE ON SCHEMA", "SELECT ON ALL TABLES IN SCHEMA"):
            driver.execute(sql.SQL("GRANT {} {} TO {}").format(sql.SQL(grant), schema, role))
    except psycopg.errors.InsufficientPrivilege as error:
        raise UserError(
            f"cannot create the login {name}: ask the server's administrator for one with no rights"
        ) from error
