import pytest

from tests.support.servers import Redis
from tests.worker.harness import JobHarness


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture
def embedded(tmp_path, store_factory):
    """A harness on SQLite with no broker, so commands run their own jobs."""
    with JobHarness(tmp_path, store_factory("sqlite", tmp_path)) as harness:
        yield harness


@pytest.fixture
def service(tmp_path, store_factory, postgres, redis):
    """A harness on PostgreSQL and Redis, with no worker started."""
    url = store_factory("postgresql", tmp_path)
    with postgres.drop_on_exit(url), JobHarness(tmp_path, url, redis) as harness:
        yield harness
