"""The server with PostgreSQL and Celery: cancelling, retrying, and being killed."""

import signal

import psutil

from tests.app.web.sites import ServerProcess
from tests.support.tunes import MENUET, build_tune_xml
from tests.worker.harness import has_exited, poll_until


def test_runs_are_cancelled_and_retried_and_outlive_a_killed_server(service):
    worker, site = service.start("worker", "--processes", 1), ServerProcess(service.shell)
    try:
        waiting = service.build_job("wait")
        run = service.queue_jobs(waiting, service.build_job("nothing", waiting))
        first_pid = service.wait_for_start(1)
        assert site.post(f"/runs/{run}/cancel")["cancelled"] == 2
        poll_until(lambda: has_exited(first_pid))
        assert (service.load_states(), service.load_saved_rows()) == (["cancelled"] * 2, [])

        assert site.post(f"/runs/{run}/retry")["cancelled"] == 0
        service.wait_for_start(1, attempt=2)
        # The only worker process is busy, so this upload stays queued until the server is killed.
        query = {"name": "menuet.musicxml", "corpus": "mine"}
        upload = site.client.post(
            "/api/pieces", params=query, content=build_tune_xml(MENUET)
        ).json()
        children = psutil.Process(site.process.pid).children(recursive=True)
    finally:
        site.process.kill()
    assert children
    poll_until(lambda: all(has_exited(process.pid) for process in children))
    assert service.load_states() == ["running", "queued", "queued"]
    service.open_gate()
    poll_until(lambda: service.load_states() == ["done"] * 3)
    assert [job for job, _ in service.load_saved_rows()] == [1, 2]

    site = ServerProcess(service.shell)
    try:
        (piece,) = site.wait_for_results(upload)["piece_ids"]
        assert len(site.generate_voices(piece, params=["paper"])) == 1
    finally:
        site.stop()
    worker.signal_group(signal.SIGTERM)
    assert worker.wait_for_exit() == 0
