"""The job protocol in SQL alone, on both databases."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from analysis.errors import UserError
from app.services import jobs as job_service
from store.queue import leases, recovery, workers
from store.queue.runs import JobSpec, enqueue_run, load_job_outcomes, load_parent_outcomes
from store.tables.jobs import job_dependencies, jobs


class Queue:
    """Wraps the job queries, running each call in its own transaction."""

    def __init__(self, database):
        self.database = database

    def run_query(self, query, *arguments, **options):
        with leases.open_queue_transaction(self.database) as connection:
            return query(connection, *arguments, **options)

    def add(self, *specs):
        return self.run_query(enqueue_run, "test", specs)

    def claim(self, seconds=60, worker="one", **options):
        claim = self.run_query(leases.claim_job, worker, seconds, **options)
        return claim and claim.lease

    def finish(self, lease, **result):
        return self.run_query(leases.finish_job, lease, result)

    def load_jobs(self):
        return self.run_query(
            lambda connection: connection.execute(select(jobs).order_by("id")).all()
        )

    def load_states(self):
        return [job.state for job in self.load_jobs()]


@pytest.fixture
def queue(database):
    return Queue(database)


def build_job(label="job", *after):
    return JobSpec("test", label, {}, after)


def test_a_job_starts_after_all_its_parents_and_reads_their_results_in_order(queue):
    first, second = build_job(), build_job()
    queue.add(build_job("child", first, second, first))
    first_lease, second_lease = queue.claim(), queue.claim()
    assert queue.finish(second_lease, n=2)
    assert queue.claim() is None
    assert queue.finish(first_lease, n=1)
    assert [job.result for job in queue.run_query(load_parent_outcomes, queue.claim().id)] == [
        {"n": 1},
        {"n": 2},
    ]


def test_runs_are_claimed_round_robin_unless_one_is_specified(queue):
    runs = [
        queue.add(build_job(), build_job(), build_job()),
        queue.add(build_job()),
        queue.add(build_job(), build_job()),
    ]
    assert queue.claim(run_id=runs[2]).run_id == runs[2]
    claimed_runs = [0]
    while lease := queue.claim(after_run_id=claimed_runs[-1]):
        claimed_runs.append(lease.run_id)
    assert claimed_runs[1:] == [*runs, runs[0], runs[0]]


def test_only_an_expired_lease_is_swept_and_its_late_holder_can_change_nothing(queue):
    queue.add(build_job(), build_job())
    expired, renewed = queue.claim(seconds=-1), queue.claim(seconds=-1)
    assert queue.run_query(leases.renew_lease, renewed, 60, 0.5)
    queue.run_query(recovery.requeue_expired_jobs)
    assert queue.load_states() == ["queued", "running"]
    current = queue.claim(worker="two")
    assert not queue.run_query(leases.renew_lease, expired, 60, 0.5)
    assert not queue.finish(expired, by="late")
    queue.run_query(recovery.fail_job, expired, "late")
    queue.run_query(recovery.requeue_job, expired, "late")
    assert queue.finish(current, by="present")
    assert not queue.finish(current, by="again")
    done = queue.load_jobs()[0]
    assert (done.result, done.attempt, done.faults, done.error) == ({"by": "present"}, 2, 1, None)


def test_the_third_fault_fails_a_job_and_its_dependents_and_a_release_is_not_a_fault(queue):
    run = queue.add(build_job("grandchild", build_job("child", build_job("root"))))
    for _ in range(3):
        queue.claim()
        queue.run_query(recovery.release_worker_jobs, "one")
        assert queue.claim(seconds=-1)
        queue.run_query(recovery.requeue_expired_jobs)
    cause = "its worker died or stopped answering (3 attempts)"
    assert [(job.state, job.error) for job in queue.run_query(load_job_outcomes, run)] == [
        ("failed", cause),
        *[("failed", f"needs job 1 (root), which failed: {cause}")] * 2,
    ]


def test_retrying_a_job_requeues_only_dependents_with_no_other_blocker(queue):
    left, right = build_job("left"), build_job("right")
    run = queue.add(
        left,
        right,
        build_job("of left", left),
        build_job("of both", left, right),
        build_job("off", left),
    )
    assert job_service.cancel_run_jobs(queue.database, run, [5]) == 1
    for lease in queue.claim(), queue.claim():
        queue.run_query(recovery.fail_job, lease, "bad")
    assert job_service.retry_run_jobs(queue.database, run, [1]) == 2
    assert queue.load_states() == ["queued", "failed", "queued", "failed", "cancelled"]
    assert queue.load_jobs()[3].error == "needs job 2 (right), which failed: bad"
    assert job_service.retry_run_jobs(queue.database, run, [4]) == 2
    assert job_service.retry_run_jobs(queue.database, run) == 1
    assert job_service.retry_run_jobs(queue.database, run) == 0


def test_cancelling_stops_a_running_job_and_its_dependents_and_keeps_finished_ones(queue):
    run = queue.add(build_job(), build_job("child", build_job("root")), build_job())
    other = queue.add(build_job())
    queue.finish(queue.claim())
    running = queue.claim()
    assert job_service.cancel_run_jobs(queue.database, run, [running.id]) == 2
    assert not queue.finish(running)
    assert queue.load_jobs()[2].error == "needs job 2 (root), which was cancelled"
    assert job_service.cancel_run_jobs(queue.database, run) == 1
    assert queue.load_states() == ["done", "cancelled", "cancelled", "cancelled", "queued"]
    summaries = [
        (row["id"], row["state"], row["done"]) for row in job_service.list_runs(queue.database)
    ]
    assert summaries == [(other, "queued", 0), (run, "cancelled", 1)]
    page = job_service.list_jobs(queue.database, run, state="cancelled", limit=1, offset=1)
    assert [row["label"] for row in page] == ["child"]
    for unknown_id in (5, 2**70):
        with pytest.raises(UserError, match=f"run {run} has no job {unknown_id}"):
            job_service.cancel_run_jobs(queue.database, run, [unknown_id])
    with pytest.raises(UserError, match="there is no run"):
        job_service.load_run_summary(queue.database, 2**70)


def test_a_worker_is_live_until_it_leaves_or_its_lease_ends(queue):
    for name, seconds in ("a", 60), ("a", 60), ("b", 60), ("c", -1):
        queue.run_query(workers.record_heartbeat, name, 1, seconds)
    assert queue.run_query(workers.count_healthy_workers) == 2
    queue.run_query(workers.unregister_worker, "a")
    assert queue.run_query(workers.count_healthy_workers) == 1
    assert queue.run_query(workers.list_worker_problems, on_this_host=True) == []
    queue.run_query(workers.record_heartbeat, "b", 1, 60, "no broker")
    assert (
        queue.run_query(workers.count_healthy_workers),
        queue.run_query(workers.list_worker_problems),
    ) == (0, ["no broker"])


def test_a_random_graph_stays_consistent_while_threads_finish_fail_cancel_and_retry(queue):
    rng, specs = random.Random(5), []
    for _ in range(80):
        specs.append(
            build_job("job", *rng.sample(specs, min(len(specs), rng.choice([0, 0, 1, 2, 3]))))
        )
    run = queue.add(*specs)
    edges = queue.run_query(lambda connection: connection.execute(select(job_dependencies)).all())

    def process_jobs(seed, fault_rate):
        rng, finished = random.Random(seed), []
        while lease := queue.claim(worker=str(seed)):
            if rng.random() < fault_rate:
                queue.run_query(
                    rng.choice([recovery.cancel_jobs, recovery.retry_jobs]),
                    run,
                    [rng.randint(1, 80)],
                )
            if rng.random() < fault_rate / 2:
                queue.run_query(rng.choice([recovery.fail_job, recovery.requeue_job]), lease, "bad")
            elif queue.finish(lease):
                finished.append(lease.id)
        return finished

    finished = []
    for round_index, fault_rate in enumerate([0.4, 0.3, 0]):
        queue.run_query(recovery.retry_jobs, run)
        with ThreadPoolExecutor(4) as pool:
            for job_ids in pool.map(
                process_jobs, range(4 * round_index, 4 * round_index + 4), [fault_rate] * 4
            ):
                finished += job_ids
        state = {job.id: job.state for job in queue.load_jobs()}
        assert not {"queued", "running"} & set(state.values())
        assert all(state[parent] == "done" for child, parent in edges if state[child] == "done")
    assert sorted(finished) == list(range(1, 81))


def measure_query_cost(queue, query, *arguments):
    """Return the cost of `query`: hundreds of SQLite VM steps, or job rows read by PostgreSQL."""
    stats_sql = (
        "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
        " WHERE relname IN ('jobs', 'job_dependencies')"
    )
    with queue.database.write() as connection:
        if connection.dialect.name == "postgresql":
            before = connection.exec_driver_sql(stats_sql).scalar()
            query(connection, *arguments)
            return connection.exec_driver_sql(stats_sql).scalar() - before
        steps, driver = [], connection.connection.driver_connection
        driver.set_progress_handler(lambda: steps.append(1), 100)
        query(connection, *arguments)
        driver.set_progress_handler(None, 0)
        return len(steps)


def test_a_claim_takes_constant_work_and_a_failure_linear_work(queue):
    size, root = 2000, build_job()
    run = queue.add(
        root,
        *(build_job("blocked", root) for _ in range(size)),
        *(build_job() for _ in range(size)),
    )
    lease = queue.claim()
    assert 0 < measure_query_cost(queue, leases.claim_job, "one", 60) < 20
    assert measure_query_cost(queue, recovery.fail_job, lease, "bad") < 30 * size
    assert queue.load_states().count("failed") == size + 1
    assert measure_query_cost(queue, recovery.retry_jobs, run, [lease.id]) < 30 * size
    assert measure_query_cost(queue, recovery.cancel_jobs, run, [lease.id]) < 30 * size
    assert queue.load_states().count("cancelled") == size + 1
