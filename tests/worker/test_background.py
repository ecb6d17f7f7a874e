"""The background job processes of a threaded server."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

from app.services import jobs, runs


def test_threads_share_warm_processes_and_stopping_requeues_jobs(embedded, monkeypatch):
    for name, value in embedded.settings.items():
        monkeypatch.setenv(name, value)
    # A spawned process takes this process's `sys.path` instead of PYTHONPATH.
    monkeypatch.syspath_prepend(embedded.settings["PYTHONPATH"])
    database, existing_children = embedded.database, set(multiprocessing.active_children())
    earlier_run = embedded.queue_jobs(embedded.build_job())

    def submit_request(_):
        (job,) = runs.wait_for_outcomes(
            database, runs.submit_run(database, "request", [embedded.build_job()])
        )
        return job.result["pid"]

    with jobs.run_background_worker(database):
        assert runs.wait_for_outcomes(database, earlier_run)[0].state == "done"
        blocked_run = runs.submit_run(database, "endless", [embedded.build_job("wait")])
        embedded.wait_for_start(2)
        with ThreadPoolExecutor(4) as pool:
            (pid,) = set(pool.map(submit_request, range(12)))
        assert pid != os.getpid()
        assert (
            runs.wait_for_outcomes(database, blocked_run, should_stop=lambda: True)[0].state
            == "running"
        )
    assert jobs.load_run_summary(database, blocked_run)["state"] == "queued"
    assert set(multiprocessing.active_children()) <= existing_children
