"""Celery workers on real Redis and PostgreSQL servers, with injected failures."""

import os
import signal
import subprocess
import time

import pytest

from tests.support.servers import Postgres, Redis, find_free_port, require_program
from tests.support.tunes import MENUET, build_tune_xml
from tests.worker.harness import SHORT_LEASE_SECONDS, JobHarness, has_exited, poll_until
from worker.runtime.celery_app import QUEUE_NAME, send_wakeup_messages


def test_work_resumes_within_30_seconds_of_killing_a_worker_at_the_default_lease(service):
    del service.settings["HIDDEN_VOICES_LEASE"]
    first_worker = service.start_worker()
    service.queue_jobs(service.build_job("wait"))
    service.wait_for_start(1)
    service.start_worker()
    first_worker.signal_group(signal.SIGKILL)
    killed_at = time.time()
    service.open_gate()
    (job,) = service.assert_all_done()
    assert job.attempt == 2
    assert 10 < job.started_at - killed_at < 30


def test_a_killed_or_suspended_child_is_replaced_and_a_crashing_job_blocks_nothing(service):
    worker = service.start_worker()
    service.queue_jobs(service.build_job("wait"), service.build_job("kill"), service.build_job())
    os.kill(service.wait_for_start(1), signal.SIGKILL)
    suspended_pid = service.wait_for_start(1, attempt=2)
    os.kill(suspended_pid, signal.SIGSTOP)
    service.wait_for_start(1, attempt=3)
    assert has_exited(suspended_pid)
    service.open_gate()
    jobs = service.wait_until_ended()
    assert [(job.state, job.attempt) for job in jobs] == [("done", 3), ("failed", 3), ("done", 1)]
    assert "killed" in jobs[1].error
    assert worker.process.poll() is None


@pytest.mark.parametrize("action", ["wait", "wait in save"])
def test_a_worker_resumed_after_its_lease_expired_writes_nothing_and_continues(service, action):
    suspended = service.start_worker()
    service.queue_jobs(service.build_job(action))
    stale_pid = service.wait_for_start(1)
    suspended.signal_group(signal.SIGSTOP)
    other = service.start_worker()
    current_pid = service.wait_for_start(1, attempt=2)
    service.open_gate()
    service.assert_all_done()
    other.process.terminate()
    assert other.wait_for_exit() == 0
    # Resume only the child first, so it tries to save before its supervisor can stop it.
    service.queue_jobs(service.build_job())
    os.kill(stale_pid, signal.SIGCONT)
    assert service.wait_for_start(2) == stale_pid
    suspended.signal_group(signal.SIGCONT)
    service.queue_jobs(service.build_job())
    assert service.assert_all_done()[0].result["pid"] == current_pid


def test_a_redis_restart_that_loses_its_queue_loses_no_job(service, redis):
    service.queue_jobs(*(service.build_job("nothing", service.build_job()) for _ in range(5)))
    poll_until(lambda: not send_wakeup_messages(redis.url))
    assert redis.client.llen(QUEUE_NAME)
    redis.stop()
    redis.start()
    assert not redis.client.llen(QUEUE_NAME)
    worker = service.start_worker()
    service.assert_all_done()

    redis.stop()
    poll_until(lambda: "The broker does not answer" in worker.log)
    service.queue_jobs(service.build_job())
    redis.start()
    service.assert_all_done()
    worker.process.terminate()
    assert worker.wait_for_exit() == 0
    assert redis.password not in worker.log


