"""Downloading from a loopback server that rate-limits, redirects and truncates responses."""

import hashlib
import os
import socket
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from analysis.errors import UserError
from app.datasets import fetch
from tests.support.servers import serve_in_thread

FILES = {f"notes/Bourrée {number}.tsv": bytes([number]) * 500 for number in range(4)}
CHECKSUMS = {path: hashlib.sha256(content).hexdigest() for path, content in FILES.items()}
THIRD_PATH = list(FILES)[2]


@pytest.fixture
def file_server(monkeypatch, tmp_path):
    """A server whose `faults` apply to the third file: (status, headers), "cut" or "altered"."""
    state = SimpleNamespace(faults=[], requested_paths=[], delays=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path).removeprefix("/moved")[1:]
            state.requested_paths.append(path)
            fault = state.faults.pop(0) if state.faults and path == THIRD_PATH else None
            status, headers = fault if isinstance(fault, tuple) else (200, {})
            self.send_response(status)
            for name, value in (headers | {"Content-Length": 500}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write({"cut": b"-", "altered": b"-" * 500}.get(str(fault), FILES[path]))

        def log_message(self, *_):
            pass

    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(fetch, "time", SimpleNamespace(time=time.time, sleep=state.delays.append))
    with serve_in_thread(ThreadingHTTPServer, Handler) as state.port:
        base_url = f"http://127.0.0.1:{state.port}/"
        state.download = lambda: fetch.download_files(base_url, CHECKSUMS, lambda *_: None)
        yield state


def test_download_backs_off_honours_retry_after_and_follows_a_redirect(file_server):
    retry_date = formatdate(time.time() + 100, usegmt=True)
    file_server.faults += [
        "cut",
        (503, {}),
        (429, {"Retry-After": 30}),
        (429, {"Retry-After": retry_date}),
    ]
    file_server.faults.append((301, {"Location": "/moved/notes/Bourr%C3%A9e%202.tsv"}))
    assert file_server.download() == FILES
    assert file_server.delays == [1, 2, 30, pytest.approx(85, abs=16)]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["cut"] * 5, f"could not download {THIRD_PATH}"),
        ([(500, {"Retry-After": "soon"})] * 5, "the server answered 500"),
        (["altered"], "arrived corrupt"),
        ([(404, {})], "is missing from the server"),
        ([(429, {"Retry-After": 3600})], "asks to wait 60 minutes"),
    ],
)
def test_a_failed_download_reports_the_cause_and_resumes(file_server, faults, cause):
    file_server.faults += faults
    with pytest.raises(UserError, match=f"{cause}.*2 of 4 files are kept.*--from DIR"):
        file_server.download()
    file_server.requested_paths.clear()
    assert file_server.download() == FILES
    assert file_server.requested_paths == list(FILES)[2:]


def test_a_corrupt_cached_file_is_fetched_again(file_server, tmp_path):
    file_server.download()
    next(tmp_path.rglob(CHECKSUMS[THIRD_PATH])).write_bytes(b"half")
    assert file_server.download() == FILES
    assert file_server.requested_paths[4:] == [THIRD_PATH]


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_download_uses_a_socks_proxy(file_server, monkeypatch, scheme):
    relayed_ports = []

    class Proxy(StreamRequestHandler):
        """RFC 1928 with no login, which relays only to the test's own server."""

        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\5\0")
            relayed_ports.append(int.from_bytes(self.rfile.read(10)[-2:]))
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", file_server.port)) as server:
                for line in iter(self.rfile.readline, b"\r\n"):
                    server.sendall(line)
                server.sendall(b"\r\n")
                self.wfile.writelines(iter(lambda: server.recv(4096), b""))

    with serve_in_thread(ThreadingTCPServer, Proxy) as port:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{port}")
        assert file_server.download() == FILES
    assert relayed_ports == [file_server.port] * 4


def test_an_unsupported_proxy_scheme_is_rejected_unless_no_proxy_applies(file_server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:secret@127.0.0.1:1")
    with pytest.raises(UserError, match="ALL_PROXY") as error:
        file_server.download()
    assert "secret" not in str(error.value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert file_server.download() == FILES
