"""Practice tracks: chosen bars, count-in, loop, click and pitch."""

import numpy as np
import pytest

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.rendering.audio.synthesis import SAMPLE_RATE
from analysis.rendering.formats import compute_timemap, render_document
from analysis.rendering.options import Playback
from analysis.rendering.roles import mark_solo_part
from tests.analysis.rendering.scores import (
    REPEAT,
    append_xml,
    insert_xml_before,
    make_duet,
    parse_midi_notes,
    read_midi,
    render_samples,
)
from tests.analysis.rendering.test_audio import estimate_cents_error, slice_seconds
from tests.support.tunes import build_tune_xml

SCALE = "C3*3 | D3*3 | E3*3 | F3*3 | G3*3 | A3*3"
STRONG, WEAK = 76, 77


def render_tracks(document, **options):
    """Return the (onset, pitch) of each track's notes."""
    content = render_document(document, ["midi"], Playback(tempo=60, **options))[".mid"]
    return [[note[:2] for note in notes] for notes in parse_midi_notes(content)]


def make_dance():
    """Return two strains of two bars, each with an upbeat. The repeat sign splits bar 2."""
    document = make_duet("G3 | C3*3 | D3*2 | A3 | E3*3 | F3*2", None)
    for measure, number in zip(document.iterfind("part/measure"), "012234", strict=True):
        measure.set("number", number)
    append_xml(document, "part/measure[3]", REPEAT)
    return document


def test_chosen_bars_loop_without_their_repeat():
    document = make_duet(SCALE, None)
    append_xml(document, "part/measure[3]", REPEAT)
    assert render_tracks(document, bars="2-4", loop=2) == [
        [(0, 50), (3, 52), (6, 53), (9, 50), (12, 52), (15, 53)]
    ]
    times = compute_timemap(document, Playback(tempo=60, bars="2", loop=3, count_in=True))
    assert times == {"n0-1": [(3, 6), (6, 9), (9, 12)]}


@pytest.mark.parametrize(
    ("bars", "expected"),
    [
        ("1-2", [(0, 55), (1, 48), (4, 50), (6, 55), (7, 48), (10, 50)]),
        ("3-4", [(0, 57), (1, 52), (4, 53), (6, 57), (7, 52), (10, 53)]),
        ("3", [(0, 57), (1, 52), (4, 52)]),
        ("4", [(0, 53), (3, 53)]),
    ],
)
def test_bars_take_their_upbeat_and_a_loop_keeps_the_metre(bars, expected):
    assert render_tracks(make_dance(), bars=bars, loop=2) == [expected]


def test_a_note_tied_into_the_chosen_bars_is_played():
    document = make_duet("G3*3 | G3 A3*2", None)
    append_xml(document, "part/measure[1]/note", '<tie type="start"/>')
    append_xml(document, "part/measure[2]/note[1]", '<tie type="stop"/>')
    assert render_tracks(document, bars="2", loop=2) == [[(0, 55), (1, 57), (3, 55), (4, 57)]]


def test_chosen_bars_take_their_last_ending():
    document = make_duet("G3*3 | A3*3 | B3*3", None)
    for bar, number in ((2, 1), (3, 2)):
        path, ending = f"part/measure[{bar}]", f'<ending number="{number}" type="{{}}"/></barline>'
        insert_xml_before(
            document, f"{path}/note", '<barline location="left">' + ending.format("start")
        )
        append_xml(document, path, "<barline>" + ending.format("stop"))
    append_xml(document, "part/measure[2]", REPEAT)
    assert render_tracks(document, bars="1-3") == [[(0, 55), (3, 59)]]
    assert render_tracks(document, bars="1-2") == [[(0, 55), (3, 57)]]


def test_the_count_in_leads_into_an_upbeat():
    notes, clicks = render_tracks(make_dance(), count_in=True)
    assert clicks == [(0, STRONG), (1, WEAK), (2, WEAK), (3, STRONG), (4, WEAK)]
    assert notes[:2] == [(5, 55), (6, 48)]
    notes, clicks = render_tracks(make_duet("D3*1/2 | G3*3", None), count_in=True)
    assert (len(clicks), notes[0]) == (3, (2.5, 50))
    conductor = read_midi(
        render_document(make_dance(), ["midi"], Playback(count_in=True))[".mid"]
    ).tracks[0]
    assert [m.numerator for m in conductor if m.type == "time_signature"] == [3]


def test_the_click_keeps_time_to_the_end_and_through_a_loop_s_rest():
    *_, clicks = render_tracks(make_dance(), bars="4", loop=2, click=True)
    assert clicks == [(0, STRONG), (1, WEAK), (2, WEAK), (3, STRONG), (4, WEAK)]
    samples, _ = render_samples(
        make_duet(SCALE, SCALE), Playback(120, ("solo", "second"), click=True)
    )
    loud = np.flatnonzero(np.abs(samples[:, 0]) > 0.1)
    onsets = loud[np.diff(loud, prepend=-SAMPLE_RATE) > SAMPLE_RATE / 10] / SAMPLE_RATE
    assert onsets == pytest.approx(np.arange(18) / 2, abs=1e-3)


@pytest.mark.parametrize("pitch", [392, 415, 466])
def test_the_reference_pitch_retunes_audio_and_sets_midi_pitch_bend(pitch):
    document, playback = make_duet("A3*3", None), Playback(tempo=60, pitch=pitch)
    cents = 1200 * np.log2(pitch / 440)
    samples = render_samples(document, playback, "mp3")[0][:, 0]
    assert estimate_cents_error(slice_seconds(samples, 0.2, 2.8), 57) == pytest.approx(cents, abs=4)
    messages = read_midi(render_document(document, ["midi"], playback)[".mid"])
    (bend,) = (message.pitch for message in messages if message.type == "pitchwheel")
    assert 200 * bend / 8192 == pytest.approx(cents, abs=0.1)


@pytest.mark.parametrize(
    ("mute", "expected"),
    [
        (("solo",), [72, 48, 43]),
        (("second",), [72, 67, 48]),
        (("1", "3", "second"), [67]),
        (("oboe",), [67, 48, 43]),
    ],
)
def test_each_of_several_parts_can_be_muted(mute, expected):
    document = parse_document(build_tune_xml("C5*3", "G4*3", "C3*3", "G2*3"))
    document.find("part-list/score-part/part-name").text = "Oboe"
    mark_solo_part(document, 1)
    assert [notes[0][1] for notes in render_tracks(document, mute=mute)] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bars": "5-9"}, "no bar 9"),
        ({"bars": "4-2"}, "backwards"),
        ({"loop": 0}, "1 to 100 times, not 0"),
        ({"pitch": 41.5}, "350 to 500 hertz, not 41.5"),
    ],
)
def test_invalid_track_options_are_rejected(options, message):
    with pytest.raises(UserError, match=message):
        render_tracks(make_duet(SCALE, None), **options)
