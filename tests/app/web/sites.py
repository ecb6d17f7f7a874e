"""Test clients for the workbench: in this process, or as the `serve` command on loopback."""

import re
import subprocess

import httpx
lazy from fastapi.testclient import TestClient

from app.services.runs import wait_for_outcomes
from app.web.auth import AccessPolicy
from app.web.server import create_app
from tests.support.commands import PROGRAM
from tests.support.servers import wait_until
from tests.support.tunes import MENUET, build_tune_xml

TOKEN = "a-token-for-these-tests"
MARKUP = '<img src=x onerror="alert(1)"></title><script>alert(2)</script>'
CHORALE = (
    "B4 C5 A4 B4 | C5 B4 A4*2 | B4 C5 C5 B4 | G4*4",
    "G4 G4 F#4 G4 | G4 G4 F#4*2 | G4 A4 F#4 G4 | D4*4",
    "D4 E4 D4 D4 | E4 D4 D4*2 | D4 E4 D4 D4 | B3*4",
    "G3 C3 D3 G3 | C3 G2 D3*2 | G3 C3 D3 G2 | G2*4",
)


def build_tune_with_lyric(title, lyric):
    """Return a menuet's MusicXML with `lyric` under its first note."""
    escaped = lyric.replace("&", "&amp;").replace("<", "&lt;")
    lyric_xml = f"<lyric><text>{escaped}</text></lyric></note>".encode()
    return build_tune_xml(MENUET, title=title).replace(b"</note>", lyric_xml, 1)


class Site:
    """API helpers built on the `client` attribute, which subclasses set."""

    def set_link_token(self, token):
        """Authenticate with the server's generated `token`, or not at all if it is None."""
        self.link_token = token
        if token:
            self.client.headers["Authorization"] = f"Bearer {token}"

    def get(self, path, **query):
        return self._parse_json(self.client.get(f"/api{path}", params=query))

    def post(self, path, **body):
        return self._parse_json(self.client.post(f"/api{path}", json=body))

    def wait_for_results(self, run):
        self.finish(run["id"])
        return self.get(f"/runs/{run['id']}/results")

    def upload(self, content=None, *, name="menuet.musicxml", corpus="files"):
        query = {"name": name, "corpus": corpus}
        response = self.client.post(
            "/api/pieces", params=query, content=content or build_tune_xml(MENUET)
        )
        (piece,) = self.wait_for_results(self._parse_json(response))["piece_ids"]
        return piece

    def generate_voices(self, piece, **request):
        results = self.wait_for_results(self.post("/voices", piece_ids=[piece], **request))
        assert results["problems"] == []
        return results["voice_ids"]

    def list_notes(self, voice):
        return self.get(f"/voices/{voice}/notes", limit=500)["items"]

    def _parse_json(self, response):
        assert response.is_success, response.text
        return response.json()


class InProcessSite(Site):
    """The application in this process. Jobs run only when `finish` is called."""

    def __init__(self, database, access=None):
        self.database = database
        access = access or AccessPolicy()
        app = create_app(database, access)
        self.client = TestClient(app, base_url="http://127.0.0.1", follow_redirects=False)
        self.set_link_token(access.link_token)

    def finish(self, run_id):
        wait_for_outcomes(self.database, run_id)


class ServerProcess(Site):
    def __init__(self, shell, *options, program=PROGRAM):
        self.log = shell.directory / "serve.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program, "serve", "--port", "0", *options],
                env=shell.environment,
                stdout=log,
                stderr=log,
            )
        self.link = wait_until(self._find_logged_url, timeout=120, description="the server")[0]
        self.url, _, token = self.link.partition("/?token=")
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.set_link_token(token or None)

    def finish(self, run_id):
        def has_ended():
            return self.get(f"/runs/{run_id}")["state"] not in ("queued", "running")

        wait_until(has_ended, timeout=600, description=f"run {run_id}")

    def stop(self):
        self.client.close()
        self.process.terminate()
        assert self.process.wait(120) == 0
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def _find_logged_url(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"http://\S+", self.log.read_text())
