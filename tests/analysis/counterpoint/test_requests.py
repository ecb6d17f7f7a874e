"""Options, pins and edits, on typical solos and edge cases."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import UserError
from analysis.generation.constraints import Edit
from analysis.generation.counterpoint.rules.catalogue import RULES
from analysis.generation.engine import EngineInput
from analysis.generation.options import Pin
from analysis.parameters.builtins import load_default_predictor
from analysis.score.instruments import INSTRUMENTS
from analysis.score.slices import find_top_pitches
from analysis.score.table import QUARTER
from analysis.theory.pitch import format_note_name, get_pitch_class, spell_pitch_near
from tests.analysis.counterpoint.support import list_note_rows
from tests.support.engines import analyse_cached
from tests.support.tunes import MENUET, build_tune

BAR = 3 * QUARTER


def assert_well_formed(solo, voice, instrument="cello"):
    notes, limits = voice.notes, INSTRUMENTS[instrument]
    assert len(notes)
    assert (notes.duration > 0).all()
    assert (notes.end[:-1] <= notes.onset[1:]).all()
    assert 0 <= notes.onset[0] < notes.end[-1] <= solo.length
    assert limits.lowest <= notes.midi.min() <= notes.midi.max() <= limits.highest
    assert (get_pitch_class(notes.tpc) == notes.midi % 12).all()
    for column in (voice.details["temperature"], *voice.costs.values()):
        assert column.shape == (len(notes),)
        assert np.isfinite(column).all()


@st.composite
def generate_solos(draw):
    """Any metre, with upbeats, tuplets, chords, rests, repeat signs and changes of metre."""
    low = draw(st.sampled_from([36, 48, 60, 72]))
    name = st.integers(low, low + 24).map(
        lambda midi: format_note_name(midi, spell_pitch_near(midi, 2))
    )
    event = st.one_of(
        name, name, st.just("r"), st.lists(name, min_size=2, max_size=4).map("+".join)
    )
    length = st.sampled_from(["1/8", "1/4", "1/3", "1/2", "3/4", "1", "3/2", "4", "9"])
    bar = st.lists(st.tuples(event, length).map("*".join), min_size=1, max_size=6).map(" ".join)
    bars = draw(st.lists(bar, max_size=5))
    bars.insert(draw(st.integers(0, len(bars))), f"{draw(name)}*{draw(length)}")
    time = draw(st.sampled_from(["4/4", "3/8", "5/8", "7/4", "9/16", "12/8", "1/4", "3/2", "2/16"]))
    solo = build_tune("|".join(bars), time=time, fifths=draw(st.integers(-7, 7)))
    repeats = draw(st.lists(st.sampled_from([0, 0, 2]), min_size=len(bars), max_size=len(bars)))
    return replace(solo, bars=replace(solo.bars, repeat_times=np.array(repeats)))


@settings(max_examples=100)
@given(
    solo=generate_solos(),
    instrument=st.sampled_from(list(INSTRUMENTS)),
    style=st.sampled_from(["bass", "duet"]),
    difficulty=st.sampled_from(["beginner", "easy", "normal"]),
    seed=st.none() | st.integers(0, 2**63 - 1),
)
def test_any_solo_gets_a_playable_voice(voice_writer, solo, instrument, style, difficulty, seed):
    voice = voice_writer(solo, instrument=instrument, style=style, difficulty=difficulty, seed=seed)
    assert_well_formed(solo, voice, instrument)


@settings(max_examples=40)
@given(solo=generate_solos(), data=st.data())
def test_any_edit_preserves_notes_outside_its_range_and_plays_its_pin(voice_writer, solo, data):
    parent = voice_writer(solo).notes
    bar = data.draw(st.integers(0, len(solo.bars) - 1))
    start, end = int(solo.bars.onset[bar]), int(solo.bars.end[bar])
    outside = (parent.onset < start) | (parent.end > end)
    onset = start + (end - start) * data.draw(st.integers(0, 5)) // 6
    free = find_top_pitches(parent[outside], np.array([onset]))[0] < 0
    pins = (Pin(onset, 49, -5),) if free else ()
    edited = voice_writer(solo, seed=1, pins=pins, edit=Edit(parent, start, end)).notes
    assert list_note_rows(edited[(edited.onset < start) | (edited.end > end)]) == list_note_rows(
        parent[outside]
    )
    assert not free or list_note_rows(edited[edited.onset == onset])[0][2:] == [49, -5]


@pytest.mark.parametrize("weight", [0, 100, -100])
def test_any_weights_give_a_voice(voice_writer, parameters, weight):
    settings = parameters.settings | {rule.name: weight for rule in RULES}
    solo = build_tune(MENUET)
    notes = voice_writer(
        solo, using=msgspec.structs.replace(parameters, settings=settings), style="duet"
    ).notes
    assert (notes.end[:-1] <= notes.onset[1:]).all()
    assert ((notes.midi >= 36) & (notes.end <= solo.length)).all()


def test_one_note_is_given_its_own_root(voice_writer):
    assert voice_writer(build_tune("D4*3")).notes.tpc.tolist() == [2]


def test_the_voice_keeps_a_long_silence_with_the_solo(voice_writer):
    solo = build_tune("G3 B3 D4 | G3*3 | r*3 | r*3 | r*3 | r*3 | B3 A3 F#3 | G3 r*2")
    notes = voice_writer(solo).notes
    assert (find_top_pitches(notes, np.arange(9, 16) * QUARTER) < 0).all()
    assert notes.end[-1] == 22 * QUARTER


def test_a_solo_of_grace_notes_is_rejected(parameters):
    solo = build_tune(MENUET)
    graces = replace(solo, notes=replace(solo.notes, duration=0 * solo.notes.duration))
    with pytest.raises(UserError, match="only grace notes"):
        EngineInput(graces, analyse_cached(solo), parameters, load_default_predictor())


def test_a_movement_over_the_beat_limit_is_rejected(voice_writer):
    with pytest.raises(UserError, match="25,000 beats"):
        voice_writer(build_tune("|".join(["G3*100"] * 251), time="100/4"))


def test_a_transposed_solo_gets_the_transposed_key(voice_writer):
    solo = build_tune(MENUET)
    notes = replace(solo.notes, midi=solo.notes.midi + 3, tpc=solo.notes.tpc - 3)
    higher = replace(solo, notes=notes, bars=replace(solo.bars, fifths=solo.bars.fifths - 3))
    assert voice_writer(solo).notes.tpc[-1] == 1
    assert voice_writer(higher).notes.tpc[-1] == -2


def test_pins_are_played_as_written_even_off_the_beat_or_at_the_cadence(voice_writer):
    pins = (
        Pin(BAR + QUARTER // 3, 46, 10, QUARTER // 3),
        Pin(2 * BAR, 50, 2, 2 * BAR),
        Pin(7 * BAR, 40, 4),
    )
    notes = voice_writer(build_tune(MENUET), pins=pins).notes
    for pin in pins:
        ((_, duration, midi, tpc),) = list_note_rows(notes[notes.onset == pin.onset])
        assert (duration, midi, tpc) == (pin.duration or duration, pin.midi, pin.tpc)


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ([Pin(BAR, 35, 5)], "bar 2: the pinned B1 is below the cello's range"),
        ([Pin(BAR, 84, 0)], "bar 2: the pinned C6 is above the cello's range"),
        ([Pin(0, 43, 1, 2 * BAR), Pin(BAR, 48, 0)], "bar 2: the pinned C3 overlaps the pinned G2"),
        ([Pin(8 * BAR, 43, 1)], "bar 8: the pinned G2 lies outside the piece"),
        ([Pin(7 * BAR, 43, 1, 2 * BAR)], "bar 8: the pinned G2 lasts beyond the end"),
        ([Pin(0, 43, 1, 0)], "bar 1: the pinned G2 has no length"),
        ([Pin(0, 43, 2)], "bar 1: .* is not a spelling of MIDI note 43"),
    ],
)
def test_an_impossible_pin_names_the_bar_and_the_reason(voice_writer, pins, message):
    with pytest.raises(UserError, match=message):
        voice_writer(build_tune(MENUET), pins=tuple(pins))


def test_an_edit_rewrites_its_bars_and_rejects_a_new_pin_elsewhere(voice_writer):
    solo = build_tune(MENUET)
    parent = voice_writer(solo).notes
    edit = Edit(parent, 2 * BAR, 6 * BAR, must_differ=True)
    assert list_note_rows(voice_writer(solo, seed=5, edit=edit).notes) != list_note_rows(parent)
    with pytest.raises(UserError, match=r"bar 1: .* outside the bars to rewrite"):
        voice_writer(solo, edit=edit, pins=(Pin(0, 49, 7),))
