"""The compose file and the operations page's commands, run without containers."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psycopg
import pytest

from app.web.server import SHUTDOWN_TIMEOUT_SECONDS
from tests.support.commands import InProcessShell, Shell
from tests.support.data import REPOSITORY
from tests.support.servers import Postgres, find_free_port, require_program
from tests.support.tunes import MENUET, build_tune_xml
from tests.worker.harness import ProcessGroup, poll_until

OPERATIONS_PAGE = (REPOSITORY / "docs/how-to/operations.md").read_text()
CONSOLE_BLOCKS = re.findall(r"^```console\n(.*?)^```", OPERATIONS_PAGE, re.DOTALL | re.MULTILINE)
NOTES_QUERY = (
    "SELECT params, seed, position, onset, duration, name FROM voice_notes ORDER BY 1, 2, 3"
)


def find_documented_script(marker):
    (block,) = (block for block in CONSOLE_BLOCKS if marker in block)
    return "\n".join(line for line in block.splitlines() if not line.startswith("docker"))


def build_search_path():
    directories = [
        Path(sys.executable).parent,
        Path(require_program("pg_dump")).parent,
        os.environ["PATH"],
    ]
    return os.pathsep.join(map(str, directories))


def run_bash(script, directory, **variables):
    environment = {"PATH": build_search_path(), **variables}
    return subprocess.run(
        ["bash", "-ec", script], cwd=directory, env=environment, capture_output=True, text=True
    )


def run_compose_config(directory):
    shutil.copy(REPOSITORY / "docker-compose.yml", directory)
    return run_bash(
        f"{require_program('docker-compose')} config --format json", directory, HOME=str(directory)
    )


@pytest.fixture
def services(tmp_path):
    assert run_bash(find_documented_script("umask"), tmp_path).returncode == 0
    config = run_compose_config(tmp_path)
    assert (config.returncode, config.stderr) == (0, "")
    return json.loads(config.stdout)["services"]


def test_compose_has_no_secret_of_its_own_and_opens_only_loopback(tmp_path, services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3
    assert [name for name in services if "healthcheck" not in services[name]] == ["migrate"]
    assert services["postgres"]["volumes"][0]["type"] == "volume"
    (backups,) = services["migrate"]["volumes"]
    assert backups["target"] == services["migrate"]["environment"]["HIDDEN_VOICES_BACKUPS"]
    assert int(services["web"]["stop_grace_period"].removesuffix("s")) > SHUTDOWN_TIMEOUT_SECONDS
    secrets = (tmp_path / ".env").read_text().splitlines()
    assert run_bash(find_documented_script("umask"), tmp_path).returncode
    assert (tmp_path / ".env").read_text().splitlines() == secrets
    for secret in secrets:
        (tmp_path / ".env").write_text("\n".join(set(secrets) - {secret}))
        assert secret.partition("=")[0] in run_compose_config(tmp_path).stderr


class LocalCompose:
    """Runs each compose service's command and environment on free loopback ports."""

    def __init__(self, services, directory, postgres_port):
        self.services, self.directory, self.started = services, directory, []
        self.ports = {"5432": postgres_port, "6379": find_free_port(), "8000": find_free_port()}

    def rewrite_addresses(self, text):
        text = re.sub(r"@(postgres|redis):", "@127.0.0.1:", text).replace("0.0.0.0", "127.0.0.1")
        return re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self.ports[port[0]]), text)

    def shell(self, name):
        settings = {
            k: self.rewrite_addresses(v) for k, v in self.services[name]["environment"].items()
        }
        return Shell(self.directory, "", settings | {"PATH": build_search_path()})

    def start(self, name, *arguments):
        command = [*map(self.rewrite_addresses, self.services[name]["command"]), *arguments]
        log = self.directory / f"log-{len(self.started)}"
        self.started.append(ProcessGroup(command, self.shell(name), log))
        return self.started[-1]

    def is_healthy(self, name):
        command = list(map(self.rewrite_addresses, self.services[name]["healthcheck"]["test"][1:]))
        environment = self.shell(name).environment
        return not subprocess.run(command, env=environment, capture_output=True).returncode


