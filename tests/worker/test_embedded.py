"""Runs with no broker: failing jobs, and a command that is stopped or killed."""

import os
import signal

import pytest

from tests.worker.harness import SHORT_LEASE_SECONDS, has_exited, poll_until

KILLED_MESSAGE = "its process was killed, perhaps for lack of memory (3 attempts)"


def test_failing_jobs_report_readable_errors_and_block_nothing_else(embedded):
    build = embedded.build_job
    crashing = build("kill")
    run = embedded.queue_jobs(
        crashing, build("raise"), build("refuse"), build("exit"), build("nothing", crashing)
    )
    embedded.queue_jobs(build())
    other_run = embedded.queue_jobs(build("kill"), build("nothing", build(), build()))
    lines = embedded.shell.run("jobs", "wait", run, status=1).stderr.splitlines()
    assert lines == [
        f"Run {run}: 0 of 5 jobs done.",
        f"error: kill: {KILLED_MESSAGE}",
        "error: raise: internal error: RuntimeError: a bug  (3 attempts)",
        "error: refuse: the gate is shut",
        "error: exit: it called exit (3 attempts)",
    ]
    rows = embedded.inline_shell.read_rows("jobs", "show", run)
    assert [job["attempt"] for job in rows] == [3, 3, 1, 3, 0]
    assert rows[4]["error"] == f"needs job 1 (kill), which failed: {KILLED_MESSAGE}"
    embedded.shell.run("jobs", "wait", other_run, status=1)
    assert embedded.load_states()[5:] == ["queued", "failed", "done", "done", "done"]


def test_retry_runs_a_failed_job_and_its_dependents(embedded):
    run = embedded.queue_jobs(embedded.build_job("nothing", embedded.build_job("refuse")))
    embedded.shell.run("jobs", "wait", run, status=1)
    embedded.open_gate()
    assert "Queued 2 jobs again" in embedded.shell.run("jobs", "retry", run, "--job", 1).stderr
    embedded.assert_all_done()


def test_a_c_call_that_holds_the_gil_keeps_its_lease_but_not_past_the_time_limit(embedded):
    limit = SHORT_LEASE_SECONDS + 4
    embedded.settings["HIDDEN_VOICES_TIME_LIMIT"] = str(limit)
    run = embedded.queue_jobs(
        embedded.build_job("hold the GIL", seconds=3600),
        embedded.build_job("hold the GIL", seconds=SHORT_LEASE_SECONDS + 1),
    )
    embedded.shell.run("jobs", "wait", run, status=1)
    stuck, slow = embedded.wait_until_ended()
    assert f"ran past its time limit of {limit} s" in stuck.error
    assert (stuck.attempt, slow.attempt, slow.state) == (1, 1, "done")


def test_a_small_run_starts_no_process_and_still_has_a_time_limit(embedded):
    embedded.settings["HIDDEN_VOICES_TIME_LIMIT"] = "2"
    run = embedded.queue_jobs(embedded.build_job("wait", kind="quick_scripted"))
    command = embedded.start("jobs", "wait", run)
    assert embedded.wait_for_start(1) == command.pid
    assert command.wait_for_exit() == 1
    assert "time limit" in embedded.wait_until_ended()[0].error


def test_a_small_run_that_hangs_its_command_is_ended_and_resumes_in_a_process(embedded):
    embedded.settings |= {"HIDDEN_VOICES_TIME_LIMIT": "1.5", "HIDDEN_VOICES_LEASE": "2"}
    run = embedded.queue_jobs(embedded.build_job("spin with the GIL", kind="quick_scripted"))
    assert embedded.start("jobs", "wait", run).wait_for_exit() == -signal.SIGPROF
    assert "time limit" in embedded.shell.run("jobs", "wait", run, status=1).stderr


def test_cancel_stops_a_running_job_whose_progress_shows(embedded):
    waiting = embedded.build_job("wait")
    run = embedded.queue_jobs(waiting, embedded.build_job("nothing", waiting), embedded.build_job())
    command = embedded.start("jobs", "wait", run)
    child = embedded.wait_for_start(1)
    poll_until(lambda: embedded.load_jobs()[0].progress == 0.25)
    assert "Cancelled 2 jobs" in embedded.inline_shell.run("jobs", "cancel", run, "--job", 1).stderr
    assert command.wait_for_exit() == 1
    assert has_exited(child)
    assert [job.state for job in embedded.wait_until_ended()] == ["cancelled", "cancelled", "done"]


@pytest.mark.parametrize(
    ("signum", "kind", "spawn"),
    [
        (signal.SIGINT, "scripted", ""),
        (signal.SIGTERM, "scripted", "1"),
        (signal.SIGINT, "quick_scripted", ""),
    ],
    ids=["ctrl-c", "sigterm-spawned", "ctrl-c-in-a-thread"],
)
def test_a_stopped_command_requeues_its_jobs_and_can_be_resumed(embedded, signum, kind, spawn):
    embedded.settings["SPAWN"] = spawn
    run = embedded.queue_jobs(*(embedded.build_job("wait", kind=kind) for _ in range(3)))
    command = embedded.start("jobs", "wait", run)
    embedded.wait_for_start(1)
    child_pids = command.list_descendant_pids()
    command.signal_group(signum)
    assert command.wait_for_exit() == 128 + signum
    assert command.log == f"Run {run} is paused. Resume it with: hidden-voices jobs wait {run}\n"
    assert [(job.state, job.faults) for job in embedded.load_jobs()] == [("queued", 0)] * 3
    poll_until(lambda: all(map(has_exited, child_pids)))
    embedded.open_gate()
    embedded.shell.run("jobs", "wait", run)
    embedded.assert_all_done()


def test_ctrl_c_while_a_spawned_process_starts_shows_no_traceback(embedded):
    embedded.settings["SPAWN"] = "1"
    command = embedded.start("jobs", "wait", embedded.queue_jobs(embedded.build_job("wait")))
    poll_until(lambda: len(command.list_descendant_pids()) > 1)
    command.signal_group(signal.SIGINT)
    assert command.wait_for_exit() == 128 + signal.SIGINT


def test_a_killed_command_leaves_no_process_and_its_run_resumes(embedded):
    run = embedded.queue_jobs(
        embedded.build_job("wait"), embedded.build_job("hold the GIL", seconds=3600)
    )
    command = embedded.start("jobs", "wait", run)
    children = embedded.wait_for_start(1), embedded.wait_for_start(2)
    os.kill(command.pid, signal.SIGKILL)
    poll_until(lambda: all(map(has_exited, children)))
    embedded.open_gate()
    embedded.inline_shell.run("jobs", "cancel", run, "--job", 2)
    embedded.shell.run("jobs", "wait", run, status=1)
    assert [(job.state, job.faults) for job in embedded.wait_until_ended()] == [
        ("done", 1),
        ("cancelled", 0),
    ]
