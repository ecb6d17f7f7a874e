"""Host validation, cross-site requests, token authentication and size limits."""

import socket

import httpx
import pytest

from analysis.errors import UserError
from analysis.score.limits import MAX_FILE_BYTES
from app.web.auth import AccessPolicy
from app.web.middleware import MAX_BODY_BYTES
from tests.app.web.sites import TOKEN, InProcessSite

HTML_HEADERS = {"Accept": "text/html"}
QUERY = {"sql": "SELECT 1"}


@pytest.fixture(scope="module")
def authorized_client(empty_database):
    return InProcessSite(empty_database).client


@pytest.fixture(scope="module")
def _token_client(empty_database):
    return InProcessSite(
        empty_database, AccessPolicy("0.0.0.0", token=TOKEN, hosts=["Voices.test"])
    ).client


@pytest.fixture
def client(_token_client):
    _token_client.cookies.clear()
    return _token_client


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.7", "voices.test"])
def test_an_address_beyond_loopback_needs_a_token(address):
    with pytest.raises(UserError, match="HIDDEN_VOICES_TOKEN"):
        AccessPolicy(address)
    assert AccessPolicy(address, token=TOKEN).is_valid_token(TOKEN)


def test_a_public_name_needs_a_token_even_on_loopback():
    with pytest.raises(UserError, match=r"voices\.test needs a token"):
        AccessPolicy(hosts=["voices.test"])


@pytest.mark.parametrize("token", ["short", "sixteen or more but spaced", "é" * 20])
def test_a_weak_token_is_refused_without_being_repeated(token):
    with pytest.raises(UserError, match="16 or more") as error:
        AccessPolicy(token=token)
    assert token not in str(error.value)


def test_the_command_refuses_before_it_listens(shell):
    assert "needs a token" in shell.read_error("serve", "--host", "0.0.0.0", "--port", "0")


def test_the_command_listens_on_loopback_and_reports_a_port_in_use(shell, server):
    host, _, port = server.url.removeprefix("http://").partition(":")
    assert host == "127.0.0.1"
    assert "already in use" in shell.read_error("serve", "--port", port)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("LOCALHOST", 200),
        ("elsewhere.test", 400),
        ("localhost.elsewhere.test", 400),
        ("localhost@elsewhere.test", 400),
        ("0.0.0.0:8000", 400),
        ("", 400),
    ],
)
def test_only_loopback_host_headers_are_accepted(authorized_client, host, status):
    assert authorized_client.get("/api/corpora", headers={"Host": host}).status_code == status


def test_an_allowed_host_is_accepted_and_a_token_permits_no_other(client):
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert client.get("/api/corpora", headers=bearer | {"Host": "voices.test:443"}).is_success
    assert client.get("/api/corpora", headers=bearer | {"Host": "other.test"}).status_code == 400


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
    ],
)
def test_another_site_cannot_write(authorized_client, headers):
    assert authorized_client.post("/api/corpora/demo", headers=headers).status_code == 403
    assert authorized_client.get("/api/runs").json()["total"] == 0