@pytest.fixture
def compose(tmp_path, services):
    postgres = Postgres(password=services["postgres"]["environment"]["POSTGRES_PASSWORD"])
    local = LocalCompose(services, tmp_path, postgres.port)
    try:
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
            connection.execute("CREATE DATABASE voices")
        yield local
    finally:
        for process in local.started:
            process.close()
            print(process.log)
        postgres.close()


def test_the_commands_of_compose_give_the_notes_of_an_embedded_run(compose, shell):
    assert not compose.is_healthy("redis")
    compose.start("redis", "--bind", "127.0.0.1", "--port", compose.ports["6379"])
    poll_until(lambda: compose.is_healthy("postgres") and compose.is_healthy("redis"))
    assert compose.start("migrate").wait_for_exit() == 0
    assert not compose.is_healthy("worker")
    assert not compose.is_healthy("web")
    workers = [
        compose.start("worker") for _ in range(compose.services["worker"]["deploy"]["replicas"])
    ]
    web = compose.start("web")
    poll_until(lambda: "workbench" in web.log and all("Listening" in w.log for w in workers))
    poll_until(lambda: compose.is_healthy("worker") and compose.is_healthy("web"))

    (shell.directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    request = ["menuet.musicxml", "--params", "paper", "--params", "counterpoint", "--seed", "1-3"]
    web_shell, shell = compose.shell("web"), InProcessShell(shell.directory, shell.url)
    web_shell.run("generate", *request, "--out", "service")
    shell.run("generate", *request, "--out", "embedded")
    notes = shell.read_rows("sql", NOTES_QUERY)
    assert len({(note["params"], note["seed"]) for note in notes}) == 6
    assert web_shell.read_rows("sql", NOTES_QUERY) == notes
    assert "generate" in "".join(worker.log for worker in workers)

    ports = {"POSTGRES_PORT": compose.ports["5432"], "REDIS_PORT": compose.ports["6379"]}
    listing = run_bash(
        find_documented_script("export "), shell.directory, **{k: str(v) for k, v in ports.items()}
    )
    assert "menuet" in listing.stdout, listing.stderr
    api = f"http://127.0.0.1:{compose.ports['8000']}/api"
    token = {"Authorization": f"Bearer {web_shell.settings['HIDDEN_VOICES_TOKEN']}"}
    query = {"json": {"sql": "SELECT current_user AS login"}, "timeout": 60, "trust_env": False}
    assert httpx.post(f"{api}/sql", **query).status_code == 401
    assert "voices_reader" in httpx.post(f"{api}/sql", headers=token, **query).text

    for process in (*workers, web):
        process.process.terminate()
    assert [worker.wait_for_exit() for worker in workers] == [0, 0]
    assert web.wait_for_exit() in (0, -signal.SIGTERM)
    logs = "".join(process.log for process in compose.started)
    secrets = re.findall("=(.*)", (shell.directory / ".env").read_text())
    assert [secret for secret in secrets if secret in logs] == []


def test_a_restored_backup_holds_the_voices_and_finishes_the_queue(
    database_url, tmp_path, postgres
):
    (tmp_path / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    original = InProcessShell(tmp_path, database_url)
    original.run("generate", "menuet.musicxml", "--params", "paper", "--seed", 1)
    run = original.run("generate", "menuet", "--params", "paper", "--seed", 2, "--no-wait").stdout
    original.run("backup", "voices.backup")
    if database_url.startswith("sqlite"):
        restored = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/voices.backup")
    else:
        restored = InProcessShell(tmp_path, postgres.new_database())
        result = run_bash(find_documented_script("pg_restore"), tmp_path, RESTORED=restored.url)
        assert result.returncode == 0, result.stderr
    restored.run("jobs", "wait", run.strip())
    after = restored.read_rows("sql", NOTES_QUERY)
    assert {note["seed"] for note in after} == {1, 2}
    assert [note for note in after if note["seed"] == 1] == original.read_rows("sql", NOTES_QUERY)


def test_every_setting_is_documented():
    code = "".join(
        file.read_text()
        for package in ("analysis", "app", "store", "worker")
        for file in (REPOSITORY / package).rglob("*.py")
    )
    documented = re.findall(r"^\| `(HIDDEN_VOICES_\w+)`", OPERATIONS_PAGE, re.MULTILINE)
    assert set(re.findall(r"HIDDEN_VOICES_[A-Z_]+", code)) == set(documented)
