"""Throughput of the suites with many seeds, on one Celery worker and then on two.

Starts its own PostgreSQL and Redis. Run `python -m benchmarks.service` on an idle machine.
"""

import argparse
import os
import time
from dataclasses import dataclass

import numpy as np
import psutil

from benchmarks import harness
from benchmarks.harness import Workspace, print_table_header, print_table_row
from store.database import Database, open_database
from store.queue.runs import list_unfinished_jobs
from store.queue.workers import count_healthy_workers
from tests.support.servers import Postgres, Redis, wait_until

SAMPLE_INTERVAL_SECONDS = 0.5
TARGET_SPEEDUP = 1.7
BATCH_STATS_SQL = """
    SELECT count(*), count(*) FILTER (WHERE state = 'done' AND attempt = 1),
           (SELECT count(*) FROM voices), max(finished_at) - min(started_at)
    FROM jobs WHERE kind = 'generate'
"""


@dataclass(frozen=True)
class BatchResult:
    job_count: int
    seconds: float  # from the first claim to the last result
    megabytes: list[float]  # resident memory of the largest worker process, per sample


def run_batch(workspace: Workspace, worker_count: int, seed_count: int, params: str) -> BatchResult:
    database = open_database(workspace.database_url)
    environment = os.environ | {"HIDDEN_VOICES_DB": workspace.database_url}
    environment["HIDDEN_VOICES_LOG"] = "warning"
    command = [harness.EXECUTABLE, "worker", "--processes", "1"]
    workers = [psutil.Popen(command, env=environment) for _ in range(worker_count)]
    try:
        wait_until(lambda: _count_workers(database) == worker_count, timeout=120)
        workspace.time_cli("import", harness.SUITES_DIRECTORY, "--corpus", "suites")
        options = ("--corpus", "suites", "--params", params, "--seed", f"1-{seed_count}")
        workspace.time_cli("generate", *options, "--no-wait")
        megabytes = []
        while _has_unfinished_jobs(database, run_id=2):
            processes = [process for worker in workers for process in (worker, *worker.children())]
            megabytes.append(max(process.memory_info().rss for process in processes) / 2**20)
            time.sleep(SAMPLE_INTERVAL_SECONDS)
    finally:
        for worker in workers:
            worker.terminate()
        psutil.wait_procs(workers)
    with database.read() as connection:
        stats = connection.exec_driver_sql(BATCH_STATS_SQL).one()
        job_count, done_count, voice_count, seconds = stats
    database.engine.dispose()
    if not job_count == done_count == voice_count:
        raise RuntimeError(
            f"{job_count} jobs, {done_count} done at the first attempt, {voice_count} voices"
        )
    return BatchResult(job_count, seconds, megabytes)


def _count_workers(database: Database) -> int:
    with database.read() as connection:
        return count_healthy_workers(connection)


def _has_unfinished_jobs(database: Database, run_id: int) -> bool:
    with database.read() as connection:
        return bool(list_unfinished_jobs(connection, run_id, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--params", default="counterpoint")
    arguments = parser.parse_args()
    postgres, redis, batches = Postgres(), Redis(), []
    os.environ["HIDDEN_VOICES_BROKER"] = redis.url
    print_table_header(["Workers", "Jobs", "Seconds", "Jobs/s", "Peak MB per quarter"])
    try:
        for worker_count in (1, 2):
            with harness.create_workspace(postgres.new_database()) as workspace:
                batch = run_batch(workspace, worker_count, arguments.seeds, arguments.params)
            batches.append(batch)
            quarters = filter(len, np.array_split(batch.megabytes, 4))
            peaks = ", ".join(f"{quarter.max():.0f}" for quarter in quarters)
            rate = batch.job_count / batch.seconds
            cells = worker_count, batch.job_count, f"{batch.seconds:.1f}", f"{rate:.1f}", peaks
            print_table_row(cells)
    finally:
        redis.stop()
        postgres.close()
    speedup = batches[0].seconds / batches[1].seconds
    print(f"\nTwo workers are {speedup:.2f} times as fast as one (target {TARGET_SPEEDUP}).")


if __name__ == "__main__":
    main()
