"""Every cookbook recipe on thirty chorales, with `fit transitions` run on them."""

import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from analysis.io.chorales import list_chorale_files
from analysis.io.load import load_score
from app.services.sql import run_sql
from store.cookbook import list_recipes
from tests.support.commands import PROGRAM
from tests.support.data import REPOSITORY
from tests.support.tunes import MENUET, build_tune_xml

# With known parallel fifths, a deceptive cadence, and two settings of one tune.
REQUIRED_CHORALES = ("bwv269", "bwv146.8", "bwv40.8", "bwv310", "bwv244.15", "bwv244.44")
FILES = sorted(
    {*list_chorale_files()[::17], *(p for p in list_chorale_files() if p.stem in REQUIRED_CHORALES)}
)
OPENING_ROMANTEXT = "Analyst: Ann\nm0 b3 G: I\nm1 I b2 IV6 b3 V6\nm2 e: i\n"
FROM_CHORALE_TRANSITIONS = "FROM transitions WHERE corpus = 'chorales'"
CHECKS = {}


def register_check(function):
    CHECKS[function.__name__.removeprefix("check_").replace("_", "-")] = function
    return function


@pytest.fixture(scope="module")
def report(sql_shell):
    sql_shell.run("import", *FILES, "--corpus", "chorales")
    (sql_shell.directory / "bwv269.rntxt").write_text(OPENING_ROMANTEXT)
    sql_shell.run("analysis", "attach", "bwv269.rntxt")
    (sql_shell.directory / "menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    for version in ("paper", "paper-intended"):
        sql_shell.run(
            "generate", "menuet.musicxml", "--params", version, "--seed", 1, "--out", version
        )
    options = "--corpus", "chorales", "--name", "next", "--folds", 2, "--epochs", 2
    rows = sql_shell.read_rows("fit", "transitions", *options, "--least-outgoing", 3)
    return {row["measure"]: row["value"] for row in rows}


@pytest.fixture(scope="module")
def query(sql_database, report):
    return lambda text: run_sql(sql_database, text).rows


@pytest.mark.parametrize("recipe", list_recipes(), ids=lambda recipe: recipe.name)
def test_recipe(recipe, query):
    rows = query(recipe.sql)
    if "FROM figures" in recipe.sql:
        assert rows == []  # these chorales have no figures; the figure tests cover these
    else:
        assert rows
        CHECKS[recipe.name](rows, query)


@register_check
def check_after_v7_in_minor(rows, query):
    following = "SELECT to_numeral FROM transitions WHERE from_numeral = 'V7' AND chord_change"
    counts = Counter(query(following + " AND from_mode = 'minor' AND NOT key_change"))
    assert rows[0] == (
        "i",
        counts["i",],
        pytest.approx(100 * counts["i",] / counts.total(), abs=0.06),
    )


@register_check
def check_cadences(rows, query):
    assert rows[0][:3] == ("major", "V7", "I")
    assert ("minor", "V7", "I") in [row[:3] for row in rows]


@register_check
def check_parallel_fifths(rows, query):
    assert ("146.8", "10", 2.5, "Tenor and Soprano", "D3 D4 F#4 A4", "D3 C4 F#4 G4") in rows
    assert "269" not in [row[0] for row in rows]


@register_check
def check_picardy_thirds(rows, query):
    assert rows[0][0] == "I"
    assert 8 < sum(pieces for _, pieces in rows) < len(FILES) - 8


@register_check
def check_harmonizing_a_degree(rows, query):
    assert rows[0][0] == "V"
    assert "ii65" in dict(rows)


@register_check
def check_inversions(rows, query):
    percents = {quality: percent for quality, *percent in rows}
    assert percents["major"][0] > 60 < percents["diminished"][1]
    assert all(98 <= sum(percent) <= 102 for percent in percents.values())


@register_check
def check_deceptive_cadences(rows, query):
    assert ("310", "8", 3, "E minor", "B7", "C", "bwv310") in rows


@register_check
def check_outer_voices(rows, query):
    assert rows[0][0] == "contrary"
    assert [(sum(row[1] for row in rows),)] == query(
        f"SELECT count(*) {FROM_CHORALE_TRANSITIONS} AND from_chord <> to_chord"
    )


@register_check
def check_roughness_at_fermatas(rows, query):
    elsewhere, fermata = rows
    assert 0.2 < fermata[2] < 0.35
    assert fermata[3] < elsewhere[3] / 2


@register_check
def check_after_a_voicing(rows, query):
    assert "G3 B3 D4 G4" in [row[0] for row in rows]  # as BWV 269 opens
    ((outgoing_count,),) = query(
        "SELECT count(*) FROM transitions WHERE from_notes = 'G2 B3 D4 G4'"
    )
    assert rows[0][2] == pytest.approx(rows[0][1] / outgoing_count, abs=0.001)


@register_check
def check_one_chorale(rows, query):
    assert rows[0] == ("0", 3, "G2 B3 D4 G4", "G major", "G", "I")
    assert " ".join(row[5] for row in rows if row[1] % 1 == 0).startswith("I I IV6 V6 I V vi")


@register_check
def check_modulations(rows, query):
    keys = [key for (key,) in query("SELECT key FROM slices ORDER BY piece_id, position")]
    changes = Counter(pairwise(keys))
    assert all(a != b and 1 < count <= changes[a, b] for a, b, count in rows)


@register_check
def check_after_the_double_bar(rows, query):
    major = {key: (pieces, percent) for _, home, key, pieces, percent in rows if home == "major"}
    assert next(iter(major)) == "I"
    assert major["V"][0] > 2
    assert 95 <= sum(percent for _, percent in major.values()) <= 105


@register_check
def check_cadences_by_corpus(rows, query):
    counts = {(kind, corpus): count for kind, corpus, count, *_ in rows}
    assert counts == Counter(query("SELECT kind, corpus FROM cadences WHERE analyst IS NULL"))
    assert {corpus for _, corpus in counts} == {"chorales", "files"}


@register_check
def check_agreement(rows, query):
    ((corpus, analyst, keys, roots),) = rows
    assert (corpus, analyst, keys) == ("chorales", "Ann", round(100 * 4 / 7))
    assert 40 < roots < 100


@register_check
def check_ornamental_notes(rows, query):
    moves = {move: count for corpus, move, count in rows if corpus == "chorales"}
    assert min(moves["down a step"], moves["up a step"]) > 3 * moves["by leap"]


@register_check
def check_surprises(rows, query):
    ((mean,),) = query("SELECT avg(bits) FROM surprises")
    assert len(rows) == 10
    assert rows[0][-1] >= rows[-1][-1] > mean


@register_check
def check_ranges(rows, query):
    scores = [score for score in map(load_score, FILES) if len(score.parts) == 4]
    basses = [midi for score in scores for midi in score.notes.midi[score.notes.part == 3]]
    assert rows[3] == (
        4,
        min(basses),
        pytest.approx(sum(basses) / len(basses), abs=0.06),
        max(basses),
    )


@register_check
def check_bars_that_differ(rows, query):
    notes = "SELECT bar, onset, duration, midi FROM voice_notes WHERE params = '{}@2'"
    first, second = (set(query(notes.format(name))) for name in ("paper", "paper-intended"))
    bar_positions = {note[:2] for note in first ^ second}
    assert {bar: count for *_, bar, count in rows} == Counter(bar for bar, _ in bar_positions)


@register_check
def check_why_this_note(rows, query):
    latest = "voice_id = (SELECT max(id) FROM voices)"
    ((total,),) = query(f"SELECT sum(cost) FROM voice_notes WHERE {latest} AND position < 8")
    assert rows[0][3] == "G3"
    assert sum(row[-1] for row in rows) == pytest.approx(total, abs=0.03)


@register_check
def check_versions_by_measure(rows, query):
    percent = {(metric, params): value for _, metric, params, value in rows}
    assert percent["coverage", "paper@2"] == 100
    assert percent["doubling", "paper@2"] > percent["doubling", "paper-intended@2"]


@pytest.mark.parametrize("dialect", ["sqlite"], indirect=True)
def test_a_recipe_runs_on_a_corpus_of_solos(sql_shell, report, dialect):
    rows = sql_shell.read_rows("sql", "--recipe", "cadences", "--corpus", "files")
    assert {row["to_roman"] for row in rows} - {"V"} == {"I"}


def test_probabilities_sum_to_one_and_counts_to_the_transitions(query):
    totals = query(
        "SELECT sum(probability), sum(count) FROM transition_stats GROUP BY corpus, from_pitches"
    )
    assert [probability for probability, _ in totals] == pytest.approx([1] * len(totals))
    assert [(sum(count for _, count in totals),)] == query("SELECT count(*) FROM transitions")


def test_the_report_is_that_of_the_stored_surprises(query, report):
    ((count, bits, hits),) = query(
        "SELECT count(*), avg(bits), count(*) FILTER (WHERE hit) FROM surprises"
    )
    assert (
        [(count,)]
        == query(f"SELECT count(*) {FROM_CHORALE_TRANSITIONS}")
        == [(report["transitions"],)]
    )
    assert (bits, 100 * hits / count) == pytest.approx(
        (report["model_bits"], report["model_percent"])
    )
    assert [(hits,)] == query("SELECT count(*) FROM surprises WHERE expected = pitches")
    assert 0 < report["entropy_rate"] < 8


def test_the_settings_of_a_tune_share_a_fold(query):
    assert len(query("SELECT DISTINCT piece_id, fold FROM surprises")) == len(FILES)
    assert len(query("SELECT DISTINCT fold FROM surprises WHERE bwv IN ('244.15', '244.44')")) == 1


@pytest.mark.parametrize("dialect", ["sqlite"], indirect=True)
def test_a_corpus_of_solos_is_rejected(sql_shell, report, dialect):
    result = sql_shell.run("fit", "transitions", "--corpus", "files", "--name", "none", status=1)
    assert "no transitions" in result.stderr


@pytest.mark.parametrize("dialect", ["sqlite"], indirect=True)
def test_the_pandas_example(sql_shell, report, dialect):
    page = (REPOSITORY / "docs/how-to/cookbook.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    environment = sql_shell.environment | {"PATH": str(Path(PROGRAM).parent)}
    stdout = subprocess.check_output([sys.executable, "-c", example], env=environment, text=True)
    numeral, to_tonic, *_ = stdout.splitlines()[-1].split()
    assert numeral == "V7"
    assert float(to_tonic) > 0.7


@register_check
def check_most_polyphonic(rows, query):
    held, end = query("SELECT sum(held), max(onset + duration) FROM implied_voices")[0]
    assert [float(row[2]) for row in rows] == [pytest.approx(held / end, abs=0.006)]


@register_check
def check_own_bass(rows, query):
    bass = query("SELECT held FROM implied_voices WHERE line = 'bass'")
    assert [row[:2] for row in rows] == [("menuet", len(bass))]


@register_check
def check_leading_notes(rows, query):
    sevenths = query("SELECT position FROM implied_voices WHERE degree = 7 AND in_chord")
    assert 0 < sum(count for _, count in rows) <= len(sevenths)
