"""The process pools that render sheets and recordings."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from analysis.errors import UserError
from store.database import Database, resolve_database_url
from tests.support.servers import wait_until
from worker.runtime.processes import ProcessPool, map_in_processes


@pytest.fixture
def store(tmp_path):
    return Database(resolve_database_url(f"sqlite:///{tmp_path}/store.db"))


def run_action(database, action):
    match action:
        case "crash":
            os._exit(1)
        case "hang":
            time.sleep(600)
        case Path():
            action.touch()
            time.sleep(600)
        case "refuse":
            raise UserError("no such bar")
        case "fault":
            raise KeyError("lost")
    return action


def test_a_pool_survives_crashes_errors_and_timeouts(store):
    pool = ProcessPool(1, timeout_seconds=120)
    try:
        with pytest.raises(UserError, match="exited with status 1"):
            pool.run(run_action, store, "crash")
        with pytest.raises(UserError, match="no such bar"):
            pool.run(run_action, store, "refuse")
        with pytest.raises(RuntimeError, match="KeyError"):
            pool.run(run_action, store, "fault")
        assert pool.run(run_action, store, bytes(3_000_000)) == bytes(3_000_000)
        pool.timeout_seconds = 0.1
        with pytest.raises(UserError, match=r"timed out after 0\.1 s"):
            pool.run(run_action, store, "hang")
        pool.timeout_seconds = 120
        assert pool.run(run_action, store, "again") == "again"
    finally:
        pool.close()


def get_pid(database):
    return os.getpid()


def test_a_pool_reuses_an_idle_process_and_replaces_a_dead_one(store):
    with closing(ProcessPool(2, timeout_seconds=120)) as pool:
        pid = pool.run(get_pid, store)
        assert pool.run(get_pid, store) == pid
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in [child.pid for child in multiprocessing.active_children()])
        assert pool.run(get_pid, store) != pid


def test_closing_a_pool_ends_its_tasks_and_rejects_new_ones(store, tmp_path):
    pool, start_marker = ProcessPool(1, timeout_seconds=600), tmp_path / "begun"
    with ThreadPoolExecutor(1) as threads:
        future = threads.submit(pool.run, run_action, store, start_marker)
        try:
            wait_until(start_marker.exists, timeout=120)
        finally:
            pool.close()
        assert isinstance(future.exception(60), UserError)
    with pytest.raises(UserError, match="stopping"):
        pool.run(run_action, store, "more")


@pytest.mark.parametrize("slow", [False, True], ids=["here", "in processes"])
def test_a_batch_returns_results_and_errors_in_input_order(store, slow):
    items = ["first", "refuse", b"third", *range(8)]
    results = list(map_in_processes(store, run_action, items, slow=slow))
    assert str(results.pop(1)) == "no such bar"
    assert results == ["first", b"third", *range(8)]
