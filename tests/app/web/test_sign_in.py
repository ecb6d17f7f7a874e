"""Signing in by link and through a TLS-terminating proxy, and the API page's example."""

import html
import re
import select
import socket
import socketserver
import ssl
import subprocess
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from app.web import auth
from tests.app.web.conftest import TIMEOUT_MS
from tests.app.web.sites import TOKEN
from tests.app.web.threaded import ThreadedSite
from tests.support.servers import require_program, serve_in_thread
from tests.support.tunes import MENUET, build_tune_xml


@pytest.fixture
def proxy_url(empty_database, tmp_path):
    """The HTTPS URL of a server that needs a token. The proxy forwards `Host` unchanged."""
    pem = tmp_path / "voices.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=voices.test"
    command = [require_program("openssl"), *options.split(), "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as browser,
                socket.create_connection(site.address) as server,
            ):
                while True:
                    source = select.select([browser, server], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is browser else browser).sendall(data)

    with (
        ThreadedSite(empty_database, auth.AccessPolicy(token=TOKEN, hosts=["voices.test"])) as site,
        serve_in_thread(socketserver.ThreadingTCPServer, Relay) as port,
    ):
        yield f"https://voices.test:{port}"


def test_a_session_behind_tls_from_sign_in_to_expiry(chromium, proxy_url, monkeypatch):
    def sign_in():
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page).to_have_url(link)

    def advance_clock(days):
        later = auth.time.time() + days * 24 * 3600
        monkeypatch.setattr(auth, "time", SimpleNamespace(time=lambda: later))

    link = f"{proxy_url}/sql?corpus=Bach%27s+h%C3%BDmns&x=%2F%2F#views"
    with chromium.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(link)
        sign_in()
        (cookie,) = context.cookies()
        assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
        assert cookie["expires"] == pytest.approx(
            time.time() + auth.SESSION_LIFETIME_SECONDS, abs=600
        )

        advance_clock(days=13)
        page.get_by_label("Query").fill("SELECT 6 * 7")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".result td")).to_have_text("42")
        advance_clock(days=1)
        page.keyboard.press("Control+Enter")
        sign_in()
        expect(page.get_by_label("Query")).to_have_value("SELECT 6 * 7")

        advance_clock(days=14)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
        assert context.cookies() == []


def test_the_printed_link_signs_in_to_each_of_two_servers(chromium, server, empty_database):
    with ThreadedSite(empty_database) as other, chromium.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(server.url)
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
        page.goto(server.link)
        assert page.url == f"{server.url}/"
        page.goto(f"{other.url}/?token={other.link_token}")
        for site in (server, other):
            page.goto(f"{site.url}/runs")
            assert page.url == f"{site.url}/runs"


def test_the_api_pages_example_runs(server, tmp_path):
    (example,) = re.findall(
        '<pre id="example">(.*?)</pre>', server.client.get("/api/docs").text, re.S
    )
    (tmp_path / "solo.musicxml").write_bytes(build_tune_xml(MENUET))
    curl_directory = require_program("curl").rpartition("/")[0]
    variables = f"PATH={curl_directory}; URL={server.url}; TOKEN={server.link_token}"
    script = f"{variables}; {html.unescape(example)}"
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True, capture_output=True, env={})
    assert (tmp_path / "duet.pdf").read_bytes().startswith(b"%PDF")
