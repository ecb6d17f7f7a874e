"""End-to-end tests of figured bass: commands, files and SQL."""

import shutil

import pytest
from lxml import etree

from analysis.io.load import parse_document
from app.services import reproduce_figures
from app.services.connection import connect_database
from app.services.runs import submit_run, wait_for_outcomes
from store.cookbook import find_recipe
from tests.analysis.figured_bass.scores import (
    BASS,
    TENOR,
    build_cadence_file,
    build_hymn_file,
    build_parts_file,
    list_dataset_files,
    read_figure_texts,
)
from tests.support.commands import Shell
from tests.support.tunes import MENUET, build_tune_xml

CADENCE_FIGURES = {0: "6", 1: "6/5", 2: "4", 3: "3"}
CHORALES = ["3.06", "5.07", "6.06", "10.07a", "10.07b", "13.06", "14.05", "16.06", "133.06"]


def copy_chorales(directory):
    directory.mkdir()
    for path in list_dataset_files():
        if path.name.split("_")[1] in CHORALES:
            shutil.copy(path, directory)
    return directory


def strip_figures(document):
    root = parse_document(document)
    for tempo in root.xpath("//direction[sound/@tempo]"):  # which every export states
        tempo.getparent().remove(tempo)
    etree.strip_elements(root, "figured-bass", etree.Comment)
    return etree.tostring(root)


def test_a_batch_is_figured_in_the_users_own_scores_despite_bad_files(shell):
    directory = shell.directory
    (directory / "open.musicxml").write_bytes(build_cadence_file())
    hymn = build_hymn_file(["G4+C5 A4+D5 G4+D5*2 | G4+C5*4"], [TENOR, BASS])
    (directory / "hymn.musicxml").write_bytes(hymn)
    (directory / "solo.musicxml").write_bytes(build_tune_xml(MENUET))
    (directory / "broken.musicxml").write_text("<score-partwise")
    names = [f"{name}.musicxml" for name in ("open", "solo", "broken", "hymn")]
    problems = shell.run("figure", *names, "--out", ".", status=1).stderr.splitlines()
    assert [line.split()[0] for line in problems[:2]] == ["Kept"] * 2
    del problems[:2]
    assert [line.split()[1] for line in problems] == ["solo.musicxml:", "broken.musicxml:"]
    assert "generate --figures" in problems[0]
    for name, original in (("open", build_cadence_file()), ("hymn", hymn)):
        assert (directory / f"{name}.musicxml").read_bytes() == original
        output = directory / f"{name}-2.musicxml"
        assert read_figure_texts(output) == CADENCE_FIGURES
        assert strip_figures(output.read_bytes()) == strip_figures(original)


def test_written_figures_are_kept_unless_the_user_replaces_them(shell):
    seven = b"<figured-bass><figure><figure-number>7</figure-number></figure></figured-bass>"
    head, bass = build_cadence_file().split(b'<part id="P4">')
    document = head + b'<part id="P4">' + bass.replace(b"<note>", seven + b"<note>", 1)
    (shell.directory / "a.musicxml").write_bytes(document)
    output = shell.directory / "out" / "a.musicxml"
    (row,) = shell.read_rows("figure", "a.musicxml")
    assert (row["added"], row["kept"], row["replaced"]) == (3, 1, 0)
    assert read_figure_texts(output) == CADENCE_FIGURES | {0: "7"}
    (row,) = shell.read_rows("figure", "a.musicxml", "--replace")
    assert (row["added"], row["kept"], row["replaced"]) == (4, 0, 1)
    assert read_figure_texts(output.with_stem("a-2")) == CADENCE_FIGURES
    counts = shell.read_rows(
        "sql", "SELECT source, count(*) AS n FROM figures GROUP BY 1 ORDER BY 1"
    )
    assert counts == [{"source": "predicted", "n": 5}, {"source": "written", "n": 5}]


def test_a_queued_run_is_exported_later(shell):
    (shell.directory / "a.musicxml").write_bytes(build_cadence_file())
    run = shell.run("figure", "a.musicxml", "--no-wait").stdout.strip()
    shell.run("jobs", "wait", run)
    shell.run("export", run, "--to", "musicxml,pdf")
    assert read_figure_texts(shell.directory / "out" / "a.musicxml") == CADENCE_FIGURES
    assert (shell.directory / "out" / "a.pdf").read_bytes().startswith(b"%PDF")