def test_same_origin_requests_can_write_and_other_sites_may_only_link(authorized_client):
    for same_origin in ({"Sec-Fetch-Site": "same-origin"}, {"Origin": "http://127.0.0.1"}):
        assert authorized_client.post("/api/sql", json=QUERY, headers=same_origin).is_success
    for destination, status in (("document", 200), ("image", 403), ("iframe", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert authorized_client.get("/", headers=headers).status_code == status


def test_every_route_but_the_health_check_needs_the_token(client, authorized_client):
    paths = authorized_client.get("/api/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    routes += [("get", path) for path in ("/", "/sql", "/api/docs", "/api/openapi.json")]
    for headers in (
        {},
        {"Authorization": f"Bearer {TOKEN}x"},
        {"Cookie": f"hidden_voices_session_80={TOKEN}"},
    ):
        passed = [p for m, p in routes if client.request(m, p, headers=headers).status_code != 401]
        assert passed == ["/health"]


def test_a_configured_token_in_the_query_string_is_ignored_and_dropped_from_redirects(client):
    response = client.get("/sql", params={"token": TOKEN}, headers=HTML_HEADERS)
    assert (response.status_code, response.headers["location"]) == (303, "/sign-in?next=%2Fsql")
    response = client.get("/sql", params={"key": TOKEN, "corpus": "a"}, headers=HTML_HEADERS)
    assert response.headers["location"] == "/sign-in?next=%2Fsql%3Fcorpus%3Da"


def test_by_default_a_request_needs_the_token_of_the_printed_link(server):
    assert len(server.link_token) == 48
    with httpx.Client(base_url=server.url, trust_env=False) as anonymous:
        for method, path in (("GET", "/"), ("GET", "/api/pieces"), ("DELETE", "/api/pieces/1")):
            for query in ({}, {"token": ""}, {"token": AccessPolicy().link_token}):
                assert anonymous.request(method, path, params=query).status_code == 401
        assert anonymous.get("/api/pieces", params={"token": server.link_token}).status_code == 401
        response = anonymous.get(server.link)
        assert (response.status_code, response.headers["location"]) == (303, "/")
        assert server.link_token not in response.headers["set-cookie"]
        assert anonymous.get("/api/pieces").is_success


@pytest.mark.parametrize(
    ("path", "location"), [("/sql", "/sql?corpus=a"), ("//elsewhere.test", "/")]
)
def test_a_link_redirects_to_a_local_page_without_its_token(empty_database, path, location):
    site = InProcessSite(empty_database)
    response = site.client.get(f"http://127.0.0.1{path}?token={site.link_token}&corpus=a")
    assert response.headers["location"] == location


def test_signing_in_and_out(client):
    assert client.post("/sign-in", data={"token": "é"}).status_code == 401
    response = client.post("/sign-in", data={"token": TOKEN, "next": "/parameters/paper@2"})
    cookie = response.headers["set-cookie"]
    assert response.headers["location"] == "/parameters/paper@2"
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    assert client.get("/api/corpora").is_success
    client.post("/sign-out")
    assert client.get("/api/corpora", headers={"Cookie": cookie.split(";")[0]}).status_code == 401


def test_the_cookie_stays_on_https_behind_a_proxy(client):
    headers = {"Host": "voices.test", "Origin": "https://voices.test"}
    response = client.post("/sign-in", data={"token": TOKEN}, headers=headers)
    assert "Secure" in response.headers["set-cookie"]


@pytest.mark.parametrize(
    "target", ["//elsewhere.test", "http://elsewhere.test", "/\\x.test", "/\t/x"]
)
def test_sign_in_never_redirects_to_another_site(client, target):
    assert client.post("/sign-in", data={"token": TOKEN, "next": target}).headers["location"] == "/"


@pytest.mark.parametrize(("host", "status"), [("voices", 200), ("two", 200), ("other", 400)])
def test_the_command_accepts_the_configured_hosts(token_server, host, status):
    assert (
        token_server.client.get("/health", headers={"Host": f"{host}.test"}).status_code == status
    )


def test_the_token_never_reaches_the_log(token_server):
    assert token_server.client.get("/api/corpora", params={"token": TOKEN}).status_code == 401
    assert token_server.client.get(
        "/api/corpora", headers={"Authorization": f"Bearer {TOKEN}"}
    ).is_success
    assert TOKEN not in token_server.log.read_text()


@pytest.mark.parametrize("path", ["/", "/nothing", "/static/js/api.js", "/api/runs/0"])
def test_every_response_has_the_content_security_policy(authorized_client, path):
    headers = authorized_client.get(path).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"


def test_a_wrong_content_type_is_rejected_with_a_hint(authorized_client):
    response = authorized_client.post(
        "/api/pieces?name=a.xml", files={"file": b"<score-partwise/>"}
    )
    assert (response.status_code, "--data-binary" in response.text) == (415, True)
    assert "Content-Type" in authorized_client.post("/api/sql", data=QUERY).json()["detail"]


def test_static_paths_cannot_escape_their_directory(authorized_client):
    assert authorized_client.get("/static/%2e%2e/middleware.py").status_code == 404


@pytest.mark.parametrize("has_length", [True, False])
def test_an_oversized_upload_is_rejected_before_it_completes(server, has_length):
    host, _, port = server.url.removeprefix("http://").partition(":")
    framing = (
        f"Content-Length: {MAX_FILE_BYTES + 1}" if has_length else "Transfer-Encoding: chunked"
    )
    headers = f"Host: {host}\r\nAuthorization: Bearer {server.link_token}\r\n{framing}"
    head = f"POST /api/pieces?name=a.xml HTTP/1.1\r\n{headers}\r\n\r\n"
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(head.encode())
        if not has_length:
            connection.sendall(b"%x\r\n" % (2 * MAX_FILE_BYTES) + bytes(MAX_FILE_BYTES + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("path", ["/api/sql", "/sign-in"])
def test_other_request_bodies_have_a_lower_size_limit(authorized_client, path):
    content_type = "application/json" if "api" in path else "application/x-www-form-urlencoded"
    body = iter([b"a" * (MAX_BODY_BYTES + 1)])
    response = authorized_client.post(path, content=body, headers={"Content-Type": content_type})
    assert response.status_code == 413
    assert f"{MAX_BODY_BYTES:,} bytes" in response.json()["detail"]
