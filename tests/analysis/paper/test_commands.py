"""The fits and `reproduce`, as users run them."""

import json
from hashlib import sha256

import pytest

from analysis.io.chorales import list_chorale_files, list_paper_chorale_files
from analysis.parameters.builtins import load_builtin
from tests.analysis.paper.test_roughness import TABLE_1
from tests.support.commands import Shell
from tests.support.data import require_test_data
from tests.support.tunes import MENUET, build_tune_xml


def test_fits_make_versions_that_generate(tmp_path, database_url):
    shell = Shell(tmp_path, database_url)
    shell.run("import", *list_chorale_files()[:12], "--corpus", "few")
    options = "--corpus", "few", "--name", "mine"
    weights = shell.read_rows("fit", "boltzmann", *options, "--curve", "hutchinson-knopoff")
    report = {row["measure"]: row["value"] for row in weights}
    assert report["held_out_nll"] < report["held_out_uniform_nll"]
    sweep = "--max-states", 3, "--restarts", 2, "--iterations", 10
    candidates = shell.read_rows("fit", "phrases", *options, "--from", "mine", *sweep)
    assert [(c["states"], c["restart"]) for c in candidates] == [(2, 0), (2, 1), (3, 0), (3, 1)]
    assert [c for c in candidates if c["chosen"]] == [min(candidates, key=lambda c: c["bic"])]

    version = json.loads(shell.run("params", "show", "mine@2", "--format", "json").stdout)
    assert version["settings"]["curve"] == "hutchinson-knopoff"
    assert version["settings"]["lambda1"] == report["lambda1"]
    assert version["settings"]["lambda2"] == pytest.approx(report["lambda2"] / 6)
    (tmp_path / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    shell.run("generate", "menuet.musicxml", "--params", "mine", "--out", "out")
    assert (tmp_path / "out" / "menuet.musicxml").read_text().count("<part ") == 2


def test_an_unfittable_corpus_gives_a_one_line_error_and_no_version(shell):
    (shell.directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    shell.run("import", "menuet.musicxml", "--corpus", "solo")
    options = "--corpus", "solo", "--name", "mine"
    assert "no transitions between four-voice chords" in shell.read_error(
        "fit", "boltzmann", *options
    )
    assert "cannot fit" in shell.read_error("fit", "phrases", *options)
    assert "--min-states" in shell.read_error("fit", "phrases", *options, "--max-states", 1)
    assert "no parameter version" in shell.read_error("params", "show", "mine")


def test_reproduce(shell):
    rows = shell.read_rows("reproduce", "--restarts", 1, "--iterations", 3, "--out", "plots")
    computed = {row["quantity"]: row["computed"] for row in rows}
    counts = ["chorales", "chord states", "transitions", "unique chords"]
    assert [computed[name] for name in counts] == [433, 30_323, 29_895, 647]
    table = [row for row in rows if row["quantity"].startswith("Table 1")]
    assert [row["computed"] for row in table] == sorted(TABLE_1)
    assert all(row["computed"] == row["published"] for row in table)
    assert computed["entropy rate, bits"] == 3.59
    assert computed["lambda1, paper's protocol"] == pytest.approx(0.026, abs=0.001)
    assert computed["lambda2, all transitions"] == pytest.approx(-0.36, abs=0.01)
    assert computed["lambda2, all transitions and chords"] == pytest.approx(3.89, abs=0.01)
    for stem in ("figure-1", "figure-2", "bic"):
        assert (shell.directory / "plots" / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
        assert b"<svg" in (shell.directory / "plots" / f"{stem}.svg").read_bytes()


def test_reproduce_the_second_paper(shell):
    assert "no corpus 'bcfb'" in shell.read_error("reproduce", "--paper", "figured-bass")
    shell.run(
        "import", *sorted(require_test_data("bcfb").rglob("*.musicxml"))[:14], "--corpus", "bcfb"
    )
    rows = shell.read_rows("reproduce", "--paper", "figured-bass")
    assert sorted(row["published"] for row in rows) == [84.3, 85.3, 85.9]
    assert all(65 < row["computed"] < 95 for row in rows)


def test_the_built_in_phrase_model_records_its_fit():
    component = load_builtin("paper").components["phrases"]
    assert component == load_builtin("paper-intended").components["phrases"]
    assert component.provenance.corpus == "paper-chorales"
    paths = [path for path in list_paper_chorale_files() if path.suffix != ".krn"]
    expected = {sha256(path.read_bytes()).hexdigest() for path in paths}
    assert {piece.sha256 for piece in component.provenance.pieces} == expected
    assert component.report["bic"] == min(c["bic"] for c in component.report["candidates"])
