"""A harness that runs real commands and workers as processes, with scripted job failures."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
from sqlalchemy import select, text

from store.database import open_database
from store.queue.runs import JobSpec, enqueue_run
from store.queue.workers import count_healthy_workers
from store.tables.jobs import jobs
from tests.support.commands import PROGRAM, InProcessShell, Shell
from tests.support.servers import wait_until

# Long enough that a lease does not expire spuriously on a loaded machine.
SHORT_LEASE_SECONDS = 4
TIMEOUT_SECONDS = 90


def poll_until(condition, description="the condition"):
    return wait_until(condition, timeout=TIMEOUT_SECONDS, description=description)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class ProcessGroup:
    """A subprocess that leads its own process group, which includes all its descendants."""

    def __init__(self, command, shell, log):
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=shell.directory,
                env=shell.environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.pid = self.process.pid

    @property
    def log(self):
        return self._log.read_text()

    def list_descendant_pids(self):
        return [child.pid for child in psutil.Process(self.pid).children(recursive=True)]

    def signal_group(self, signum):
        os.killpg(self.pid, signum)

    def wait_for_exit(self):
        status = self.process.wait(TIMEOUT_SECONDS)
        assert "Traceback" not in self.log, self.log
        return status

    def close(self):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                self.signal_group(signal.SIGKILL)
        self.process.wait()


class JobHarness:
    def __init__(self, directory, url, redis=None):
        self.directory, self.redis, self.started = directory, redis, []
        self.settings = {
            "PYTHONPATH": str(Path(__file__).with_name("plugin")),
            "HIDDEN_VOICES_LEASE": str(SHORT_LEASE_SECONDS),
            "HIDDEN_VOICES_PROCESSES": "2",
        }
        if redis:
            self.settings["HIDDEN_VOICES_BROKER"] = redis.url
        self.shell = Shell(directory, url, self.settings)
        # For commands that run no job, and so need no subprocess.
        self.inline_shell = InProcessShell(directory, url, self.settings)
        self.database = open_database(url)
        with self.database.write() as connection:
            # No unique constraint, so that a result written twice is detected.
            connection.execute(text("CREATE TABLE saved_rows (job integer, pid integer)"))
            connection.execute(text("CREATE TABLE locked (job integer PRIMARY KEY)"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.close()
            print(process.log)
        self.database.engine.dispose()

    def build_job(self, action="nothing", *after, kind="scripted", **details):
        return JobSpec(
            kind, action, {"action": action, "directory": str(self.directory), **details}, after
        )

    def queue_jobs(self, *specs):
        """Store a run of `specs` without notifying workers, and return its ID."""
        with self.database.write() as connection:
            return enqueue_run(connection, "scripted jobs", specs)

    def start(self, *arguments):
        log = self.directory / f"log-{len(self.started)}"
        self.started.append(ProcessGroup([PROGRAM, *arguments], self.shell, log))
        return self.started[-1]

    def start_workers(self, count):
        """Start `count` workers concurrently and wait until all are live."""
        started = [self.start("worker", "--processes", 1) for _ in range(count)]
        poll_until(lambda: self.count_live_workers() == count, "the workers")
        return started

    def start_worker(self, processes=1):
        worker = self.start("worker", "--processes", processes)
        poll_until(lambda: "Listening" in worker.log and self.count_live_workers(), "the worker")
        return worker

    def count_live_workers(self):
        with self.database.read() as connection:
            return count_healthy_workers(connection)

    def open_gate(self, pid=None):
        (self.directory / (f"open-{pid}" if pid else "open")).touch()

    def read_start_pids(self, job_id):
        file = self.directory / f"starts-{job_id}"
        return list(map(int, file.read_text().split())) if file.exists() else []

    def wait_for_start(self, job_id, attempt=1):
        """Wait for start number `attempt` of job `job_id`, and return the PID that runs it."""
        poll_until(
            lambda: len(self.read_start_pids(job_id)) >= attempt, f"start {attempt} of job {job_id}"
        )
        return self.read_start_pids(job_id)[attempt - 1]

    def load_jobs(self):
        with self.database.read() as connection:
            return connection.execute(select(jobs).order_by(jobs.c.id)).all()

    def load_states(self):
        return [job.state for job in self.load_jobs()]

    def load_saved_rows(self):
        with self.database.read() as connection:
            return [
                tuple(row)
                for row in connection.execute(text("SELECT * FROM saved_rows ORDER BY 1"))
            ]

    def wait_until_ended(self):
        """Wait for all jobs to end; assert one result per done job, and return the job rows."""
        poll_until(lambda: not {"queued", "running"} & set(self.load_states()), "the jobs to end")
        rows = self.load_jobs()
        assert self.load_saved_rows() == [
            (job.id, job.result["pid"]) for job in rows if job.state == "done"
        ]
        return rows

    def assert_all_done(self):
        rows = self.wait_until_ended()
        assert [job.error for job in rows if job.state != "done"] == []
        return rows
