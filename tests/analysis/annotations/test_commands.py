"""The stored analyses, through the commands and SQL, on both databases."""

import pytest
from sqlalchemy import text

from analysis.harmony.annotations.files import read_labels
from analysis.io.dcml import reader as dcml
from app.datasets import corpora
from store.queries.analyses import find_analysis, load_analysis
from tests.analysis.annotations.samples import (
    APPLIED_DCML,
    DCML,
    ROMANTEXT,
    build_tsv,
    dump_analysis,
)
from tests.support.commands import InProcessShell
from tests.support.data import require_test_data
from tests.support.engines import estimate_default_harmony
from tests.support.tunes import MENUET, build_tune, build_tune_xml

NOTE_COLUMNS = "mc mc_onset staff voice duration tied tpc midi"
MEASURE_COLUMNS = "mc mn keysig timesig act_dur mc_offset volta repeats"


@pytest.fixture
def shell(tmp_path, database_url, database):
    """A shell with the menuet imported and its labels on disk in both formats."""
    (tmp_path / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    (tmp_path / "menuet.rntxt").write_text(ROMANTEXT)
    (tmp_path / "menuet.harmonies.tsv").write_text(DCML)
    shell = InProcessShell(tmp_path, database_url)
    shell.database = database
    shell.run("import", "menuet.musicxml", "--corpus", "dances")
    return shell


on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def fetch_rows(shell, query):
    with shell.database.read() as connection:
        return list(map(tuple, connection.execute(text(query))))


def fetch_numerals(shell, analyst):
    query = f"SELECT roman FROM harmonies WHERE analyst = '{analyst}' ORDER BY onset"
    return " ".join(roman for (roman,) in fetch_rows(shell, query))


def test_a_solo_is_analysed_at_import_and_every_view_agrees(shell):
    for view in ("harmonies", "phrases"):
        assert fetch_rows(shell, f"SELECT sum(duration), max(analyst) FROM {view}") == [(24, None)]
    assert fetch_rows(shell, "SELECT kind, key FROM cadences WHERE bar = '8'") == [
        ("PAC", "G major")
    ]
    first = "SELECT name, degree, next_name, next_interval FROM notes WHERE in_chord AND onset < 2"
    assert fetch_rows(shell, first + " ORDER BY onset") == [("G3", 1, "B3", 4), ("B3", 3, "D4", 3)]
    shell.run("generate", "menuet")
    for view in ("slices", "voice_beats", "voice_notes"):
        matching = f"""
            SELECT count(*) FROM {view} v JOIN harmonies h
              ON v.onset >= h.onset AND v.onset < h.onset + h.duration
            WHERE (v.key, v.chord, v.roman) = (h.key, h.chord, h.roman)
        """
        assert (
            fetch_rows(shell, matching)
            == fetch_rows(shell, f"SELECT count(*) FROM {view}")
            != [(0,)]
        )


def test_stored_analyses_round_trip(shell):
    shell.run("analysis", "attach", "menuet.harmonies.tsv")
    score = build_tune(MENUET)
    with shell.database.read() as connection:
        estimated, attached = (
            load_analysis(connection, find_analysis(connection, 1, name)) for name in (None, "DCML")
        )
    parsed = read_labels(DCML.encode(), score.bars)
    assert (dump_analysis(estimated), dump_analysis(attached)) == (
        dump_analysis(estimate_default_harmony(score)),
        dump_analysis(parsed),
    )
    assert attached.harmonies.tones.tolist() == parsed.harmonies.tones.tolist()


@on_sqlite
def test_applied_chords_and_suspensions_survive_the_views_and_an_export(shell):
    (shell.directory / "menuet.harmonies.tsv").write_text(APPLIED_DCML)
    shell.run("analysis", "attach", "menuet.harmonies.tsv")
    (exported,) = shell.read_rows("analysis", "export", "menuet", "--analyst", "DCML")
    shell.run("analysis", "attach", exported["file"], "--analyst", "copy")
    expected = "V/iv V(64)/iv iv(2) V43/vi V7(4)/V/V VII viio6/V I/III"
    assert fetch_numerals(shell, "DCML") == fetch_numerals(shell, "copy") == expected
    rows = shell.read_rows("analysis", "show", "menuet", "--analyst", "DCML")
    assert [row["roman"] for row in rows] == expected.split()
    query = "SELECT numeral FROM harmonies WHERE analyst = 'DCML' ORDER BY onset LIMIT 4"
    assert fetch_rows(shell, query) == [("V/iv",), ("V/iv",), ("iv",), ("V7/vi",)]


def test_a_stale_analysis_is_redone_by_the_upgrade_and_only_once(shell):
    shell.run("analysis", "attach", "menuet.rntxt")
    queries = "SELECT * FROM harmonies ORDER BY label, onset", "SELECT * FROM notes ORDER BY onset"
    before = [sorted(map(repr, fetch_rows(shell, query))) for query in queries]
    with shell.database.write() as connection:
        connection.execute(text("UPDATE analysis_records SET revision = 0"))
        connection.execute(text("UPDATE analysis_chords SET roman = 'old'"))
        connection.execute(text("UPDATE piece_notes SET degree = NULL"))
    for _ in range(2):
        assert shell.read_rows("sql", "SELECT 1 FROM harmonies WHERE roman = 'old'") == []
    assert [sorted(map(repr, fetch_rows(shell, query))) for query in queries] == before
    assert fetch_rows(shell, "SELECT count(*) FROM jobs WHERE kind = 'analyse'") == [(1,)]


def test_corrected_labels_supersede_the_last_and_a_bad_file_changes_nothing(shell):
    file = shell.directory / "menuet.rntxt"
    outcomes = []
    for content in (ROMANTEXT, ROMANTEXT, ROMANTEXT.replace("m6 IV", "m6 ii6")):
        file.write_text(content)
        outcomes += [row["outcome"] for row in shell.read_rows("analysis", "attach", file)]
    assert outcomes == ["attached", "unchanged", "superseded"]
    file.write_text(ROMANTEXT + "m9 I")
    assert "line 14: the score has no bar 9" in shell.read_error("analysis", "attach", file)
    assert fetch_numerals(shell, "Ann Lyst") == "I V65 I V I ii6 I6 V I"
    assert [row["analyst"] for row in shell.read_rows("analysis", "list", "menuet")] == [
        None,
        "Ann Lyst",
    ]


@on_sqlite
def test_a_corrected_score_keeps_its_labels(shell):
    shell.run("analysis", "attach", "menuet.rntxt")
    (shell.directory / "menuet.musicxml").write_bytes(
        build_tune_xml(MENUET.replace("C4 E4", "C4 A3"))
    )
    shell.run("import", "menuet.musicxml", "--corpus", "dances")
    assert shell.read_rows("sql", "SELECT DISTINCT piece_id FROM harmonies") == [{"piece_id": 1}]
    assert fetch_numerals(shell, "Ann Lyst") == "I V65 I V I IV I6 V I"


@on_sqlite
def test_a_voice_and_its_figures_follow_an_analyst_even_once_removed(shell):
    (shell.directory / "mine.txt").write_text("m1 G: vi\nm2 ii6\nm3 vi")
    shell.run("analysis", "attach", "mine.txt", "--piece", "menuet", "--analyst", "Анна")
    (default,) = shell.read_rows("generate", "menuet", "--out", "ours", "--figures")
    (annotated,) = shell.read_rows(
        "generate", "menuet", "--analysis", "Анна", "--figures", "--numerals"
    )
    assert (
        "nothing was removed"
        in shell.run("analysis", "remove", "menuet", "--analyst", "Анна", status=1).stderr
    )
    shell.run("analysis", "remove", "menuet", "--analyst", "Анна", "--yes")
    assert fetch_numerals(shell, "Анна") == ""
    (exported,) = shell.read_rows(
        "export", "--voice", annotated["voice"], "--numerals", "--out", "again"
    )
    assert "<function>vi</function>" in (shell.directory / exported["file"]).read_text()
    opening = "SELECT bass, figure FROM figures WHERE onset = 0 AND voice_id = {voice}"
    ((bass, figure),) = fetch_rows(shell, opening.format(**annotated))
    assert (bass[0], figure) in [("E", ""), ("E", "5"), ("G", "6")]
    assert fetch_rows(shell, opening.format(**default)) != [(bass, figure)]
    assert "no analysis by 'Анна'" in shell.read_error("generate", "menuet", "--analysis", "Анна")


@on_sqlite
def test_the_estimated_analysis_is_exported_attached_and_agrees_with_itself(shell):
    (exported,) = shell.read_rows("analysis", "export", "menuet")
    assert "names no analyst" in shell.read_error("analysis", "attach", exported["file"])
    shell.run("analysis", "attach", exported["file"], "--analyst", "me")
    shell.run("analysis", "attach", "menuet.harmonies.tsv")
    dcml_row, self_row = shell.read_rows("analysis", "compare", "--corpus", "dances")
    assert (self_row.pop("against"), self_row.pop("pieces"), self_row["cadences"]) == ("me", 1, 100)
    assert list(self_row) == ["key", "root", "both", "cadences", "PAC", "IAC", "HC", "DC", "PC"]
    assert set(self_row.values()) - {None} == {100}
    assert 50 < dcml_row["key"] < 100
    rows = shell.read_rows("analysis", "show", "menuet", "--analyst", "DCML")
    assert [row["cadence"] for row in rows if row["cadence"]] == ["IAC", "PAC"]


@on_sqlite
def test_romantext_beside_a_score_is_imported_as_its_analysis(shell):
    shell.run("import", ".", "--corpus", "folder")
    assert [row["name"] for row in shell.read_rows("corpus", "list", "folder")] == ["menuet"]
    assert fetch_numerals(shell, "Ann Lyst").startswith("I V65")


@on_sqlite
def test_any_dcml_corpus_is_imported_with_its_labels(shell):
    tables = {
        "measures": build_tsv(
            "1|1|1|3/4|3/4|0||",
            "2|2|1|3/4|3/4|0|1|end",
            "3|2|1|3/4|3/4|0|2|",
            columns=MEASURE_COLUMNS,
        ),
        "notes": build_tsv(
            *("1|0|1|1|3/4||5|71", "1|0|2|1|3/4||1|43", "2|0|1|1|3/4||3|69", "3|0|2|1|3/4||1|43"),
            columns=NOTE_COLUMNS,
        ),
        "harmonies": build_tsv("1|0|G|I|I||M|0, 4, 1|0", "2|0|G|I|V||M|1, 5, 2|1||||1"),
    }
    for kind, content in tables.items():
        (shell.directory / "sonatas" / kind).mkdir(parents=True)
        (shell.directory / "sonatas" / kind / f"K1-1.{kind}.tsv").write_text(content)
    (shell.directory / "sonatas/notes/K2.notes.tsv").write_text(tables["notes"])
    result = shell.run("import", "sonatas", "--corpus", "sonatas", status=1)
    assert "measures/K2.measures.tsv, is missing" in result.stderr
    assert fetch_rows(shell, "SELECT name, parts FROM pieces WHERE id = 2") == [("K1-1", 2)]
    query = "SELECT to_notes FROM transitions WHERE piece_id = 2"
    assert fetch_rows(shell, query) == [("A4",)]  # a first ending does not lead into the second
    assert fetch_numerals(shell, "DCML") == "I V"


@on_sqlite
def test_the_suites_come_with_their_labels_and_never_undo_a_correction(shell, monkeypatch):
    source = require_test_data("dcml-bach-solo")
    checksums = {
        p: s
        for p, s in corpora.DOWNLOADABLE_CORPORA["cello-suites"].checksums.items()
        if "1009_04" in p
    }
    monkeypatch.setattr(corpora.DownloadableCorpus, "checksums", checksums)
    shell.run("corpus", "add", "cello-suites", "--from", source)
    query = "SELECT bar, key FROM cadences WHERE analyst = 'DCML' ORDER BY onset"
    assert fetch_rows(shell, query)[:2] == [("8", "G major"), ("16", "D minor")]
    published = (source / "harmonies/BWV1009_04_Sarabande.harmonies.tsv").read_text()
    (shell.directory / "BWV1009_04.tsv").write_text(published.replace("\tPAC\t", "\t\t", 1))
    shell.run("analysis", "attach", "BWV1009_04.tsv")
    # changes the imported score
    tags = dcml.ARTICULATION_TAGS | {"ornamentTrill": "mordent"}
    monkeypatch.setattr(dcml, "ARTICULATION_TAGS", tags)
    assert "Added 0 pieces" in shell.run("corpus", "add", "cello-suites", "--from", source).stderr
    assert fetch_rows(shell, query)[0] == ("16", "D minor")


def test_evaluate_counts_only_the_latest_labels_and_needs_no_directory(shell):
    def evaluate_keys(*options):
        rows = shell.read_rows("evaluate", "menuet", *options)
        stored = fetch_rows(shell, "SELECT hits FROM voice_metrics WHERE measure = 'keys'")
        assert stored == [(row["hits"],) for row in rows if row["measure"] == "keys"]
        return stored

    assert evaluate_keys() == []
    shell.run("analysis", "attach", "menuet.rntxt")
    assert evaluate_keys() == [(24,)]
    (shell.directory / "corrected.txt").write_text(ROMANTEXT.replace("m7 I6", "m7 e: i"))
    shell.run("analysis", "attach", "corrected.txt", "--piece", "menuet")
    assert fetch_rows(shell, "SELECT * FROM voice_metrics WHERE reference IS NOT NULL") == []
    assert evaluate_keys() == [(18,)]
    assert evaluate_keys("--labels", "menuet.harmonies.tsv") == [(21,)]
    assert "both fit it" in shell.read_error("evaluate", "menuet", "--labels", ".")
    assert evaluate_keys("--labels", ".", "--labels", "menuet.rntxt") == [(24,)]
    assert evaluate_keys("--labels", "Ann Lyst") == [(18,)]
    assert "no such file, and no analyst" in shell.read_error(
        "evaluate", "menuet", "--labels", "Bob"
    )


@on_sqlite
def test_removing_a_reading_keeps_the_metrics_of_voices(shell):
    (reading,) = shell.read_rows("analysis", "run", "menuet", "--params", "counterpoint")
    shell.run("generate", "menuet", "--analysis", reading["analyst"])
    before = fetch_rows(shell, "SELECT count(*) FROM voice_metrics")
    shell.run("analysis", "remove", "menuet", "--analyst", reading["analyst"], "--yes")
    assert fetch_rows(shell, "SELECT count(*) FROM voice_metrics") == before != [(0,)]


@on_sqlite
def test_a_warning_about_labels_names_their_file_once(shell, caplog):
    rows = [f"{bar}|{beat}/4|G|I|V||M|1, 5, 2|1" for bar in range(1, 9) for beat in (0, 1)]
    (shell.directory / "menuet.tsv").write_text(build_tsv(*rows, "9|0|G|I|I||M|0, 4, 1|0"))
    shell.run("analysis", "attach", "menuet.tsv")
    assert caplog.text.count("are outside the score") == 1
    assert "menuet.tsv: 1 of 17 labels are outside the score" in caplog.text
