import pytest

from app.services.connection import connect_database
from tests.support.commands import Shell


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def sql_shell(request, dialect, tmp_path_factory):
    """A shell on one database per backend, shared by a whole module."""
    directory = tmp_path_factory.mktemp(dialect)
    if dialect == "sqlite":
        return Shell(directory, f"sqlite:///{directory}/my #1 studies/store.db")
    return Shell(directory, request.getfixturevalue("postgres").new_database())


@pytest.fixture(scope="module")
def sql_database(sql_shell):
    database = connect_database(sql_shell.url)
    yield database
    database.engine.dispose()
