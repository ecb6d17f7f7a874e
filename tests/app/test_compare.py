"""`evaluate` and `compare`, as a user runs them."""

import csv
from statistics import fmean

import pytest

from tests.support.commands import InProcessShell
from tests.support.data import require_test_data


@pytest.fixture
def shell(tmp_path):
    shell = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/store.db")
    shell.run(
        "import",
        *sorted(require_test_data("cello-suites").glob("BWV1007_0[4-7]*")),
        "--corpus",
        "dances",
    )
    return shell


def test_compare_agrees_with_the_stored_metrics(shell):
    compare = ("compare", "paper", "paper-intended", "--corpus", "dances", "--seed", "1-3")
    tables = shell.read_rows(*compare, "--bars", 3)
    assert {row["seeds"] for row in tables["measures"] + tables["bars"]} == {"1-3"}
    assert [row["parameter"] for row in tables["parameters"]] == ["gate", "parallels"]
    (doubling,) = (row for row in tables["measures"] if row["measure"] == "doubling")
    stored = shell.read_rows(
        "sql", "SELECT params, percent FROM voice_metrics WHERE measure = 'doubling'"
    )
    assert len(stored) == 4 * 2 * 3
    paper_percent = fmean(row["percent"] for row in stored if row["params"] == "paper@2")
    assert doubling["baseline_percent"] == pytest.approx(paper_percent, abs=0.01)
    assert doubling["low"] < doubling["difference"] < doubling["high"] < -30
    assert len(tables["bars"]) == 3
    assert all(row["notes"] != row["baseline_notes"] for row in tables["bars"])

    as_csv = shell.run(*compare, "--format", "csv")
    assert len(list(csv.DictReader(as_csv.stdout.splitlines()))) == len(tables["measures"])
    assert shell.read_rows("sql", "SELECT count(*) AS n FROM voices") == [{"n": 24}]


def test_compare_reuses_the_voices_from_generate(shell):
    generated = shell.read_rows(
        "generate", "--corpus", "dances", "--params", "paper", "--params", "paper-intended"
    )
    tables = shell.read_rows(
        "compare", "paper", "paper-intended", "--corpus", "dances", "--by-piece"
    )
    assert shell.read_rows("sql", "SELECT count(*) AS n FROM voices") == [{"n": len(generated)}]
    query = (
        "SELECT piece, percent FROM voice_metrics WHERE measure = 'steps' AND params = 'paper@2'"
    )
    stored = {row["piece"]: round(row["percent"], 2) for row in shell.read_rows("sql", query)}
    steps = [row for row in tables["measures"] if row["measure"] == "steps"]
    assert {row["piece"]: row["baseline_percent"] for row in steps} == stored
    assert {row["seeds"] for row in steps} == {"none"}


def test_a_version_does_not_differ_from_its_copy(shell):
    shell.run("params", "export", "paper", "--out", "paper.json")
    shell.run("params", "import", "paper.json", "--name", "copy")
    tables = shell.read_rows("compare", "paper", "copy", "--corpus", "dances")
    assert tables["parameters"] == tables["bars"] == []
    assert {(row["low"], row["high"]) for row in tables["measures"]} == {(0, 0)}


def test_evaluate_finds_and_stores_the_references(shell):
    labels = require_test_data("dcml-bach-solo")
    rows = shell.read_rows("evaluate", "--corpus", "dances", "--labels", labels, "--by-piece")
    for metric in ("chord_tones", "keys", "roots"):
        assert len([row for row in rows if row["measure"] == metric and row["hits"] > 0]) == 4
    query = "SELECT count(*) AS n FROM voice_metrics WHERE reference IS NOT NULL"
    assert shell.read_rows("sql", query) == [{"n": 12}]

    lute = ("--arrangement", require_test_data("lute-bwv1006a"), "--params", "paper")
    assert "no reference fits" in shell.read_error("evaluate", "--corpus", "dances", *lute)
    rows = shell.read_rows(
        "evaluate", require_test_data("violin-solos/BWV1006_04_MenuetI.mxl"), *lute
    )
    assert [row["total"] for row in rows if row["measure"] == "bachs_bass"] == [72]
