"""Commands that are stopped while they write, and output that is redirected."""

import os
import re
import resource
import shlex
import signal
import subprocess

import pytest

from app.cli.progress import format_export_hint
from tests.support.commands import PROGRAM
from tests.support.tunes import MENUET, build_tune_xml
from tests.worker.harness import JobHarness, has_exited, poll_until


def test_after_ctrl_c_the_suggested_commands_write_the_requested_files(tmp_path, redis):
    with JobHarness(tmp_path, f"sqlite:///{tmp_path}/store.db", redis) as harness:
        (tmp_path / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
        options = ("--out", "my duets", "--params", "paper", "--to=midi", "--figures")
        command = harness.start("generate", "menuet.musicxml", *options)
        poll_until(lambda: "No worker is running" in command.log)
        command.signal_group(signal.SIGINT)
        assert command.wait_for_exit() == 128 + signal.SIGINT
        del harness.settings["HIDDEN_VOICES_BROKER"]
        _, wait, export = re.findall("with: hidden-voices (.*)", command.log)
        assert export == "export 1 --out 'my duets' --to=midi --figures"
        assert "hidden-voices export 1 --out DIR" in harness.shell.run(*wait.split()).stderr
        harness.inline_shell.run(*shlex.split(export))
    assert [path.name for path in (tmp_path / "my duets").iterdir()] == ["menuet.mid"]


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("regenerate 4 --bars 3-6 --to pdf", "hidden-voices export 7 --to pdf"),
        ("figure hymn.mxl --replace --out=figured", "hidden-voices export 7 --out=figured"),
        ("reveal menuet --out lines", "Then repeat this command for its files."),
        ("import menuet --corpus mine", "None"),
    ],
)
def test_the_advice_after_ctrl_c_fits_the_command(command, ending):
    assert str(format_export_hint(command.split(), 7)).endswith(ending)


def test_an_export_survives_a_killed_process_and_cleans_up_when_stopped(embedded):
    directory = embedded.directory
    (directory / "temporary").mkdir()
    (directory / "long.musicxml").write_bytes(build_tune_xml(" | ".join([MENUET] * 10)))
    embedded.inline_shell.run("generate", "long.musicxml", "--params", "paper")
    embedded.settings["TMPDIR"] = str(directory / "temporary")

    def start_export(count):
        command = embedded.start("export", *("--voice", 1) * count, "--to", "pdf", "--out", count)
        poll_until(lambda: len(command.list_descendant_pids()) == 2)
        return command, command.list_descendant_pids()

    command, child_pids = start_export(3)
    os.kill(child_pids[0], signal.SIGKILL)
    assert command.wait_for_exit() == 1
    assert "error: long: rendering stopped: its process was killed" in command.log
    assert len(list((directory / "3").glob("*.part.pdf"))) == 2

    command, child_pids = start_export(50)
    command.process.terminate()
    assert command.wait_for_exit() == 128 + signal.SIGTERM
    assert all(map(has_exited, child_pids))
    assert [*(directory / "temporary").iterdir(), *(directory / "50").glob(".*")] == []


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_truncated_output_is_an_error(shell, unbuffered):
    shell.settings["PYTHONUNBUFFERED"] = unbuffered
    max_bytes = 10_000_000
    with (shell.directory / "listing").open("wb") as file:
        file.seek(max_bytes - 100)
        result = subprocess.run(
            [PROGRAM, "params", "list"],
            env=shell.environment,
            stdout=file,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
        )
    assert result.returncode == 1
    assert result.stderr.endswith(b"error: File too large\n")


def test_redirected_output_is_utf_8_under_a_windows_code_page(shell):
    (shell.directory / "Dvořák.musicxml").write_bytes(build_tune_xml(MENUET))
    shell.settings["PYTHONIOENCODING"] = "cp1252"
    result = shell.run("generate", "Dvořák.musicxml", "Сюита.abc", "--params", "paper", status=1)
    assert "Dvořák.musicxml" in result.stdout
    assert "Сюита.abc" in result.stderr
