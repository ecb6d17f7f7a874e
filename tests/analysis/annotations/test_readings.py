"""`fit analysis` and `analysis run`, through the commands and the API."""

import pytest
from sqlalchemy import text

from app.services.connection import connect_database
from tests.analysis.annotations.samples import ROMANTEXT
from tests.app.web.sites import InProcessSite
from tests.support.commands import InProcessShell
from tests.support.tunes import MENUET, build_tune_xml

CHORDS_QUERY = "SELECT onset, key, roman, confidence FROM harmonies WHERE {} ORDER BY piece, onset"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """A shell with two labelled corpora, one unlabelled, and the version `mine` fitted on all."""
    directory = tmp_path_factory.mktemp("readings")
    url = f"sqlite:///{directory}/store.db"
    shell = InProcessShell(directory, url)
    (directory / "labels.rntxt").write_text(ROMANTEXT)
    for number, corpus in enumerate(("first", "second", "plain"), 1):
        (directory / f"BWV{number}.musicxml").write_bytes(build_tune_xml(MENUET, title=corpus))
        shell.run("import", f"BWV{number}.musicxml", "--corpus", corpus)
    for piece in ("BWV1", "BWV2"):
        shell.run("analysis", "attach", "labels.rntxt", "--piece", piece)
    corpora = [f"--corpus={name}" for name in ("first", "second", "plain", "first")]
    shell.fit_rows = shell.read_rows("fit", "analysis", *corpora, "--name", "mine", "--epochs", 2)
    shell.run_rows = shell.read_rows("analysis", "run", "--params", "mine", *corpora)
    shell.database = connect_database(url)
    return shell


def read_chords(shell, analyst):
    condition = f"analyst = '{analyst}'" if analyst else "analyst IS NULL"
    return shell.read_rows("sql", CHORDS_QUERY.format(condition))


def test_a_fit_trains_on_the_labelled_pieces_of_every_corpus(shell):
    assert [(row["model"], row["pieces"]) for row in shell.fit_rows] == [
        ("before", 1),
        ("fitted", 1),
    ]
    component = shell.read_rows("params", "show", "mine")["components"]["analysis"]
    assert component["corpus"] == "first, second, plain"
    assert [piece["name"] for piece in component["pieces"]] == ["BWV1", "BWV2"]
    assert component["report"]["unlabelled_pieces"] == 1


def test_a_fit_does_not_take_a_reading_for_labels(shell):
    error = shell.read_error("fit", "analysis", "--corpus", "plain", "--name", "other")
    assert "needs pieces with an analyst's labels, and 0 of 1 have any" in error


def test_a_reading_is_stored_once_under_the_versions_label(shell):
    assert [row["analyst"] for row in shell.run_rows] == ["mine@1"] * 3
    chords = read_chords(shell, "mine@1")
    assert chords != read_chords(shell, None)
    shell.run("analysis", "run", "BWV1", "--params", "mine@1")
    assert read_chords(shell, "mine@1") == chords


def test_a_reading_is_compared_shown_exported_and_followed(shell):
    (row,) = shell.read_rows("analysis", "compare", "BWV1", "--analyst", "mine@1")
    assert (row["against"], row["root"]) == ("Ann Lyst", shell.fit_rows[1]["root"])
    assert shell.read_rows("analysis", "show", "BWV3", "--analyst", "mine@1")[0]["confidence"] > 0
    (exported,) = shell.read_rows("analysis", "export", "BWV3", "--analyst", "mine@1")
    assert "names no analyst" in shell.read_error("analysis", "attach", exported["file"])
    shell.run("generate", "BWV3", "--analysis", "mine@1", "--params", "mine")
    assert shell.read_rows("sql", "SELECT analyst FROM voices") == [{"analyst": "mine@1"}]


def test_a_stale_reading_is_estimated_again_with_its_version(shell):
    expected = read_chords(shell, "mine@1")
    with shell.database.write() as connection:
        connection.execute(text("UPDATE analysis_records SET revision = 0"))
        connection.execute(text("UPDATE analysis_chords SET roman = 'old'"))
    assert read_chords(shell, "mine@1") == expected


def test_an_exported_version_gives_the_same_reading(shell):
    shell.run("params", "export", "mine", "--out", "mine.json")
    shell.run("params", "import", "mine.json", "--name", "copy")
    shell.run("analysis", "run", "BWV1", "BWV2", "BWV3", "--params", "copy")
    assert read_chords(shell, "copy@1") == read_chords(shell, "mine@1")
    shell.run("analysis", "remove", "BWV1", "BWV2", "BWV3", "--analyst", "copy@1", "--yes")
    assert read_chords(shell, "copy@1") == []


def test_the_api_queues_a_fit_and_a_reading(shell):
    site = InProcessSite(shell.database)
    run = site.post("/analyses", params="counterpoint", corpus="plain")
    assert site.wait_for_results(run)["problems"] == []
    label = shell.read_rows("params", "show", "counterpoint")["params"]
    assert site.get("/pieces/3/analysis", analyst=label, against="")["differences"] == []
    fit = {"kind": "analysis", "name": "other"}
    refused = site.client.post("/api/fits", json=fit | {"corpus": "plain"})
    assert (refused.is_client_error, "0 of 1 have any" in refused.text) == (True, True)
    run = site.post("/fits", corpus=["first", "second"], **fit)
    jobs = site.get(f"/runs/{run['id']}/jobs")["items"]
    site.post(f"/runs/{run['id']}/cancel")
    expected = ["corpus first", "corpus second", "analysis model", "other"]
    assert [job["label"] for job in jobs] == expected
