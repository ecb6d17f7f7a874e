from dataclasses import replace
from fractions import Fraction as F
from unittest.mock import Mock

import numpy as np
import pytest
import verovio
from lxml import etree
from music21 import converter

from analysis.io.load import parse_document, serialize_xml
from analysis.io.musicxml.events import compute_note_quarters, iter_part_events
from analysis.io.musicxml.notation import rhythm
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.score.instruments import INSTRUMENTS
from analysis.score.table import QUARTER, Notes
from analysis.theory.pitch import spell_pitch_near
from tests.analysis.io.snippets import (
    list_notes,
    make_barline,
    make_document,
    make_note,
    parse_piece,
    select_columns,
    to_quarters,
)
from tests.support.data import require_test_data
from tests.support.tunes import MENUET, build_tune, build_tune_xml

BAR_COLUMNS = (
    "number",
    "duration",
    "offset",
    "beats",
    "fifths",
    "repeat_start",
    "repeat_times",
    "ending",
)


def add_voice(data, notes, instrument="cello"):
    root = parse_document(data)
    return root, add_part(root, read_score(root), notes, instrument=INSTRUMENTS[instrument])


def write_tune_part(text, *, time="3/4", fifths=1, instrument="cello"):
    """Return the part written for the tune `text`, under a solo of one note per bar."""
    score = build_tune(text, time=time, fifths=fifths)
    solo = " | ".join(f"G4*{length}" for length in to_quarters(score.bars.duration))
    return add_voice(build_tune_xml(solo, time=time, fifths=fifths), score.notes, instrument)[1]


def format_values(part):
    """Format the note values of `part` as "quarter.~ eighth r:quarter"."""
    return " ".join(
        "r:" * (n.find("rest") is not None)
        + n.findtext("type", "bar")
        + "." * len(n.findall("dot"))
        + "~" * (n.find("tie[@type='start']") is not None)
        for n in part.iter("note")
    )


def make_voice(boundaries):
    ticks = np.array([round(cut * QUARTER) for cut in boundaries])
    midi = 48 + np.arange(len(ticks) - 1) % 12
    return Notes.from_arrays(ticks[:-1], np.diff(ticks), midi, spell_pitch_near(midi, 2))


def read_last_part(root):
    """Read the last part of `root` as a score, with the other parts removed."""
    root = parse_document(serialize_xml(root))
    for part in root.findall("part")[:-1]:
        root.remove(part)
    return read_score(root)


def assert_valid_notation(part):
    """Assert that note values match their durations, and that beams and tuplets are closed."""
    for event in iter_part_events(part):
        if (kind := event.element.findtext("type")) and event.duration:
            length = compute_note_quarters(kind, len(event.element.findall("dot"))) * QUARTER
            length *= int(event.element.findtext("*/normal-notes", "1"))
            length /= int(event.element.findtext("*/actual-notes", "1"))
            assert length == pytest.approx(event.duration, abs=1)
    for measure in part:
        open_groups = set()
        for sign in measure.iter("beam", "tuplet"):
            name, word = (sign.tag, sign.get("number")), sign.get("type") or sign.text
            assert (name in open_groups) == (word in ("continue", "end", "stop"))
            if word in ("begin", "start", "end", "stop"):
                open_groups ^= {name}
        assert not open_groups


def assert_loadable(root, notes):
    text = serialize_xml(root).decode()
    parsed = converter.parseData(text, format="musicxml").parts[-1].flatten()
    attacks = [n for n in parsed.notes if n.tie is None or n.tie.type == "start"]
    assert [F(n.offset) for n in attacks] == to_quarters(notes.onset)
    toolkit = verovio.toolkit()
    assert toolkit.loadData(text)
    assert toolkit.getPageWithElement(f"v{len(notes) - 1}") > 0


@pytest.mark.parametrize(
    ("time", "text", "expected"),
    [
        ("4/4", "C3 D3*2 E3", "quarter half quarter"),
        ("4/4", "C3*3/2 D3 E3*3/2", "quarter. eighth~ eighth quarter."),
        ("4/4", "C3*1/2 D3 E3*1/2 r*2", "eighth quarter eighth r:half"),
        ("4/4", "C3 r*3", "quarter r:quarter r:half"),
        ("4/4", "C3*5/4 D3*3/4 E3*2", "quarter~ 16th eighth. half"),
        ("3/4", "C3 D3*3/2 E3*1/2", "quarter quarter. eighth"),
        ("3/4", "C3*3/2 D3*3/2", "quarter. eighth~ quarter"),
        ("6/8", "C3*3/2 D3*3/2", "quarter. quarter."),
        ("6/8", "C3 D3 E3", "quarter eighth~ eighth quarter"),
        ("9/8", "C3*9/2", "half.~ quarter."),
        ("5/4", "C3*5", "whole~ quarter"),
        ("3/4", "r | r*3 | C3*3", "r:quarter r:bar half."),
        ("2/4", "C3*2/3 D3*2/3 E3*2/3", "quarter quarter quarter"),
        ("2/4", "C3*2/3 D3*4/3", "quarter half"),
    ],
)
def test_values_show_the_metre(time, text, expected):
    part = write_tune_part(text, time=time)
    assert format_values(part) == expected
    assert_valid_notation(part)


