import numpy as np
import pytest

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.rendering.audio.performance import build_performance
from analysis.rendering.audio.tempo_map import FERMATA_STRETCH
from analysis.rendering.formats import compute_timemap, render_document, render_suite
from analysis.rendering.options import Playback
from analysis.rendering.titles import find_da_capo_movements
from tests.analysis.rendering.scores import (
    REPEAT,
    append_xml,
    insert_xml_before,
    make_duet,
    parse_midi_notes,
    read_midi,
)
from tests.support.data import require_test_data

TEMPO_60 = Playback(tempo=60)
GRACE = "<note><grace/><pitch><step>{}</step><octave>4</octave></pitch><type>16th</type></note>"
TEMPO = (
    '<direction><direction-type><words>{}</words></direction-type><sound tempo="{}"/></direction>'
)


def to_midi(document, playback=TEMPO_60):
    return render_document(document, ["midi"], playback)[".mid"]


def test_midi_holds_each_part_with_its_repeat():
    solo, bass = parse_midi_notes(to_midi(make_duet(repeated=True)))
    once = [(0, 55, 1), (1, 59, 1), (2, 62, 1), (3, 60, 3)]
    assert solo == once + [(onset + 6, pitch, length) for onset, pitch, length in once]
    assert [pitch for _, pitch, _ in bass] == [43, 40, 45, 48] * 2


def test_a_tie_into_the_first_ending_is_cut_on_the_way_to_the_second():
    document = make_duet("G3*3 | G3*3 | A3*3", None)
    append_xml(document, "part/measure[1]/note", '<tie type="start"/>')
    append_xml(document, "part/measure[2]/note", '<tie type="stop"/>')
    for bar, number in ((2, 1), (3, 2)):
        path, ending = f"part/measure[{bar}]", f'<ending number="{number}" type="{{}}"/></barline>'
        insert_xml_before(
            document, f"{path}/note", '<barline location="left">' + ending.format("start")
        )
        append_xml(document, path, "<barline>" + ending.format("stop"))
    append_xml(document, "part/measure[2]", REPEAT)
    assert parse_midi_notes(to_midi(document)) == [[(0, 55, 6), (6, 55, 3), (9, 57, 3)]]
    assert compute_timemap(document, TEMPO_60) == {
        "n0-0": [(0, 3), (6, 9)],
        "n0-1": [(3, 6)],
        "n0-2": [(9, 12)],
    }


@pytest.mark.parametrize("bar", [1, 2])
def test_grace_notes_come_in_their_order_just_before_the_beat(bar):
    document = make_duet()
    for step in "FDE":
        insert_xml_before(
            document, f"part[1]/measure[{bar}]/note[not(grace)][1]", GRACE.format(step)
        )
    solo, bass = parse_midi_notes(to_midi(document))
    graces = [note for note in solo if note[2] < 0.2]
    assert [pitch for _, pitch, _ in graces] == [65, 62, 64]
    assert graces[0][0] >= 0
    assert graces[2][0] + graces[2][2] == pytest.approx(bass[bar - 1][0])
    starts = sorted(
        s for name, t in compute_timemap(document, TEMPO_60).items() for s, _ in t if "n0" in name
    )
    assert starts == pytest.approx([onset for onset, _, _ in solo])


def test_a_fermata_holds_the_last_note_under_it_and_keeps_written_lengths():
    document = make_duet()
    plain = parse_midi_notes(to_midi(document))
    append_xml(document, "part[1]/measure[2]/note", "<notations><fermata/></notations>")
    assert parse_midi_notes(to_midi(document)) == plain
    assert read_midi(to_midi(document)).length == pytest.approx(5 + FERMATA_STRETCH)
    assert compute_timemap(document, TEMPO_60)["n1-2"] == [(4, 5)]


def test_tempo_marks_are_followed_and_an_override_keeps_their_proportion():
    document = make_duet()
    insert_xml_before(document, "part[1]/measure[1]/note[1]", TEMPO.format("Slow", 90))
    insert_xml_before(document, "part[1]/measure[2]/note[1]", TEMPO.format("Quick", 180))
    assert read_midi(to_midi(document, Playback())).length == pytest.approx(3, abs=1e-4)
    assert read_midi(to_midi(document)).length == pytest.approx(4.5)


@pytest.mark.parametrize(
    ("name", "slowest", "fastest"),
    [
        ("BWV1007_01_Prelude", 60, 80),
        ("BWV1007_04_Sarabande", 40, 54),
        ("BWV1007_06_MenuetII", 108, 132),
        ("BWV1009_03_Courante", 140, 180),
        ("BWV1011_01_Prelude", 40, 60),
        ("BWV1011_03_Courante", 120, 160),
        ("BWV1012_02_Allemande", 24, 44),
    ],
)
def test_an_unmarked_dance_takes_a_tempo_that_suits_it(name, slowest, fastest):
    document = parse_document(require_test_data(f"cello-suites/{name}.musicxml").read_bytes())
    assert slowest <= build_performance(document).tempo_map.tempos[0] <= fastest


