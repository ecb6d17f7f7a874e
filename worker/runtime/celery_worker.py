"""A Celery worker. Each message makes its supervisor run jobs until none is ready.

Celery runs the task in its main thread (the solo pool). The supervisor's processes replace a
prefork pool, because time limits, cancellation and leases all require knowing which job a process
holds before killing it.
"""

import logging
import threading
from collections.abc import Sequence
from typing import Any

from celery.worker import state
from celery.worker.consumer import Consumer

from store.database import Database, format_process_name
from store.outages import format_database_error
from store.queue import leases, workers
from store.queue.leases import open_queue_transaction
from worker.runtime.celery_app import (
    LOGIN_REFUSED_MESSAGE,
    WORK_TASK_NAME,
    format_broker_error,
    get_celery_app,
    send_wakeup_messages,
)
from worker.runtime.signals import collect_stop_signals
from worker.runtime.supervisor import Supervisor
from worker.settings import get_job_timeouts

POLL_INTERVAL_SECONDS = 0.2
RECONNECT_INTERVAL_SECONDS = 2

log = logging.getLogger(__name__)


def run_celery_worker(database: Database, broker: str, process_count: int) -> int:
    """Run jobs until SIGINT or SIGTERM, then requeue the running ones. Return the exit code."""
    app = get_celery_app(broker)
    app.set_current()
    with collect_stop_signals(database) as stop_signals:
        worker = _Worker(database, broker, process_count, stop_signals)

        class FastReconnectConsumer(Consumer):  # type: ignore[misc]
            ensure_connected = worker.connect_to_broker

        def run_task() -> None:
            worker.run_ready_jobs()

        app.task(run_task, name=WORK_TASK_NAME, shared=False)
        controller = app.WorkController(
            hostname=format_process_name(),
            pool_cls="solo",
            concurrency=1,
            consumer_cls=FastReconnectConsumer,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        heartbeat = threading.Thread(target=worker.run_heartbeat_loop, daemon=True)
        heartbeat.start()
        log.info("Worker %s is up; it runs %d at a time.", format_process_name(), process_count)
        try:
            controller.start()
        finally:
            worker.supervisor.stop()
            worker.stopped.set()
            heartbeat.join()
    log.info("Worker %s has stopped.", format_process_name())
    return 0 if stop_signals else 1


class _Worker:
    def __init__(
        self, database: Database, broker: str, process_count: int, stop_signals: Sequence[int]
    ) -> None:
        self.supervisor, self.stopped = Supervisor(database, process_count), threading.Event()
        self._database, self._broker = database, broker
        self._process_count, self._stop_signals = process_count, stop_signals
        self._is_working = False
        self._connection_problem: str | None = "It is connecting to the broker."

    def connect_to_broker(self, connection: Any) -> Any:
        """Replace Celery's `ensure_connected`, whose retry interval grows to 30 s."""

        def report_error(error: Exception, _interval: float) -> None:
            if (problem := format_broker_error(error)) != self._connection_problem:
                log.warning("%s Still trying. (%s)", problem, format_database_error(error))
            self._connection_problem = problem

        connection.ensure_connection(
            report_error,
            interval_start=1,
            interval_max=RECONNECT_INTERVAL_SECONDS,
            callback=state.maybe_shutdown,
        )
        # Wait for a login that may write, as a read-only one crashes Celery.
        while send_wakeup_messages(self._broker) == LOGIN_REFUSED_MESSAGE:
            self._connection_problem = LOGIN_REFUSED_MESSAGE
            self._database.delay_reporter.report(LOGIN_REFUSED_MESSAGE)
            state.maybe_shutdown()
            self.stopped.wait(RECONNECT_INTERVAL_SECONDS)
        self._connection_problem = None
        log.info("Listening to the broker.")
        return connection

    def run_ready_jobs(self) -> None:
        """Run jobs until none is ready. A stale or duplicate message costs one query."""
        self._is_working = True
        try:
            self.supervisor.poll_runners(0)
            while self.supervisor.is_busy and not self._stop_signals:
                self.supervisor.poll_runners(POLL_INTERVAL_SECONDS)
        except Exception as error:  # the next message retries
            reason = format_database_error(error)
            self._database.delay_reporter.report(f"Jobs are not running; still trying. ({reason})")
            self.supervisor.stop()
        finally:
            self._is_working = False
        if self._stop_signals:
            self.supervisor.stop()

    def run_heartbeat_loop(self) -> None:
        """Record heartbeats, resend lost wake-up messages and requeue the jobs of dead workers."""
        timeouts, name = get_job_timeouts(), format_process_name()
        reporter = self._database.delay_reporter
        send_error = None
        while not (self._stop_signals or self.stopped.is_set()):
            try:
                with reporter.suppress_outages():
                    delay_reason = reporter.get_recent_reason(timeouts.renewal_seconds)
                    problem = self._connection_problem or send_error or delay_reason
                    with open_queue_transaction(self._database) as connection:
                        workers.record_heartbeat(
                            connection, name, self._process_count, timeouts.lease_seconds, problem
                        )
                        ready_count = leases.count_ready_jobs(connection, 1)
                    self.supervisor.sweep_if_due()
                    needs_wakeup = ready_count and not self._is_working
                    send_error = send_wakeup_messages(self._broker) if needs_wakeup else None
            except Exception as error:
                reason = format_database_error(error)
                reporter.report(f"Cannot look for work; still trying. ({reason})")
            self.stopped.wait(timeouts.renewal_seconds / 3)
        state.should_stop = 0  # Celery's exit code
        with reporter.suppress_outages(), open_queue_transaction(self._database) as connection:
            workers.unregister_worker(connection, name)
