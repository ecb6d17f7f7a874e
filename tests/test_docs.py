"""Every command in an `sh` block of the docs runs, and every command is in the docs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from app.cli.main import build_cli
from tests.support.commands import PROGRAM, InProcessShell
from tests.support.data import REPOSITORY

README = REPOSITORY / "README.md"
MANUAL_PAGES = sorted((REPOSITORY / "docs").rglob("*.md"))
PAGES = [README, *MANUAL_PAGES]


def format_page_id(page):
    return page.relative_to(REPOSITORY).as_posix()


def find_relative_links(page):
    """Return (target path, anchor) pairs; `anchor` is empty if the link has none."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in links]


def find_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def find_shell_commands(page):
    lines = "".join(find_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("hidden-voices")]


def iter_command_names(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_command_names(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def run_program(shell, *argv):
    environment = shell.environment
    environment["PATH"] = f"{Path(PROGRAM).parent}:{environment['PATH']}"
    result = subprocess.run(
        argv, cwd=shell.directory, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{argv[-1]}\n{result.stderr}"


def has_shell_syntax(command):
    unquoted = re.sub(r"'[^']*'|\"[^\"$`]*\"", "", command)
    return re.search(r"[|&;<>*?[{~$`]", unquoted)


@pytest.mark.parametrize("page", [*filter(find_shell_commands, PAGES)], ids=format_page_id)
def test_the_commands_on_a_page_run_in_order(page, shell):
    """Most commands run in this process, as interpreter start-up dominates their time."""
    for command in find_shell_commands(page):
        if page == README or has_shell_syntax(command):
            run_program(shell, "bash", "-o", "pipefail", "-c", command)
        else:
            InProcessShell(shell.directory, shell.url).run(*shlex.split(command, comments=True)[1:])
    if page.parent.name == "tutorials" and (cells := find_code_blocks(page, "python")):
        run_program(shell, sys.executable, "-c", "".join(cells))


def test_every_command_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = iter_command_names(typer.main.get_command(build_cli()))
    assert [name for name in names if f"hidden-voices {name}" not in manual] == []


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=format_page_id)
def test_relative_link_targets_exist(page):
    for target, anchor in find_relative_links(page):
        assert target.exists()
        assert not anchor or anchor in find_heading_anchors(target)


def test_the_readme_links_to_every_page():
    targets = {target for target, _ in find_relative_links(README)}
    assert [page for page in MANUAL_PAGES if page.resolve() not in targets] == []


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_no_example_needs_the_reference_data(page):
    assert re.findall(r"hidden-voices .*\sdata/.*", page.read_text()) == []