def test_an_untitled_piece_is_slower_the_denser_it_is_whatever_its_second_voice():
    def get_tempo(length, count, bass="G2*3"):
        return build_performance(
            make_duet(f"G3*{length} " * count, bass, title="")
        ).tempo_map.tempos[0]

    assert get_tempo("1/8", 24) < get_tempo("1/4", 12) < get_tempo("1/2", 6)
    assert get_tempo("1/2", 6) == get_tempo("1/2", 6, bass="G2*1/4 " * 12)


@pytest.mark.parametrize(
    ("first", "second", "paired"),
    [
        ("Menuet I", "Menuet II", True),
        ("BourreeI", "BourreeII", True),
        ("Bourrée 1", "Bourrée 2", True),
        ("Menuet", "Trio", True),
        ("Menuet II", "Menuet III", False),
        ("Gavotte I", "Menuet II", False),
        ("Courante I", "Courante II", False),
        ("Invention 1", "Invention 2", False),
    ],
)
def test_which_movements_are_pairs(first, second, paired):
    assert find_da_capo_movements([first, second]) == [False, paired]


def test_a_suite_plays_its_pair_first_second_first_without_repeats_on_the_return():
    movements = {"Prelude": "C3", "MenuetI": "D3", "MenuetII": "E3", "Gigue": "F3"}
    documents = [
        make_duet(f"{note}*3", "C2*3", title=f"Suite: {name}", repeated=True)
        for name, note in movements.items()
    ]
    content = render_suite("Сюита", documents, ["midi"])[".mid"]
    solo, _ = parse_midi_notes(content)
    assert [pitch for _, pitch, _ in solo] == [48, 48, 50, 50, 52, 52, 50, 53, 53]
    conductor = read_midi(content).tracks[0]
    assert conductor.name == "Сюита"
    markers = [message.text for message in conductor if message.type == "marker"]
    assert markers == ["Prelude", "Menuet I", "Menuet II", "Menuet I da capo", "Gigue"]


def test_an_upbeat_is_a_short_bar_in_midi():
    conductor = read_midi(to_midi(make_duet("D3*1/2 | G3*3", None))).tracks[0]
    metres = [(m.numerator, m.denominator) for m in conductor if m.type == "time_signature"]
    assert metres == [(1, 8), (3, 4)]


@pytest.mark.parametrize(("mute", "first_pitch"), [("solo", 43), ("second", 55)])
def test_midi_leaves_out_the_muted_voice(mute, first_pitch):
    (notes,) = parse_midi_notes(to_midi(make_duet(), Playback(mute=mute)))
    assert notes[0][1] == first_pitch


@pytest.mark.parametrize("seed", range(20))
def test_the_timemap_and_midi_agree_on_random_melodies(seed):
    rng = np.random.default_rng(seed)
    rhythms = [["3"], ["1", "2"], ["1/3"] * 3 + ["3/2", "1/2"], ["1/4"] * 12]

    def draw_melody():
        bars = [rhythms[index] for index in rng.integers(4, size=5)]
        return "|".join(" ".join(f"{rng.choice([*'CDEFGAB'])}3*{n}" for n in bar) for bar in bars)

    document, playback = (
        make_duet(draw_melody(), draw_melody()),
        Playback(tempo=rng.uniform(30, 200)),
    )
    append_xml(document, f"part/measure[{rng.integers(1, 6)}]", REPEAT)
    append_xml(
        document, f"part/measure[{rng.integers(1, 6)}]/note[1]", "<notations><fermata/></notations>"
    )
    seconds, times = 0, {"note_on": [], "note_off": []}
    for message in read_midi(to_midi(document, playback)):
        seconds += message.time
        times.get(message.type, []).append(seconds)
    starts, ends = np.sort(
        np.concatenate(list(compute_timemap(document, playback).values())), axis=0
    ).T
    assert times["note_on"] == pytest.approx(starts, abs=1e-3)
    assert times["note_off"] == pytest.approx(ends, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Playback(tempo=0), "tempo must be"),
        (lambda: Playback(tempo=float("nan")), "tempo must be"),
        (
            lambda: compute_timemap(make_duet(), Playback(mute="both")),
            "choose from solo, second, 1 ",
        ),
        (lambda: compute_timemap(make_duet(), Playback(mute=("1", "2"))), "nothing to hear"),
        (lambda: render_document(make_duet(), ["ogg"]), "cannot render ogg"),
        (lambda: render_document(make_duet(bass=None), ["wav"], Playback(mute="solo")), "one part"),
        (lambda: render_suite("Suite", [], ["pdf"]), "no movements"),
        (
            lambda: render_document(make_duet("G3*3|" * 140, None), ["wav"], Playback(tempo=10)),
            "43 minutes; the limit is 39 as wav",
        ),
    ],
)
def test_invalid_requests_are_rejected(call, message):
    with pytest.raises(UserError, match=message):
        call()