@pytest.mark.parametrize(
    ("time", "count", "length", "size"),
    [("3/4", 6, "1/2", 6), ("6/8", 6, "1/2", 3), ("4/4", 8, "1/2", 4), ("3/4", 12, "1/4", 4),
     ("2/2", 12, "1/3", 3), ("3/8", 6, "1/4", 6)],
)  # fmt: skip
def test_beams_follow_the_beat(time, count, length, size):
    part = write_tune_part(f"C3*{length} " * count, time=time)
    beam = ["begin", *["continue"] * (size - 2), "end"]
    assert [b.text for b in part.iterfind(".//beam[@number='1']")] == beam * (count // size)


def test_a_dotted_pair_has_a_hook_and_one_stem_direction():
    part = write_tune_part("G2*3/4 E3*1/4 B3*2")
    assert [beam.text for beam in part.iter("beam")] == ["begin", "end", "backward hook"]
    assert [stem.text for stem in part.iter("stem")] == ["up", "up", "down"]


def test_accidentals_hold_for_the_bar_and_are_cancelled_after_it():
    part = write_tune_part("F#3 F3 F3 | F#3 C#3 C#4 | C3 C3 Bb2")
    assert [n.findtext("accidental") for n in part.iter("note")] == [
        *(None, "natural", None),
        *("sharp", "sharp", "sharp"),
        *("natural", None, "flat"),
    ]


def test_a_letter_that_changes_in_another_octave_has_a_courtesy_accidental():
    part = write_tune_part("C#3 C4 C4 | Bb2 G2 G2 | B3 G2 G2 | Eb3 G2 G2 | G2*3 | E2*3")
    signs = [note.findtext("accidental") for note in part.iter("note")]
    assert signs[:3] == ["sharp", "natural", None]
    assert (signs[6], signs[-1]) == ("natural", None)


def test_ties_cross_bar_lines_under_related_ids():
    _, part = add_voice(build_tune_xml(MENUET), make_voice([2, 7]))
    assert [n.get("id") for n in part.iterfind(".//note[pitch]")] == ["v0", "v0-t1", "v0-t2"]


def test_the_clef_changes_for_a_high_passage_but_not_for_one_note():
    part = write_tune_part("C2 G2 G4 | C2*3 | A4 G4 A4 | G4 A4 A4 | A4 A4 G4 | C2*3")
    assert [m.findtext("*/clef/sign") for m in part] == ["F", None, "C", None, None, "F"]


def test_a_double_bass_is_written_an_octave_above_its_sound():
    root, part = add_voice(build_tune_xml(MENUET), build_tune("E1*3").notes, "double-bass")
    assert part.findtext(".//octave") == "2"
    assert list_notes(read_last_part(root).notes) == [(0, 3, "E1")]
    assert root.findtext("part-list/score-part[2]//midi-program") == "44"


def test_chords_tie_the_notes_that_hold_while_others_move():
    notes = Notes.from_arrays(*np.array([[0, 0, 1], [3, 1, 2]]) * QUARTER, [48, 52, 55], [0, 4, 1])
    root, part = add_voice(build_tune_xml(MENUET), notes)
    assert len(part.findall(".//chord")) == 2
    assert list_notes(read_last_part(root).notes) == list_notes(notes)


def test_fermatas_over_the_solos_notes_and_rests_are_shared():
    held = "<notations><fermata/></notations>"
    rest = f"<note><rest/><duration>1</duration>{held}</note>"
    _, part = add_voice(
        make_document([make_note("C4", 2, after=held) + make_note(), make_note() * 2 + rest]),
        make_voice(range(6)),
    )
    assert [n.find(".//fermata") is not None for n in part.iter("note")] == [0, 1, 0, 0, 0, 1]


def test_an_output_can_take_another_voice():
    first, _ = add_voice(build_tune_xml(MENUET), make_voice([0, 4, 6]))
    root, part = add_voice(serialize_xml(first), make_voice([0, 5, 6]))
    ids = root.xpath("part/@id | part//@id | .//score-instrument/@id")
    assert len(ids) == len(set(ids))
    assert part.find(".//note").get("id") == "v0"
    assert [p.name for p in read_score(root).parts] == ["Line 1", "Violoncello", "Violoncello II"]


def test_endings_marked_in_one_part_only_reach_the_new_part():
    first = make_barline('<ending number="1" type="start"/>', "left") + make_note("C4", 3)
    first += make_barline('<ending number="1" type="stop"/><repeat direction="backward"/>')
    plain = [make_note("C4", 3)] * 3
    root, _ = add_voice(make_document(plain, [plain[0], first, plain[0]]), make_voice([0, 9]))
    assert select_columns(read_last_part(root).bars, "ending", "repeat_times") == {
        "ending": [0, 1, 0],
        "repeat_times": [0, 2, 0],
    }


def test_a_multi_bar_rest_does_not_hide_the_new_notes():
    rest = '<note><rest measure="yes"/><duration>3</duration></note>'
    style = (
        "<attributes><measure-style><multiple-rest>2</multiple-rest></measure-style></attributes>"
    )
    notes = make_voice([0, 3, 6])
    root, _ = add_voice(make_document([style + rest, rest, make_note("C4", 3)]), notes)
    assert_loadable(root, notes)


@pytest.mark.parametrize(
    ("boundaries", "ratios"),
    [
        ([0, F(1, 3), F(4, 9), F(5, 9), F(2, 3), 1], ["3", "9", "9", "9", "3"]),
        (
            [0, F(1, 5), F(4, 15), F(5, 15), F(2, 5), F(3, 5), F(4, 5), 1],
            ["5", *["15"] * 3, *"555"],
        ),
        ([F(n, 7) for n in range(8)], ["7"] * 7),
        ([F(n, 17) for n in range(18)], ["17"] * 17),
    ],
)
def test_tuplets_of_any_kind(boundaries, ratios):
    root, part = add_voice(build_tune_xml(MENUET), notes := make_voice(boundaries))
    assert [n.text for n in part.iter("actual-notes")] == ratios
    assert list_notes(read_last_part(root).notes) == list_notes(notes)
    assert_valid_notation(part)
    if ratios[0] != "17":
        assert_loadable(root, notes)


def test_a_damaged_rhythm_is_written_without_trying_every_nesting_of_tuplets(monkeypatch):
    monkeypatch.setattr(rhythm, "_notate_tuplet", spy := Mock(wraps=rhythm._notate_tuplet))
    boundaries = [F(tick, QUARTER) for tick in (0, 1_234_567, 4_000_001, 9_876_541, 3 * QUARTER)]
    root, _ = add_voice(build_tune_xml(MENUET), notes := make_voice(boundaries))
    assert list_notes(read_last_part(root).notes) == list_notes(notes)
    assert 0 < spy.call_count < 200


@pytest.mark.parametrize("time", ["2/4", "3/4", "4/4", "2/2", "3/8", "6/8", "9/8", "12/8", "7/8"])
def test_random_rhythms_read_back_exactly(time):
    rng = np.random.default_rng(7)
    bar = 4 * F(time)
    solo = build_tune_xml(f"G4*1/3 | G4*{bar} | G4*{bar + 1} | G4*{bar}", time=time)
    length = int(3 * bar)
    for _ in range(25):
        grids = rng.choice([1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16], size=2)
        boundaries = {F(int(rng.integers(length * g)), int(g)) for g in rng.choice(grids, size=12)}
        notes = make_voice(sorted({F(0), *boundaries, F(length)}))
        notes = notes[np.append(True, rng.random(len(notes) - 1) < 0.8)]
        root, part = add_voice(solo, notes)
        assert list_notes(read_last_part(root).notes) == list_notes(notes)
        assert to_quarters(read_last_part(root).bars.duration) == to_quarters(
            parse_piece(solo).bars.duration
        )
        assert_valid_notation(part)


def build_lowest_voice(score):
    solo = score.notes.drop_grace_notes()
    onset, lowest = np.unique(solo.onset, return_index=True)
    return replace(solo[lowest], duration=np.diff(onset, append=score.length))


def test_every_suite_movement_and_the_andante_keep_their_solo_and_bars():
    andante = require_test_data("violin-solos/BWV1003_03_Andante.mxl")
    paths = [*sorted(require_test_data("cello-suites").glob("*.musicxml")), andante]
    assert len(paths) == 43
    for path in paths:
        score = parse_piece(data := path.read_bytes())
        root, part = add_voice(data, notes := build_lowest_voice(score))
        solo = etree.tostring(parse_document(data).find("part"))
        assert etree.tostring(root.find("part")) == solo
        assert list_notes((second := read_last_part(root)).notes) == list_notes(notes)
        assert select_columns(second.bars, *BAR_COLUMNS) == select_columns(score.bars, *BAR_COLUMNS)
        assert_valid_notation(part)
        assert_loadable(root, notes)
    assert set(second.bars.ending) == {0, 1, 2}
