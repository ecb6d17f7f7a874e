"""The registry of live Celery workers. Each holds a row under a lease."""

from sqlalchemy import Connection, delete, insert, or_, select

from store.database import format_process_name
from store.queue.clock import DATABASE_TIME
from store.queue.leases import LEASE_EXPIRY
from store.tables.jobs import workers


def record_heartbeat(
    connection: Connection,
    name: str,
    process_count: int,
    lease_seconds: float,
    problem: str | None = None,
) -> None:
    unregister_worker(connection, name)
    statement = insert(workers).values(
        name=name, processes=process_count, problem=problem, lease_until=LEASE_EXPIRY
    )
    connection.execute(statement, {"seconds": lease_seconds})


def unregister_worker(connection: Connection, name: str) -> None:
    """Delete the row of worker `name`, and all rows whose leases have expired."""
    removable = select(workers.c.name).where(
        or_(workers.c.name == name, workers.c.lease_until < DATABASE_TIME)
    )
    locked = removable.with_for_update(skip_locked=True).correlate(None)
    connection.execute(delete(workers).where(workers.c.name.in_(locked)))


def list_worker_problems(connection: Connection, *, on_this_host: bool = False) -> list[str | None]:
    """Return, for each live worker, the problem that blocks it or None."""
    query = select(workers.c.problem).where(workers.c.lease_until >= DATABASE_TIME)
    if on_this_host:
        host = format_process_name().rpartition(":")[0]
        query = query.where(workers.c.name.startswith(f"{host}:", autoescape=True))
    return list(connection.scalars(query))


def count_healthy_workers(connection: Connection) -> int:
    """Count the live workers that report no problem."""
    return list_worker_problems(connection).count(None)
