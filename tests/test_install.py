"""The demo outside the checkout, installed as users install it."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from analysis.io.load import load_score
from tests.support.data import REPOSITORY


def run_command(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


def install_in_venv(source, shell):
    """Install `source`; return a function that runs the command, and the site-packages path."""
    venv = shell.directory / "environment"
    run_command(sys.executable, "-m", "venv", "--without-pip", venv)
    python = venv / "bin" / "python"
    pip = sys.executable, "-m", "pip", "--python", python
    run_command(*pip, "install", "--no-deps", "--no-compile", source)
    # Reuse the installed dependencies. Their .pth files point to the checkout but are not read.
    (packages,) = venv.glob("lib/*/site-packages")
    site_directories = [path for path in sys.path if path.endswith("-packages")]
    (packages / "dependencies.pth").write_text("\n".join(site_directories))
    options = {"cwd": shell.directory, "env": shell.environment}
    module_path = run_command(python, "-c", "import store; print(store.__file__)", **options).stdout
    assert Path(module_path.strip()).is_relative_to(packages)
    return partial(run_command, venv / "bin" / "hidden-voices", **options), packages


def test_the_demo_runs_from_a_wheel(shell):
    run_command(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--wheel-dir",
        shell.directory,
        REPOSITORY,
    )
    command, packages = install_in_venv(next(shell.directory.glob("*.whl")), shell)
    licences = {file.name for file in packages.glob("*.dist-info/licenses/*")}
    assert licences == {"LICENSE", "NOTICE.md"}
    assert "serve" in command("demo").stderr
    scores = sorted((shell.directory / "out").glob("*.musicxml"))
    duets = [path for path in scores if ".voices" not in path.name]
    assert [len(load_score(path).parts) for path in duets] == [2, 2, 2]
    for path in duets:
        assert len(load_score(path.with_suffix(".voices.musicxml")).parts) > 2
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert path.with_suffix(".mp3").stat().st_size > 500_000


def test_git_holds_every_file_that_an_installation_needs(shell):
    if not (REPOSITORY / ".git").exists() or not shutil.which("git"):
        pytest.skip("not a git checkout")
    command, _ = install_in_venv(f"git+{REPOSITORY.as_uri()}", shell)
    command("examples")
    command("generate", "examples/solos/BWV1007_04_Sarabande.krn", "--to", "pdf,wav")
    assert {file.suffix for file in (shell.directory / "out").iterdir()} == {".pdf", ".wav"}
