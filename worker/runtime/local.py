"""Run jobs without a broker: one run in the command that waits for it, or all in a server."""

import logging
import multiprocessing
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from analysis.parameters.engines import VOICE_ENGINES
from store.database import Database
from store.outages import format_database_error
from store.queue.runs import list_unfinished_jobs
from worker.runtime.supervisor import Supervisor
from worker.settings import QUICK_JOB_KINDS, count_usable_cores, get_job_timeouts

# With fewer quick jobs, process start-up costs more than parallelism saves.
MIN_JOBS_FOR_PROCESSES = 4
PRELOAD_MODULES = ("worker.tasks.extraction", "worker.tasks.generation", *VOICE_ENGINES.values())
PRESTARTED_PROCESS_COUNT = 2
IDLE_POLL_SECONDS = 1

log = logging.getLogger(__name__)


def create_run_supervisor(database: Database, run_id: int) -> Supervisor:
    with database.read() as connection:
        sample = list_unfinished_jobs(connection, run_id, MIN_JOBS_FOR_PROCESSES)
    # A job that was attempted before may have crashed its process, so it needs isolation.
    is_thread_safe = all(kind in QUICK_JOB_KINDS and not attempt for kind, attempt in sample)
    in_thread = is_thread_safe and len(sample) < MIN_JOBS_FOR_PROCESSES
    runner_count = 1 if in_thread else count_usable_cores()
    return Supervisor(database, runner_count, run_id=run_id, in_thread=in_thread)


def run_to_completion(database: Database, run_id: int) -> None:
    """Run the jobs of `run_id` here, even if a broker is configured."""
    with create_run_supervisor(database, run_id) as supervisor:
        while True:
            with database.read() as connection:
                if not list_unfinished_jobs(connection, run_id, 1):
                    return
            supervisor.poll_runners(IDLE_POLL_SECONDS / 5)


class BackgroundWorker:
    """A thread that runs every queued job while its `run_thread` context is active."""

    def __init__(self, database: Database) -> None:
        self._database, self._max_runners = database, count_usable_cores()
        self._timeouts = get_job_timeouts()
        self._wakeup_reader, self._wakeup_writer = multiprocessing.Pipe(duplex=False)
        self._wakeup_lock = threading.Lock()
        self._stopped = threading.Event()

    def wake(self) -> None:
        with self._wakeup_lock:
            if not self._wakeup_reader.poll():
                self._wakeup_writer.send_bytes(b"!")

    @contextmanager
    def run_thread(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run_until_stopped, name="jobs", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            self._database.lock_waiter.shorten_timeout()
            self.wake()
            thread.join()

    def _run_until_stopped(self) -> None:
        while not self._stopped.is_set():
            try:
                self._run_supervisor()
            except Exception as error:  # the server must keep running
                log.error("Jobs are not running; still trying. (%s)", format_database_error(error))
                self._stopped.wait(self._timeouts.renewal_seconds)

    def _run_supervisor(self) -> None:
        with Supervisor(self._database, self._max_runners, preload=PRELOAD_MODULES) as supervisor:
            while not self._stopped.is_set():
                supervisor.scheduler.prestart_children(PRESTARTED_PROCESS_COUNT)
                supervisor.poll_runners(IDLE_POLL_SECONDS, wakeup=self._wakeup_reader)
                with self._wakeup_lock:
                    if self._wakeup_reader.poll():
                        self._wakeup_reader.recv_bytes()