def test_a_postgresql_restart_longer_than_the_lease_counts_no_job_fault(tmp_path, redis):
    postgres = Postgres()
    try:
        with JobHarness(tmp_path, postgres.new_database(), redis) as service:
            specs = [service.build_job(action) for action in ("wait", "wait in save", "wait")]
            run = service.queue_jobs(*specs, service.build_job("nothing", *specs))
            waiter = service.start("jobs", "wait", run)
            poll_until(lambda: "No worker is running" in waiter.log)
            worker = service.start_worker(3)
            children = [service.wait_for_start(job) for job in (1, 2, 3)]
            postgres.stop("immediate")
            service.open_gate(children[0])
            service.open_gate(children[1])
            poll_until(lambda: "The database does not answer" in worker.log)
            time.sleep(SHORT_LEASE_SECONDS)
            postgres.start()
            poll_until(lambda: service.load_states()[:2] == ["done", "done"])
            service.open_gate()
            assert [(job.attempt, job.faults) for job in service.assert_all_done()] == [(1, 0)] * 4
            assert waiter.wait_for_exit() == 0
    finally:
        postgres.close()


def test_duplicate_messages_to_two_workers_run_each_job_once(service, redis):
    service.start_workers(2)
    service.queue_jobs(*(service.build_job("wait") for _ in range(30)))
    for _ in range(10):
        poll_until(lambda: not send_wakeup_messages(redis.url, 5))
    assert service.wait_for_start(1) != service.wait_for_start(2)
    service.open_gate()
    assert {job.attempt for job in service.assert_all_done()} == {1}
    poll_until(lambda: not redis.client.llen(QUEUE_NAME))
    assert all(len(service.read_start_pids(job.id)) == 1 for job in service.assert_all_done())


def test_a_worker_enforces_the_time_limit_and_cancelling_and_stops_gracefully(service):
    service.settings["HIDDEN_VOICES_TIME_LIMIT"] = "1"
    limited_worker = service.start_worker()
    service.queue_jobs(service.build_job("hold the GIL", seconds=3600))
    assert "time limit of 1 s" in service.wait_until_ended()[0].error
    limited_worker.signal_group(signal.SIGINT)
    assert limited_worker.wait_for_exit() == 0

    del service.settings["HIDDEN_VOICES_TIME_LIMIT"]
    worker = service.start_worker()
    run = service.queue_jobs(service.build_job("wait"), service.build_job("wait"))
    cancelled_pid = service.wait_for_start(2)
    service.inline_shell.run("jobs", "cancel", run, "--job", 2)
    service.wait_for_start(3)
    assert has_exited(cancelled_pid)
    child_pids = worker.list_descendant_pids()
    worker.signal_group(signal.SIGTERM)
    assert worker.wait_for_exit() == 0
    assert (service.load_jobs()[2].state, service.load_jobs()[2].faults) == ("queued", 0)
    assert not service.count_live_workers()
    poll_until(lambda: all(map(has_exited, child_pids)))


def test_queueing_with_redis_down_warns_and_the_jobs_run_after_it_restarts(service, redis):
    (service.directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    redis.stop()
    queued = service.shell.run("import", "menuet.musicxml", "--corpus", "mine", "--no-wait")
    assert "The broker does not answer" in queued.stderr
    assert redis.password not in queued.stderr
    waiter = service.start("jobs", "wait", queued.stdout.strip())
    poll_until(lambda: "No worker is running" in waiter.log)
    worker = service.start("worker")
    poll_until(lambda: "The broker does not answer" in worker.log)
    assert service.load_states() == ["queued"]
    redis.start()
    assert waiter.wait_for_exit() == 0
    assert service.load_states() == ["done"]


def test_a_suspended_redis_blocks_queueing_for_under_3_seconds(redis):
    poll_until(lambda: not send_wakeup_messages(redis.url))
    redis.process.send_signal(signal.SIGSTOP)
    start = time.monotonic()
    assert send_wakeup_messages(redis.url)
    assert time.monotonic() - start < 3


def test_a_broker_over_tls_must_show_a_trusted_certificate(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run(
        [require_program("openssl"), *request, *subject], check=True, capture_output=True
    )
    port = find_free_port()
    files = ("--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
    server = Redis("--tls-port", str(port), *files)
    try:
        url = f"rediss://:{server.password}@127.0.0.1:{port}"
        poll_until(lambda: not send_wakeup_messages(f"{url}?ssl_ca_certs={certificate}"))
        assert send_wakeup_messages(url)
    finally:
        server.stop()
