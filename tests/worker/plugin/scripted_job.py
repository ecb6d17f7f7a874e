"""A job that performs the action in its payload, logs each start to a file, and saves one row."""

import ctypes
import os
import signal
import time
from pathlib import Path

from sqlalchemy import text

from analysis.errors import UserError


def _raise_disk_full(connection):
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("DO $$ BEGIN RAISE disk_full; END $$")
    connection.exec_driver_sql("PRAGMA max_page_count = 1")
    try:
        connection.exec_driver_sql("INSERT INTO saved_rows VALUES (0, zeroblob(10000000))")
    finally:
        connection.connection.cursor().execute("PRAGMA max_page_count = 1000000")


def run_job(job):
    action, directory = job.payload["action"], Path(job.payload["directory"])

    def record_start():
        with (directory / f"starts-{job.id}").open("a") as starts:
            print(os.getpid(), file=starts)

    def is_gate_open():
        return (directory / "open").exists() or (directory / f"open-{os.getpid()}").exists()

    def wait_at_gate():
        while not is_gate_open():
            time.sleep(0.05)

    def save_row(connection):
        row = {"job": job.id, "pid": os.getpid()}
        connection.execute(text("INSERT INTO saved_rows VALUES (:job, :pid)"), row)
        if action == "fill the disk" and not is_gate_open():
            _raise_disk_full(connection)
        if action == "wait in save":
            connection.execute(text("INSERT INTO locked VALUES (:job)"), row)
            record_start()
            wait_at_gate()
        return {"pid": os.getpid()}

    if action != "wait in save":
        record_start()
    if action == "wait":
        job.report_progress(0.25)
        wait_at_gate()
    elif action == "hold the GIL":
        ctypes.PyDLL(None).sleep(job.payload["seconds"])
    elif action == "spin with the GIL":
        sum(range(10**14))
    elif action == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif action == "exit":
        raise SystemExit(3)
    elif action == "raise":
        raise RuntimeError("a bug\0\nand more lines")
    elif action == "refuse" and not is_gate_open():
        raise UserError("the gate is shut")
    return save_row
