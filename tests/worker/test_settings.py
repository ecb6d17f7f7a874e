"""Invalid settings are rejected with a one-line error that shows no password."""

import os

import pytest
from sqlalchemy.exc import DBAPIError

from analysis.errors import UserError
from app.cli.main import format_user_error
from app.services.jobs import list_runs
from app.services.runs import submit_run
from store.database import open_database
from store.outages import is_outage
from tests.support.servers import find_free_port
from worker import settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BROKER", "amqp://:secret@127.0.0.1"),
        ("BROKER", "redis://:secret/half@127.0.0.1"),
        ("BROKER", "redis://user:1#secret@127.0.0.1"),
        ("BROKER", "redis://:secret@127.0.0.1/first"),
        ("LEASE", "0"),
        ("TIME_LIMIT", "nan"),
        ("PROCESSES", "many"),
        ("LOG", "loud"),
    ],
)
def test_a_bad_setting_is_rejected_before_anything_is_queued(name, value, monkeypatch):
    database = open_database()
    before = list_runs(database)
    monkeypatch.setenv(f"HIDDEN_VOICES_{name}", value)
    with pytest.raises(UserError, match=f"HIDDEN_VOICES_{name}") as error:
        submit_run(database, "nothing", [])
    assert "secret" not in str(error.value)
    assert list_runs(database) == before


@pytest.mark.parametrize("password", ["secret", "a@secret", "a/secret", "a:secret", "a@b/secret"])
def test_a_database_that_cannot_be_reached_shows_no_password(password):
    # `hostaddr` keeps the connection on loopback however the rest of the URL is parsed.
    url = f"postgresql://me:{password}@127.0.0.1:{find_free_port()}/voices?hostaddr=127.0.0.1"
    with pytest.raises((UserError, DBAPIError)) as error:
        open_database(url)
    assert "secret" not in format_user_error(error.value)


def test_an_invalid_statement_is_not_an_outage(database):
    with pytest.raises(DBAPIError) as error, database.read() as connection:
        connection.exec_driver_sql("SELECT * FROM nowhere")
    assert not is_outage(error.value)


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("max 100000", 6), (None, 6)])
def test_cores_are_those_within_affinity_and_quota(quota, cores, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 6)
    monkeypatch.setattr(settings, "CPU_QUOTA_PATH", tmp_path / "cpu.max")
    if quota:
        settings.CPU_QUOTA_PATH.write_text(quota)
    assert settings.count_usable_cores() == cores


def test_a_worker_needs_a_broker(shell):
    assert "HIDDEN_VOICES_BROKER" in shell.read_error("worker")
