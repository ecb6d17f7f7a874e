"""The layout and import cost of `--help`."""

import re
import subprocess
import sys

import typer
from typer.testing import CliRunner

from app.cli.help import COMMAND_PANELS
from app.cli.main import build_cli


def read_help(*command):
    result = CliRunner().invoke(build_cli(*command[:1]), [*command, "--help"])
    assert result.exit_code == 0, result.output
    return result.output


def iter_command_paths(group, prefix=()):
    for name, command in getattr(group, "commands", {}).items():
        yield (*prefix, name)
        yield from iter_command_paths(command, (*prefix, name))


def test_every_command_is_listed_in_panel_order():
    expected = [name for names in COMMAND_PANELS.values() for name in names]
    assert re.findall(r"^│ ([a-z]+) ", read_help(), re.MULTILINE) == expected


def test_no_help_shows_a_python_type_or_braces():
    for path in iter_command_paths(typer.main.get_command(build_cli())):
        assert re.findall(r"<[a-z].*>|\{\w+\}", read_help(*path)) == [], path


def test_help_does_not_load_numpy():
    script = """
import atexit, sys
from app.cli.main import main
atexit.register(lambda: print("numpy" in sys.modules))
main()
"""
    stdout = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    assert stdout.splitlines()[-1] == "False"
