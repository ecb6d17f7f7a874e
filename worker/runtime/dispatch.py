"""Dispatch a queued run to Celery workers, the server's background thread or this command."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from store.database import Database, format_process_name
from store.queue import workers
from store.queue.leases import open_queue_transaction
from store.queue.runs import count_jobs_by_state, list_unfinished_jobs
from worker.runtime.local import BackgroundWorker, create_run_supervisor
from worker.runtime.logs import configure_logging, get_log_level
from worker.settings import get_broker_url, get_job_timeouts
lazy from worker.runtime.celery_app import send_wakeup_messages

MIN_POLL_SECONDS = 0.01
MAX_POLL_SECONDS = 0.2
# Counting a large run's jobs is slow, so progress updates use at most this fraction of the time.
MAX_PROGRESS_TIME_FRACTION = 0.02

type RunProgressCallback = Callable[[Counter[str]], None]

log = logging.getLogger(__name__)
_background_workers: dict[object, BackgroundWorker] = {}


@contextmanager
def run_background_worker(database: Database) -> Iterator[None]:
    """Run queued jobs in preloaded processes, for a threaded server. A no-op with a broker."""
    if get_broker_url():
        yield
        return
    configure_logging(get_log_level())
    background = _background_workers[database.url] = BackgroundWorker(database)
    try:
        with background.run_thread():
            yield
    finally:
        _background_workers.pop(database.url, None)


def notify_workers(database: Database) -> None:
    """Wake the background worker or the Celery workers after jobs were enqueued."""
    if background := _background_workers.get(database.url):
        background.wake()
    elif broker := get_broker_url():
        with database.read() as connection:
            message_count = max(workers.count_healthy_workers(connection), 1)
        if problem := send_wakeup_messages(broker, message_count):
            log.warning("%s The jobs are stored, and run once the broker is available.", problem)


def wait_for_run(
    database: Database,
    run_id: int,
    on_progress: RunProgressCallback | None,
    is_stopped: Callable[[], bool],
) -> None:
    """Block until every job of the run has ended, or until `is_stopped()` is true."""
    start, next_update = time.monotonic(), 0.0
    with ExitStack() as stack:
        supervisor = None
        if not (get_broker_url() or database.url in _background_workers):
            configure_logging(get_log_level())
            supervisor = stack.enter_context(create_run_supervisor(database, run_id))
        while not is_stopped():
            with database.delay_reporter.suppress_outages(), database.read() as connection:
                if not list_unfinished_jobs(connection, run_id, 1):
                    return
                if on_progress and (timestamp := time.monotonic()) >= next_update:
                    on_progress(count_jobs_by_state(connection, run_id))
                    update_seconds = time.monotonic() - timestamp
                    next_update = timestamp + update_seconds / MAX_PROGRESS_TIME_FRACTION
            if supervisor:
                supervisor.poll_runners(MAX_POLL_SECONDS)
                continue
            elapsed = time.monotonic() - start
            time.sleep(min(MIN_POLL_SECONDS + elapsed / 20, MAX_POLL_SECONDS))
            if get_broker_url():
                with database.delay_reporter.suppress_outages():
                    _report_worker_problems(database)


def _report_worker_problems(database: Database) -> None:
    with database.read() as connection:
        problems = workers.list_worker_problems(connection)
    for problem in filter(None, problems):
        database.delay_reporter.report(f"A worker says: {problem}")
    delay_reason = database.delay_reporter.get_recent_reason(get_job_timeouts().renewal_seconds)
    if not problems and not delay_reason:
        # A database that rejects writes also rejects heartbeats, so test one to expose the error.
        with open_queue_transaction(database) as connection:
            workers.record_heartbeat(connection, f"{format_process_name()}/waiting", 0, -1)
        database.delay_reporter.report("No worker is running. Start one with: hidden-voices worker")
