import tomllib

from typer.testing import CliRunner

from app.cli.main import build_cli
from tests.support.data import REPOSITORY


def run_command(*arguments):
    result = CliRunner().invoke(build_cli(), list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def test_examples_are_copied_without_overwriting(tmp_path):
    assert "copied 25 of 25" in run_command("examples", "--out", tmp_path)
    edited, deleted, _ = sorted((tmp_path / "solos").iterdir())
    edited.write_text("mine")
    deleted.unlink()
    assert "copied 1 of 3" in run_command("examples", "--out", tmp_path)
    assert edited.read_text() == "mine"
    assert deleted.exists()


def test_the_version_matches_pyproject():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert run_command("--version") == f"hidden-voices {project['version']}\n"
