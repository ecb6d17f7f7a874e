from typing import get_args

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import UserError
from analysis.evaluation.voice_metrics import compute_voice_metrics
from analysis.generation.constraints import Edit
from analysis.generation.options import Pin
from analysis.io.bundled import list_demo_files
from analysis.io.load import load_score
from analysis.parameters.builtins import load_builtin
from analysis.parameters.engines import complete_settings
from analysis.score.instruments import INSTRUMENTS, InstrumentName
from analysis.score.table import QUARTER
from analysis.theory.pitch import get_pitch_class
from tests.support.engines import analyse_cached, run_voice_engine
from tests.support.tunes import MENUET, build_tune

PAPER, INTENDED = load_builtin("paper"), load_builtin("paper-intended")
SOLO = build_tune(MENUET)
SOLO_WITH_RESTS = build_tune("r G3 B3 | r*3 | D4*1/3 C4*1/3 B3*1/3 G2+D3+B3*2 | G3 r*2")


def run_engine(solo=SOLO, parameters=PAPER, *, seed=0, edit=None, **options):
    return run_voice_engine(solo, parameters, seed=seed, edit=edit, **options)


def list_note_rows(notes):
    return np.column_stack([notes.onset, notes.duration, notes.midi, notes.tpc]).tolist()


@pytest.fixture(scope="module")
def menuets():
    return load_score(list_demo_files()[-1])


def test_the_menuets_change_from_g_major_to_g_minor(menuets):
    result = run_engine(menuets, INTENDED)
    second = menuets.bars.find_rows(result.notes.onset) >= 24
    harmonies = analyse_cached(menuets).harmonies
    keys = [harmonies.get_key(row).name for row in harmonies.at(result.notes.onset)]
    assert keys[0] == keys[second.argmax() - 1] == "G major"
    assert keys[second.argmax()] == keys[-1] == "G minor"
    b_flat = result.notes.tpc == -2
    assert b_flat[second].mean() > 5 * b_flat[~second].mean()


def test_the_printed_gate_doubles_the_solo_and_the_intended_does_not(menuets):
    printed, intended = (
        compute_voice_metrics(menuets, run_engine(menuets, p).notes) for p in (PAPER, INTENDED)
    )
    assert printed["doubling"].hits > 0.6 * printed["doubling"].total
    assert intended["doubling"].hits < 0.2 * intended["doubling"].total
    assert intended["parallels"].hits == 0


def test_the_seed_fixes_the_notes():
    assert (
        list_note_rows(run_engine(seed=3).notes)
        == list_note_rows(run_engine(seed=3).notes)
        != list_note_rows(run_engine(seed=4).notes)
    )
    assert list_note_rows(run_engine(seed=None).notes) == list_note_rows(
        run_engine(seed=None).notes
    )


def test_the_voice_keeps_the_solos_rhythm_and_explains_each_note():
    result = run_engine(SOLO_WITH_RESTS)
    assert (result.notes.onset * 3 // QUARTER).tolist() == [3, 6, 18, 19, 20, 21, 27]
    assert (result.notes.duration * 3 // QUARTER).tolist() == [3, 3, 1, 1, 1, 6, 3]
    assert result.costs["motion"][1:] == pytest.approx(0.0225 * abs(np.diff(result.notes.midi)))
    by_state = np.array(PAPER.components["phrases"].report["temperatures"])
    assert len(by_state) == 8
    assert result.details["temperature"] == pytest.approx(by_state[result.details["phrase_state"]])


def test_a_single_note():
    assert len(run_engine(build_tune("G3*3")).notes) == 1


@pytest.mark.parametrize("instrument", get_args(InstrumentName))
def test_range_and_spelling(instrument):
    notes, spec = (
        run_engine(parameters=INTENDED, instrument=instrument).notes,
        INSTRUMENTS[instrument],
    )
    lowest, highest = (45, 71) if instrument == "cello" else (spec.lowest, spec.highest)
    assert lowest <= notes.midi.min() <= notes.midi.max() <= highest
    assert (get_pitch_class(notes.tpc) == notes.midi % 12).all()


@pytest.mark.parametrize("options", [{"style": "duet"}, {"difficulty": "easy"}])
def test_unsupported_options_are_rejected(options):
    with pytest.raises(UserError, match="paper's engine has no"):
        run_engine(**options)


@pytest.mark.parametrize(
    "settings", [{"lowest": 80}, {"tau_min": 0.7}, {"tau_min": 0}, {"gate": 1}]
)
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(UserError):
        complete_settings("paper", settings)


def test_extreme_weights_do_not_overflow():
    settings = PAPER.settings | {
        "lambda1": 1000,
        "tau_min": 0.001,
        "tau_max": 0.001,
        "gate": "intended",
    }
    notes = run_engine(parameters=msgspec.structs.replace(PAPER, settings=settings)).notes
    assert abs(np.diff(notes.midi)).max() <= 2


def test_a_pin_with_a_length_covers_the_solos_onsets():
    notes = run_engine(pins=(Pin(QUARTER // 2, 42, 6, 5 * QUARTER // 2),)).notes
    assert list_note_rows(notes)[1] == [QUARTER // 2, 5 * QUARTER // 2, 42, 6]
    assert notes.end[0] == QUARTER // 2
    assert notes.onset[2] == 3 * QUARTER


EIGHTH_TIMES = st.integers(0, 23).map(lambda count: count * QUARTER // 2)
PINS = st.dictionaries(EIGHTH_TIMES, st.sampled_from([None, QUARTER // 2]), max_size=4).map(
    lambda lengths: tuple(Pin(onset, 43, 1, length) for onset, length in sorted(lengths.items()))
)


@given(PINS, st.sets(EIGHTH_TIMES, min_size=2, max_size=2))
def test_pins_are_struck_and_an_edit_changes_nothing_outside(pins, span):
    start, end = sorted(span)
    parent = run_engine(SOLO_WITH_RESTS, pins=pins).notes
    child = run_engine(SOLO_WITH_RESTS, seed=1, pins=pins, edit=Edit(parent, start, end)).notes
    for notes in (parent, child):
        assert {(pin.onset, 43) for pin in pins} <= set(zip(notes.onset, notes.midi, strict=True))
        assert (notes.duration > 0).all()
        assert (notes.end <= np.append(notes.onset[1:], SOLO_WITH_RESTS.length)).all()
    before, after = (list_note_rows(n[(n.onset < start) | (n.end > end)]) for n in (parent, child))
    assert before == after
