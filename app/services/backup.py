"""Database backup."""

from functools import partial
from pathlib import Path
from uuid import uuid4

from analysis.errors import UserError
from app.files import write_file
from store.backups import get_store_id, write_backup
from store.database import connect_to_store, format_database_location, resolve_database_url
from worker.runtime.signals import exit_on_sigterm


def back_up_database(file: Path) -> Path:
    """Back up the database without migrating it. Return the path written, normally `file`."""
    url = resolve_database_url()
    database, _ = connect_to_store(url, create=False)
    if url.get_backend_name() == "sqlite":
        database_path = Path(format_database_location(url)).resolve()
        if str(file.resolve()) in (
            f"{database_path}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")
        ):
            raise UserError(f"{file} belongs to the store itself: choose another name")
    with exit_on_sigterm(), database.read() as connection:
        # A store with no id cannot be matched to an existing backup, so it replaces none.
        store_id = get_store_id(connection) or str(uuid4())
        # A restored copy has its original's id, so the location is compared too.
        request = "backup", store_id, format_database_location(url)
        return write_file(file, partial(write_backup, connection), request=request)
