"""Contract tests for every engine in the registry."""

import numpy as np
import pytest

from analysis.errors import UserError
from analysis.generation.constraints import Edit
from analysis.generation.options import Options, Pin
from analysis.parameters.builtins import load_builtin, read_builtin_versions
from analysis.parameters.engines import VOICE_ENGINES, get_voice_engine
from analysis.parameters.settings import describe_settings
from analysis.score.note_comparison import has_matching_note
from analysis.score.table import QUARTER
from tests.support.engines import run_voice_engine
from tests.support.tunes import MENUET, build_tune

SOLO = build_tune(MENUET)
BAR = 3 * QUARTER


@pytest.fixture(scope="module", params=VOICE_ENGINES)
def parameters(request):
    return load_builtin(
        next(n for n, b in read_builtin_versions().items() if b.engine == request.param)
    )


def test_it_explains_its_costs_details_and_settings(parameters):
    engine, voice = get_voice_engine(parameters.engine), run_voice_engine(SOLO, parameters)
    assert set(voice.costs) <= set(engine.terms)
    assert set(engine.components) <= set(parameters.components)
    assert {len(column) for column in (*voice.costs.values(), *voice.details.values())} <= {
        len(voice.notes)
    }
    if engine.describe:
        assert engine.describe({name: values[0].item() for name, values in voice.details.items()})
    assert [n for n, s in describe_settings(parameters.engine).items() if not s.description] == []


@pytest.mark.parametrize("instrument", ["cello", "double-bass", "violin"])
def test_it_stays_in_the_instruments_range(parameters, instrument):
    notes = run_voice_engine(SOLO, parameters, instrument=instrument).notes
    assert np.isin(notes.midi, Options(instrument=instrument).playable).all()


def test_it_plays_pinned_notes_and_keeps_pinned_rests(parameters):
    pins = Pin(BAR, None, duration=2 * QUARTER), Pin(3 * BAR, 42, 6)
    notes = run_voice_engine(SOLO, parameters, pins=pins).notes
    assert not ((notes.onset < BAR + 2 * QUARTER) & (notes.end > BAR)).any()
    assert notes.midi[notes.onset == 3 * BAR].tolist() == [42]
    with pytest.raises(UserError, match="C8 is above the cello's range"):
        run_voice_engine(SOLO, parameters, pins=(Pin(0, 108, 0),))


def test_it_preserves_user_notes_outside_an_edit(parameters):
    parent = build_tune(
        "C6*1/3 D6*1/3 r*1/3 B1*2 | r*3 | G2*3 | D2*3 | r G#2*1/8 A2*15/8 | C3*3 | r*3 | B2*3"
    ).notes
    edit = Edit(parent, 2 * BAR, 4 * BAR)
    notes = run_voice_engine(SOLO, parameters, seed=1, edit=edit).notes
    assert has_matching_note(edit.kept_notes, notes).all()
    new = notes[~has_matching_note(notes, edit.kept_notes)]
    assert ((new.onset >= edit.start) & (new.end <= edit.end)).all()
