"""Runs migrations on the connection given by `store.schema`, or on `HIDDEN_VOICES_DB`."""

from contextlib import ExitStack

from alembic import context
from sqlalchemy import Connection

from store.database import Database, resolve_database_url
from store.schema import collect_declared_views, list_migrations
from store.tables import load_table_metadata
from store.views import rebuild_views_around

# Migrations up to 0006 create their own views. From 0007 on, `store.views` creates them.
LAST_REVISION_WITH_VIEWS, FIRST_REVISION_WITHOUT_VIEWS = "0006", "0007"


def run_migrations(connection: Connection) -> None:
    head = max(list_migrations())

    def detach_views(*_: object, **_step: object) -> None:
        migration = context.get_context()
        current_revision = migration.get_current_revision() or ""
        targets_head = migration.opts.get("destination_rev") in ("head", head)
        if (
            targets_head
            and current_revision == max(start_revision, LAST_REVISION_WITH_VIEWS) != head
        ):
            installed_views = collect_declared_views(
                max(current_revision, FIRST_REVISION_WITHOUT_VIEWS)
            )
            exit_stack.enter_context(rebuild_views_around(connection, installed_views))

    context.configure(
        connection=connection,
        target_metadata=load_table_metadata(),
        render_as_batch=True,
        on_version_apply=detach_views,
    )
    start_revision = context.get_context().get_current_revision() or ""
    with ExitStack() as exit_stack:
        detach_views()
        context.run_migrations()


if caller_connection := context.config.attributes.get("connection"):
    run_migrations(caller_connection)
else:
    with Database(resolve_database_url()).alter() as new_connection:
        run_migrations(new_connection)
