import shutil

import httpx
import pytest
lazy from playwright.sync_api import expect, sync_playwright

from app.services.connection import connect_database
from tests.app.web.sites import CHORALE, TOKEN, InProcessSite, ServerProcess
from tests.support.commands import Shell
from tests.support.tunes import build_tune_xml

TIMEOUT_MS = 90_000


def populate_site(site):
    site.piece = site.upload()
    site.voice, site.other = site.generate_voices(site.piece, params=["counterpoint", "paper"])
    site.chorale = site.upload(
        build_tune_xml(*CHORALE, time="4/4", title="Hymn"), corpus="chorales"
    )
    return site


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def site(request, tmp_path_factory):
    """The application on each database, holding a menuet with two voices, and a chorale."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('site')}/store.db"
    else:
        url = request.getfixturevalue("postgres").new_database()
    database = connect_database(url)
    yield populate_site(InProcessSite(database))
    database.engine.dispose()


@pytest.fixture(scope="package")
def empty_database(tmp_path_factory):
    """A shared database that tests must leave empty."""
    database = connect_database(f"sqlite:///{tmp_path_factory.mktemp('empty')}/store.db")
    yield database
    database.engine.dispose()


def start_server(tmp_path_factory, *options, **settings):
    directory = tmp_path_factory.mktemp("served")
    return ServerProcess(Shell(directory, f"sqlite:///{directory}/store.db", settings), *options)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """`hidden-voices serve`, with the same data as `site`."""
    process = start_server(tmp_path_factory)
    try:
        yield populate_site(process)
    finally:
        process.stop()


@pytest.fixture(scope="package")
def token_server(tmp_path_factory):
    """`hidden-voices serve` with a configured token, on a new database."""
    settings = {"HIDDEN_VOICES_TOKEN": TOKEN, "HIDDEN_VOICES_HOSTS": "one.test, two.test"}
    process = start_server(tmp_path_factory, "--allow-host", "voices.test", **settings)
    yield process
    process.stop()


# Module scope, because Playwright keeps an event loop running in the thread until it stops.
@pytest.fixture(scope="module")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("no chromium on the PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        resolver_rules = (
            "--host-resolver-rules=MAP voices.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        )
        browser = playwright.chromium.launch(executable_path=executable, args=[resolver_rules])
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """A function that opens a page. A console error or an external request fails the test."""
    contexts, errors = [], []

    def open_in_new_context(site, path="/", *, width=1280, error_statuses=(), name="127.0.0.1"):
        url = site.url.replace("127.0.0.1", name)
        context = chromium.new_context(base_url=url, viewport={"width": width, "height": 800})
        contexts.append(context)
        if site.link_token:
            response = httpx.get(f"{site.url}/?token={site.link_token}", trust_env=False)
            context.add_cookies(
                [
                    {"name": key, "value": value, "url": url}
                    for key, value in response.cookies.items()
                ]
            )
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        expected = tuple(f"status of {status}" for status in error_statuses)

        def on_console(message):
            if message.type == "error" and not any(text in message.text for text in expected):
                errors.append(message.text)

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith((f"{url}/", "data:")):
                errors.append(request.url)

        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.goto(path)
        return page

    yield open_in_new_context
    for context in contexts:
        context.close()
    assert errors == []
