"""Write a consistent backup of the database to a file, and verify it."""

import os
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

from platformdirs import user_data_path
from sqlalchemy import URL, Connection, inspect, select, text
lazy from psycopg.conninfo import make_conninfo

from analysis.errors import UserError
from store.schema import MARKER_TABLE
from store.tables.identity import store_identity

_SELECT_STORE_SCHEMA = text(f"""
    SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = '{MARKER_TABLE}'::regclass
""")
_SELECT_OTHER_SCHEMAS = text(
    "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|public$)'"
)
_SELECT_PUBLIC_EXTENSIONS = text("""
    SELECT extname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
    WHERE nspname IN ('public', 'pg_catalog')
""")


def get_store_id(connection: Connection) -> str | None:
    """Return the store's UUID, or None if its schema revision predates `store_identity`."""
    if not inspect(connection).has_table(store_identity.name):
        return None
    return str(connection.execute(select(store_identity.c.id)).scalar_one())


def write_backup(connection: Connection, backup_path: Path) -> None:
    """Write the committed state to the new file `backup_path`, verified and synced to disk."""
    backup_path.touch(mode=0o600, exist_ok=False)
    url = connection.engine.url
    if url.get_backend_name() == "sqlite":
        _copy_sqlite(Path(url.database or ""), backup_path)
    else:
        _dump_postgresql(url, backup_path, _build_schema_options(connection))
    with backup_path.open("rb+") as backup_file:
        os.fsync(backup_file.fileno())


def write_upgrade_backup(connection: Connection, revision: str) -> Path:
    """Back up a store at schema `revision` under a new name, and return the backup's path."""
    database_path = Path(connection.engine.url.database or "store")
    if configured_directory := os.environ.get("HIDDEN_VOICES_BACKUPS"):
        directory = Path(configured_directory).expanduser().absolute()
    elif connection.dialect.name == "sqlite":
        directory = database_path.parent
    else:
        directory = user_data_path("hidden-voices") / "backups"
    stem = re.sub(r"[^\w-]", "_", database_path.stem)[:40]
    suffix = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    backup_path = directory / f"{stem}-schema{revision}-{suffix}.backup"
    temp_path = directory / f".{suffix}.partial"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            write_backup(connection, temp_path)
            return temp_path.rename(backup_path)
        finally:
            temp_path.unlink(missing_ok=True)
    except (OSError, UserError) as error:
        cause = _build_backup_error(str(error.strerror)) if isinstance(error, OSError) else error
        raise UserError(
            f"the store was not upgraded from schema {revision}, because {cause} "
            f"(the backup directory is {directory}; HIDDEN_VOICES_BACKUPS sets another)"
        ) from error


def _copy_sqlite(database_path: Path, backup_path: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{database_path.as_uri()}?mode=ro", uri=True)) as source:
            source.execute("VACUUM INTO ?", [str(backup_path.absolute())])
        with closing(sqlite3.connect(backup_path)) as backup:
            (integrity,) = backup.execute("PRAGMA integrity_check(1)").fetchone()
            backup.execute(f"SELECT count(*) FROM {MARKER_TABLE}")
    except sqlite3.Error as error:
        raise _build_backup_error(str(error)) from error
    finally:
        # After a write error, such as a full disk, SQLite keeps the target's rollback journal.
        Path(f"{backup_path}-journal").unlink(missing_ok=True)
    if integrity != "ok":
        raise _build_backup_error(f"the store is damaged: {integrity}")


def _build_schema_options(connection: Connection) -> list[str]:
    """Return the options that restrict pg_dump to the schema that contains the store."""
    schema = connection.execute(_SELECT_STORE_SCHEMA).scalar_one()
    if schema != "public":
        return [f"--schema={_quote_pattern(schema)}"]
    # With --schema=public, the archive would create that schema, which a new database already has.
    if not (other_schemas := connection.scalars(_SELECT_OTHER_SCHEMAS).all()):
        return []
    extensions = connection.scalars(_SELECT_PUBLIC_EXTENSIONS)
    return [
        "--no-blobs",
        *(f"--exclude-schema={_quote_pattern(name)}" for name in other_schemas),
        *(f"--extension={_quote_pattern(name)}" for name in extensions),
    ]


def _quote_pattern(name: str) -> str:
    """Return a pg_dump pattern that matches only `name`."""
    return '"' + name.replace('"', '""') + '"'


def _dump_postgresql(url: URL, backup_path: Path, schema_options: list[str]) -> None:
    connect_args = {**url.translate_connect_args(username="user", database="dbname"), **url.query}
    # Pass the password in the environment: other users can read a process's arguments.
    password = connect_args.pop("password", "")
    password_env = {"PGPASSWORD": str(password)} if password else {}
    conninfo = make_conninfo("", **{"connect_timeout": 5} | connect_args)
    backup_path = backup_path.absolute()
    options = "--format=custom", "--no-password", f"--file={backup_path}"
    _run_program("pg_dump", *options, *schema_options, conninfo, **password_env)
    _run_program("pg_restore", f"--file={os.devnull}", str(backup_path))
    if MARKER_TABLE not in _run_program("pg_restore", "--list", str(backup_path)):
        raise _build_backup_error("pg_dump left out the store's tables")


def _run_program(name: str, *arguments: str, **environment: str) -> str:
    if (executable := shutil.which(name)) is None:
        raise _build_backup_error(
            f"{name} is not on the PATH; install PostgreSQL's client programs"
        )
    process = subprocess.run(
        [executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if process.returncode:
        raise _build_backup_error(" ".join(process.stderr.split())[:300] or f"{name} was stopped")
    return process.stdout


def _build_backup_error(cause: str) -> UserError:
    return UserError(f"no backup was made: {cause}")
