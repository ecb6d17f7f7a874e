"""Rules that hold for the whole web package."""

import re
from pathlib import Path

import pytest

import app.web
from analysis.errors import LimitExceededError, NotFoundError, ScoreParseError, UserError
from app.services import queries


def test_no_module_opens_a_database_connection():
    pattern = re.compile(r"database\.(read|write|engine)\b")
    paths = Path(app.web.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if pattern.search(path.read_text())] == []


@pytest.mark.parametrize(
    ("error_type", "status"),
    [(UserError, 400), (NotFoundError, 404), (LimitExceededError, 413), (ScoreParseError, 422)],
)
def test_each_error_type_has_its_status(site, monkeypatch, error_type, status):
    def raise_error(database):
        raise error_type("the cause")

    monkeypatch.setattr(queries, "load_corpus_totals", raise_error)
    response = site.client.get("/api/corpora")
    assert (response.status_code, response.json()) == (status, {"detail": "the cause"})


def test_operation_ids_are_unique_and_have_no_route_suffix(site):
    paths = site.get("/openapi.json")["paths"].values()
    ids = [operation["operationId"] for methods in paths for operation in methods.values()]
    assert len(ids) == len(set(ids))
    assert [name for name in ids if name.endswith("_route")] == []


def test_every_page_renders_without_a_browser(site):
    run = site.post("/comparisons", piece_ids=[site.piece], params=["counterpoint", "paper"])
    site.finish(run["id"])
    paths = [
        *("/", "/parameters", "/parameters/paper", "/runs", "/sql", "/transitions", "/api/docs"),
        *(f"/pieces/{site.piece}{suffix}" for suffix in ("", "/edit", "/revealed")),
        *(f"/voices/{site.voice}{suffix}" for suffix in ("", "/edit")),
        *(f"/runs/{run['id']}{suffix}" for suffix in ("", "/comparison")),
        *("/compare", f"/compare?voice={site.voice}&voice={site.other}", "/corpora/files/edit"),
    ]
    for path in paths:
        assert site.client.get(path, headers={"Accept": "text/html"}).status_code == 200, path
