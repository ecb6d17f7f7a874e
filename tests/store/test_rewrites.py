"""Rewriting bars of a stored voice, and its pins."""

from dataclasses import replace

import pytest

from analysis import algorithm_versions
from analysis.errors import UserError
from analysis.generation.paper import engine as paper
from analysis.io.musicxml.marks import Mark
from analysis.ml.ratios import Ratio
from analysis.score.note_comparison import has_same_notes
from analysis.score.table import QUARTER
from app.services import runs, voices
from app.services.connection import connect_database
from app.services.upgrade import recompute_stale_results
from store.queries.voices import get_voice
from tests.store.test_voices import generate_stored_voice, load_stored_notes, run_query, store_piece
from worker.tasks import metrics as metric_tasks


@pytest.fixture
def sqlite_database(tmp_path):
    database = connect_database(f"sqlite:///{tmp_path}/store.db")
    store_piece(database)
    return database


def rewrite_voice(database, parent, **options):
    plan = voices.plan_rewrite(database, parent, **{"bars": None} | options)
    outcomes = runs.wait_for_outcomes(
        database, runs.submit_run(database, plan.description, plan.jobs)
    )
    if problems := runs.collect_problems(outcomes):
        raise UserError(problems[0])
    return voices.collect_voice_ids(outcomes)[0]


def load_pin_pitches(database, voice_id):
    with database.read() as connection:
        return [pin.midi for pin in get_voice(connection, voice_id).options.pins]


def test_each_rewrite_produces_different_notes(sqlite_database):
    parent = generate_stored_voice(sqlite_database, "counterpoint")
    versions = [
        load_stored_notes(sqlite_database, v)
        for v in (parent, *(rewrite_voice(sqlite_database, parent, bars="3-4") for _ in "ab"))
    ]
    assert not any(has_same_notes(versions[a], versions[b]) for a, b in ((0, 1), (0, 2), (1, 2)))


def test_a_rewrite_with_no_alternative_stores_nothing(sqlite_database):
    parent = generate_stored_voice(sqlite_database, pins=["4:1=G2*3"])
    with pytest.raises(UserError, match="there is no other line for bar 4 of voice 1"):
        rewrite_voice(sqlite_database, parent, bars="4")
    with pytest.raises(UserError, match="seed 3 changes nothing"):
        rewrite_voice(sqlite_database, parent, bars="4", seed=3)
    assert run_query(sqlite_database, "SELECT count(*) FROM lines") == [(1,)]


def test_a_stored_pin_can_be_removed_or_replaced(sqlite_database):
    parent = generate_stored_voice(sqlite_database, pins=["2:1=C2", "4:1=G2*3"])
    unpinned = rewrite_voice(sqlite_database, parent, unpins=["2:1"])
    assert has_same_notes(
        load_stored_notes(sqlite_database, unpinned), load_stored_notes(sqlite_database, parent)
    )
    assert load_pin_pitches(sqlite_database, unpinned) == [43]
    assert (
        36
        not in load_stored_notes(
            sqlite_database, rewrite_voice(sqlite_database, parent, bars="2", unpins=["2:1"])
        ).midi
    )
    with_rest = rewrite_voice(sqlite_database, parent, bars="4", pins=["4:2=rest"])
    assert load_pin_pitches(sqlite_database, with_rest) == [36, None]
    assert run_query(
        sqlite_database,
        f"SELECT change FROM voices WHERE id IN ({unpinned}, {with_rest}) ORDER BY id",
    ) == [
        ("unpinned 2:1",),
        ("rewrote bar 4, pinned 4:2=rest",),
    ]
    with pytest.raises(UserError, match="has no pin at 3:1"):
        rewrite_voice(sqlite_database, parent, unpins=["3:1"])


def test_an_engines_marks_are_stored_and_need_no_costs(database, monkeypatch):
    slur, real_generate = Mark("slur", 3 * QUARTER, 4 * QUARTER), paper.generate_paper_voice
    stub_engine = replace(
        paper.ENGINE,
        generate=lambda request: replace(
            real_generate(request), costs={}, details={}, marks=(slur,)
        ),
    )
    monkeypatch.setattr(paper, "ENGINE", stub_engine)
    store_piece(database)
    voice_id = generate_stored_voice(database)
    with database.read() as connection:
        assert get_voice(connection, voice_id).marks == (slur,)
    query = "SELECT DISTINCT cost, phrase_state, temperature FROM voice_notes"
    assert run_query(database, query) == [(None, None, None)]


def test_stale_metrics_are_recomputed_and_the_notes_are_unchanged(database, monkeypatch):
    store_piece(database)
    voice_id = generate_stored_voice(database)
    before = load_stored_notes(database, voice_id)
    monkeypatch.setattr(
        algorithm_versions, "COMBINED_METRICS", algorithm_versions.COMBINED_METRICS + 1
    )
    monkeypatch.setattr(
        metric_tasks.voice_metrics, "compute_voice_metrics", lambda *_: {"new": Ratio(1, 4)}
    )
    recompute_stale_results(database)
    assert run_query(database, "SELECT measure, percent FROM voice_metrics") == [("new", 25)]
    assert has_same_notes(load_stored_notes(database, voice_id), before)
