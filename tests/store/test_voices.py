"""Pieces and voices, stored through real jobs on both databases."""

import pytest
from sqlalchemy import text

from analysis.generation.options import Options, VoiceSpec
from analysis.parameters.builtins import load_builtin
from app.services import parameters, runs, voices
from app.services.corpus import ImportBatch, ScoreFile
from store.queries.voices import get_voice, load_voice_harmonies, load_voice_notes
from tests.support.engines import analyse_cached, run_voice_engine
from tests.support.tunes import MENUET, build_tune, build_tune_xml

TRIPLETS = "G3*1/3 A3*1/3 B3*1/3 C4 D4 | " + MENUET


def run_jobs(database, jobs):
    outcomes = runs.wait_for_outcomes(database, runs.submit_run(database, "test", jobs))
    assert runs.collect_problems(outcomes) == []
    return outcomes


def store_piece(database, corpus="tunes", name="BWV1_02_Menuet.musicxml", notes=TRIPLETS):
    batch = ImportBatch(database, corpus)
    batch.add_contents([ScoreFile(name, build_tune_xml(notes, title="Suite, BWV 1: Menuet"))])
    run_jobs(database, batch.jobs)


def generate_stored_voice(database, params="paper", seed=None, corpus="tunes", pins=(), **choices):
    request = voices.VoiceRequest(
        corpus=corpus,
        params=[params],
        seeds=[str(seed).lower()],
        voice=VoiceSpec(options=Options(**choices), pins=tuple(pins)),
    )
    return voices.collect_voice_ids(run_jobs(database, voices.plan_voices(database, request).jobs))[
        0
    ]


def run_query(database, query):
    with database.read() as connection:
        return [tuple(row) for row in connection.execute(text(query))]


def load_stored_notes(database, voice_id):
    with database.read() as connection:
        return load_voice_notes(connection, get_voice(connection, voice_id))


def test_a_piece_is_stored_once_with_its_work_and_movement(database):
    store_piece(database)
    store_piece(database)
    assert run_query(database, "SELECT name, work, movement, bwv, bars FROM pieces") == [
        ("BWV1_02_Menuet", "Suite, BWV 1", 2, "1", 9)
    ]
    second_bar = run_query(
        database, "SELECT beat, name FROM notes WHERE bar = '2' ORDER BY position"
    )
    assert second_bar == [(1, "G3"), (2, "B3"), (3, "D4")]


@pytest.mark.parametrize("params", ["paper", "counterpoint"])
def test_a_voice_loads_exactly_as_its_engine_wrote_it(database, params):
    store_piece(database)
    generated = run_voice_engine(build_tune(TRIPLETS), load_builtin(params), seed=3)
    voice_id = generate_stored_voice(database, params, seed=3)
    loaded = load_stored_notes(database, voice_id)
    for column in ("onset", "duration", "midi", "tpc"):
        assert getattr(loaded, column).tolist() == getattr(generated.notes, column).tolist()
    with database.read() as connection:
        harmony = load_voice_harmonies(connection, get_voice(connection, voice_id))
    assert harmony.tones.tolist() == analyse_cached(build_tune(TRIPLETS)).harmonies.tones.tolist()


def test_sql_can_say_why_each_note_was_chosen(database):
    store_piece(database)
    generate_stored_voice(database)
    notes = run_query(database, "SELECT key, temperature, cost FROM voice_notes ORDER BY position")
    terms = run_query(
        database, "SELECT sum(cost) FROM voice_note_costs GROUP BY position ORDER BY position"
    )
    assert len(notes) == len(build_tune(TRIPLETS).notes)
    assert [cost for *_, cost in notes if cost] == pytest.approx([total for (total,) in terms])
    assert {key for key, *_ in notes} == {"G major"}
    assert all(0.15 <= temperature <= 0.65 for _, temperature, _ in notes)
    assert run_query(database, "SELECT percent FROM voice_metrics WHERE measure = 'coverage'") == [
        (100,)
    ]


def test_only_equal_requests_share_voice_content(database):
    store_piece(database)
    store_piece(database, corpus="again")
    parameters.import_version(database, parameters.export_version(database, "paper"), name="same")
    first = generate_stored_voice(database, seed=1)
    assert generate_stored_voice(database, seed=1) == first
    assert generate_stored_voice(database, "same", seed=1) != first
    assert generate_stored_voice(database, seed=1, corpus="again") != first
    assert run_query(database, "SELECT count(DISTINCT line_id), count(*) FROM voices") == [(1, 3)]
    generate_stored_voice(database, seed=2)
    generate_stored_voice(database, seed=1, instrument="bassoon")
    generate_stored_voice(database, seed=1, pins=("2:1=B2",))
    assert run_query(database, "SELECT count(DISTINCT line_id) FROM voices") == [(4,)]


@pytest.mark.parametrize("params", ["paper", "counterpoint"])
def test_an_edit_records_its_parent_and_keeps_the_other_bars(database, params):
    store_piece(database)
    parent = generate_stored_voice(database, params)
    plan = voices.plan_rewrite(database, parent, bars="4-5", pins=["4:1=E3"])
    (edited,) = voices.collect_voice_ids(run_jobs(database, plan.jobs))
    assert run_query(
        database, f"SELECT parent_id, edited_bars FROM voices WHERE id = {edited}"
    ) == [(parent, "4-5")]
    query = "SELECT bar, beat, name FROM voice_notes WHERE voice_id = {} ORDER BY position"
    before, after = (
        run_query(database, query.format(parent)),
        run_query(database, query.format(edited)),
    )
    assert ("4", 1, "E3") in after
    assert [n for n in after if n[0] not in "45"] == [n for n in before if n[0] not in "45"]
