"""Opening the database for commands and requests."""

import logging
import os
import weakref
from collections.abc import Sequence
from tempfile import TemporaryDirectory

from analysis.errors import UserError
from app.services.upgrade import recompute_stale_results
from store.database import Database, StoreNotFoundError, open_database
from store.queries.parameters import install_builtin_versions
from worker.runtime.signals import exit_on_sigterm


def connect_database(url: str | None = None, *, create: bool = True) -> Database:
    """Open the database, upgraded: its schema, built-in versions and derived results.

    A command that brings nothing to store gives `create=False`.
    """
    with exit_on_sigterm():  # removes a partial backup
        database = open_database(url, create=create)
    install_builtin_versions(database)
    recompute_stale_results(database)
    return database


def connect_for_inputs(inputs: Sequence[str] | None) -> Database:
    """Open the database, creating it only if one of `inputs` is an existing path."""
    try:
        return connect_database(create=any(map(os.path.exists, inputs or ())))
    except StoreNotFoundError as error:
        if inputs:
            raise UserError(f"{inputs[0]}: no such file, and {error}") from error
        raise


def connect_for_versions() -> Database:
    """Open the database or, if none exists, a temporary one with the built-in versions."""
    try:
        return connect_database(create=False)
    except StoreNotFoundError as error:
        logging.getLogger(__name__).warning("Only built-in versions are known, as %s.", error)
    temp_directory = TemporaryDirectory()
    database = connect_database(f"sqlite:///{temp_directory.name}/store.db")
    weakref.finalize(database, temp_directory.cleanup)
    return database
