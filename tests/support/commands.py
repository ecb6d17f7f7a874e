"""Running `hidden-voices` as a user does."""

import json
import os
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

from typer.testing import CliRunner

from app.cli.main import build_cli, format_user_error

PROGRAM = str(Path(sys.executable).with_name("hidden-voices"))


@dataclass
class Shell:
    """Runs commands as subprocesses, in one directory and on one database."""

    directory: Path
    url: str
    settings: dict = field(default_factory=dict)

    @property
    def environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HIDDEN_VOICES_")}
        return inherited | {"HIDDEN_VOICES_DB": self.url} | self.settings

    def run(self, *arguments, status=0):
        result = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.directory,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    def read_rows(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json").stdout)

    def read_error(self, *arguments):
        """Run a command that must exit with status 1, and return its single line of stderr."""
        (line,) = self.run(*arguments, status=1).stderr.splitlines()
        return line


class InProcessShell(Shell):
    """Runs commands in this process, which avoids interpreter start-up time."""

    def run(self, *arguments, status=0, answer=None):
        """Run a command, passing `answer` as stdin for any prompt."""
        argv = list(map(str, arguments))
        with chdir(self.directory):
            env = {"HIDDEN_VOICES_DB": self.url} | self.settings
            result = CliRunner().invoke(build_cli(argv[0]), argv, input=answer, env=env)
        stderr = result.stderr
        if not isinstance(result.exception, SystemExit | None):
            if (message := format_user_error(result.exception)) is None:
                raise result.exception
            stderr += f"{message}\n"
        assert result.exit_code == status, stderr
        return subprocess.CompletedProcess(argv, result.exit_code, result.stdout, stderr)