def test_invalid_requests_are_rejected(shell):
    (shell.directory / "a.musicxml").write_bytes(build_parts_file(TENOR, BASS))
    assert "writes no figures" in shell.read_error("figure", "a.musicxml", "--params", "paper")
    shell.run("import", "a.musicxml", "--corpus", "plain")
    fit = "fit", "figures", "--corpus", "plain", "--name", "mine"
    assert "no piece has figured bass" in shell.read_error(*fit)
    assert "one fold" in shell.read_error(*fit, "--folds", 1)


def test_a_fit_stores_held_out_figures_that_sql_can_compare_with_bachs(tmp_path, database_url):
    shell = Shell(tmp_path, database_url)
    shell.run("import", copy_chorales(tmp_path / "some"), "--corpus", "bcfb")
    fit = "fit", "figures", "--corpus", "bcfb", "--name", "mine", "--from", "figures-tree"
    (report,) = shell.read_rows(*fit, "--folds", 3)
    assert (report["method"], report["pieces"], report["left_out"]) == ("tree", 8, 1)
    assert len(shell.read_rows("figure", "--corpus", "bcfb", "--params", "mine")) == 9
    assert not (tmp_path / "out").exists()

    database = connect_database(database_url)
    with database.read() as connection:

        def fetch_rows(sql):
            return connection.exec_driver_sql(sql.replace("%", "%%")).all()

        ((slices, hits, folds),) = fetch_rows(
            """SELECT count(*), sum(CASE WHEN f.adjusted THEN 1 ELSE 0 END), count(DISTINCT f.fold)
            FROM figures f JOIN slices s ON s.piece_id = f.piece_id AND s.onset = f.onset
            WHERE f.source = 'held-out' AND f.params = 'mine@1'"""
        )
        assert (slices, folds) == (report["slices"], 3)
        assert 100 * hits / slices == pytest.approx(report["adjusted"], abs=0.01)
        assert (
            len(
                fetch_rows(
                    "SELECT DISTINCT fold FROM figures WHERE piece LIKE 'BWV_10.07%' AND fold > 0"
                )
            )
            == 1
        )
        suspensions = fetch_rows(find_recipe("suspensions").sql)
        assert ("4-3", "4", "#") in [entry[:3] for entry in suspensions]
        for name in ("bach-against-the-model", "unexpected-figures"):
            assert fetch_rows(find_recipe(name).sql), name
    database.engine.dispose()
    shell.run("figure", "BWV_133.06_FB")
    uncertain = shell.read_rows("sql", find_recipe("doubtful-figures").sql)
    assert len(uncertain) == 10
    assert all(row["figure"] != row["runner_up"] for row in uncertain)


def test_reproduce_measures_the_three_methods(shell, monkeypatch):
    shell.run("import", copy_chorales(shell.directory / "some"), "--corpus", "bcfb")
    database = connect_database(shell.url)
    monkeypatch.setattr(reproduce_figures, "DEFAULT_FOLD_COUNT", 2)
    results = reproduce_figures.compute_figured_bass_findings(
        lambda name, jobs: wait_for_outcomes(database, submit_run(database, name, jobs))
    )
    assert [finding.published for finding in results] == [85.3, 84.3, 85.9]
    assert len({finding.computed for finding in results}) == 3
    assert all(50 < finding.computed < 95 for finding in results)
    database.engine.dispose()


def test_a_generated_voice_is_figured_realized_and_in_sql(shell):
    (shell.directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    (row,) = shell.read_rows("generate", "menuet.musicxml", "--realize")
    output = shell.directory / row["file"]
    root = parse_document(output.read_bytes())
    assert [name.text for name in root.iter("part-name")][1] == "Harpsichord"
    assert [part.find(".//figured-bass") is not None for part in root.iter("part")] == [0, 0, 1]
    query = f"SELECT onset, figure FROM figures WHERE voice_id = {row['voice']} AND figure <> ''"
    assert {r["onset"]: r["figure"] for r in shell.read_rows("sql", query)} == read_figure_texts(
        output
    )
