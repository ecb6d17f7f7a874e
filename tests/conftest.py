import os
import shutil
from functools import cache

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from app.services.connection import connect_database  # noqa: E402
from tests.support.commands import Shell  # noqa: E402
from tests.support.data import NO_DATA_MESSAGE  # noqa: E402
from tests.support.servers import Postgres  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))


def _fail_skips_in_ci(report):
    """In CI, turn a skip into a failure unless the reference data is missing entirely."""
    if report.skipped and os.environ.get("CI") and NO_DATA_MESSAGE not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"a test may not be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _isolated_environment(tmp_path_factory):
    os.environ["HIDDEN_VOICES_DB"] = f"sqlite:///{tmp_path_factory.mktemp('default')}/store.db"
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))
    for name in ("HIDDEN_VOICES_BROKER", "HIDDEN_VOICES_BACKUPS"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def store_factory(request, tmp_path_factory):
    """A function that copies a migrated template (10x faster than migrating); returns the URL."""

    @cache
    def create_template(dialect):
        if dialect == "sqlite":
            url = f"sqlite:///{tmp_path_factory.mktemp('original')}/store.db"
        else:
            url = request.getfixturevalue("postgres").new_database()
        connect_database(url).engine.dispose()
        return url

    def copy_template(dialect, directory):
        if dialect == "sqlite":
            template_path = create_template(dialect).removeprefix("sqlite:///")
            return f"sqlite:///{shutil.copy(template_path, directory)}"
        return request.getfixturevalue("postgres").new_database(like=create_template(dialect))

    return copy_template


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path, store_factory):
    """A new database on each backend: empty, or migrated if the test also requests `database`."""
    migrated = "database" in request.fixturenames
    if request.param == "sqlite":
        yield store_factory("sqlite", tmp_path) if migrated else f"sqlite:///{tmp_path}/store.db"
        return
    postgres = request.getfixturevalue("postgres")
    url = store_factory("postgresql", tmp_path) if migrated else postgres.new_database()
    with postgres.drop_on_exit(url):
        yield url


@pytest.fixture
def database(database_url):
    """A migrated database on each backend, holding the built-in versions."""
    migrated = connect_database(database_url)
    yield migrated
    migrated.engine.dispose()


@pytest.fixture
def shell(tmp_path):
    """The command line, in an empty directory, on a new SQLite database."""
    return Shell(tmp_path, f"sqlite:///{tmp_path}/.store/store.db")
