"""When jobs are blocked, the waiting command reports the cause and resumes once it clears."""

import resource
import signal
import time

import psutil
import pytest

from tests.worker.harness import poll_until

DISK_FULL = "The database's disk is full. Jobs wait, and go on once it has room."


def test_a_full_disk_counts_no_job_fault_and_pauses_the_time_limit(embedded):
    embedded.settings["HIDDEN_VOICES_TIME_LIMIT"] = "1"
    run = embedded.queue_jobs(*(embedded.build_job("fill the disk") for _ in range(4)))
    command = embedded.start("jobs", "wait", run)
    poll_until(lambda: DISK_FULL in command.log)
    time.sleep(1.5)
    embedded.open_gate()
    assert command.wait_for_exit() == 0
    assert command.log.splitlines() == [DISK_FULL, f"Run {run}: 4 of 4 jobs done."]
    assert [(job.attempt, job.faults) for job in embedded.assert_all_done()] == [(1, 0)] * 4


def test_a_disk_too_full_to_renew_a_lease_costs_no_attempt(embedded):
    embedded.settings["HIDDEN_VOICES_LEASE"] = "1"
    run = embedded.queue_jobs(embedded.build_job("wait"), embedded.build_job("wait"))
    command = embedded.start("jobs", "wait", run)
    pids = command.pid, embedded.wait_for_start(1), embedded.wait_for_start(2)

    def limit_file_size(size):
        for pid in pids:
            psutil.Process(pid).rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_file_size(1000)
    embedded.open_gate()
    poll_until(lambda: DISK_FULL in command.log)
    time.sleep(1.5)
    limit_file_size(resource.RLIM_INFINITY)
    assert command.wait_for_exit() == 0
    assert command.log.count(DISK_FULL) == 1
    assert [(job.attempt, job.faults) for job in embedded.assert_all_done()] == [(1, 0)] * 2


def test_a_worker_reports_that_the_postgresql_disk_is_full(service):
    run = service.queue_jobs(service.build_job("fill the disk"))
    worker, waiter = service.start("worker"), service.start("jobs", "wait", run)
    poll_until(lambda: f"A worker says: {DISK_FULL}" in waiter.log)
    service.open_gate()
    assert waiter.wait_for_exit() == 0
    assert worker.log.count(DISK_FULL) == 1
    assert service.assert_all_done()[0].attempt == 1


@pytest.mark.parametrize("login", [":not-this-one", "reader:not-this-one"], ids=["wrong", "weak"])
def test_a_rejected_broker_login_fails_the_worker_check_and_is_reported(service, redis, login):
    message = "The broker refuses the login in HIDDEN_VOICES_BROKER."
    redis.client.execute_command("ACL SETUSER reader on >not-this-one +@connection +@read ~*")
    service.settings["HIDDEN_VOICES_BROKER"] = f"redis://{login}@127.0.0.1:{redis.port}/0"
    worker = service.start("worker")
    service.settings["HIDDEN_VOICES_BROKER"] = redis.url
    waiter = service.start("jobs", "wait", service.queue_jobs(service.build_job()))
    poll_until(lambda: f"A worker says: {message}" in waiter.log)
    assert message in service.inline_shell.read_error("worker", "--check")
    assert "not-this-one" not in worker.log + waiter.log
    assert "Traceback" not in worker.log


def test_a_suspended_lock_holder_is_reported_and_a_waiting_command_stops_on_sigterm(embedded):
    locking_run, run = (
        embedded.queue_jobs(embedded.build_job("wait in save")),
        embedded.queue_jobs(embedded.build_job()),
    )
    holder = embedded.start("jobs", "wait", locking_run)
    embedded.wait_for_start(1)
    holder.signal_group(signal.SIGSTOP)
    waiter, writer = (
        embedded.start("jobs", "wait", run),
        embedded.start("jobs", "cancel", locking_run),
    )
    message = f"locked by the suspended process {holder.pid} (hidden-voices): resume it"
    for command in waiter, writer:
        poll_until(lambda command=command: message in command.log)
    waiter.process.terminate()
    assert waiter.process.wait(20) == 128 + signal.SIGTERM
    assert waiter.log.splitlines()[1:] == [
        f"Run {run} is paused. Resume it with: hidden-voices jobs wait {run}"
    ]
    holder.signal_group(signal.SIGKILL)
    assert writer.wait_for_exit() == 0
