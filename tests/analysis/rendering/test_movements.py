"""Several movements in one file: their detection, playback order, tempo, pages and exports."""

import numpy as np
import pytest
from lxml import etree

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.rendering.audio.performance import build_performance
from analysis.rendering.engraving import page_breaks
from analysis.rendering.engraving.part_extraction import keep_parts
from analysis.rendering.formats import render_document, render_inline_svg
from analysis.rendering.movements import extract_movement, extract_passage
from analysis.rendering.options import Playback
from analysis.rendering.phrases import HIDE_EMPTY_STAVES_ATTRIBUTE
from analysis.rendering.tempo import compute_bar_tempos
from analysis.rendering.tempo_marks import add_tempo_marks
from analysis.score.instruments import INSTRUMENTS
from analysis.score.movements import list_movement_rows, split_movements
from analysis.score.repeats import compute_playback_order
from analysis.score.table import QUARTER
from app.services.sheet_pages import list_page_labels, rename_practice_bars, split_pages
from tests.analysis.rendering.scores import (
    find_by_class,
    insert_xml_before,
    make_duet,
    parse_midi_notes,
    read_midi,
)

BAR_LINE = "<barline><bar-style>{}</bar-style>{}</barline>"
SIGNS = {
    "end": BAR_LINE.format("light-heavy", ""),
    "double": BAR_LINE.format("light-light", ""),
    "]": BAR_LINE.format("light-heavy", '<repeat direction="backward"/>'),
    "[": '<barline location="left"><repeat direction="forward"/></barline>',
    "middle": '<barline location="middle"><bar-style>light-light</bar-style></barline>',
    "6/8": "<attributes><time><beats>6</beats><beat-type>8</beat-type></time></attributes>",
    "key": "<attributes><key><fifths>-2</fifths></key></attributes>",
    "segno": "<direction><direction-type><segno/></direction-type></direction>",
    "sound_fine": '<sound fine="yes"/>',
    "tempo": '<sound tempo="90"/>',
    "rest": "<note><rest/><duration>3</duration></note>",
}
SUITE = "Sarabande C, D end, #1 Menuet E, F ], Trio G, A Menuet_da_capo end, #0 6/8 Gigue B1, C end"


def build_work(text):
    """Build a score in 3/4 from comma-separated bars of `SIGNS`, notes and words.

    A note is "C" (a bar), "C1" (a quarter) or "C1^" (with a fermata). "#1" sets the bar number.
    """
    measures, number = "", 0
    for index, bar in enumerate(text.split(",")):
        time = "<time><beats>3</beats><beat-type>4</beat-type></time>"
        content = "" if index else f"<attributes><divisions>1</divisions>{time}</attributes>"
        number += 1
        for token in bar.split():
            if token in SIGNS:
                content += SIGNS[token]
            elif token[0] == "#":
                number = int(token[1:])
            elif len(token.rstrip("12^")) == 1:
                pitch = f"<pitch><step>{token[0]}</step><octave>4</octave></pitch>"
                fermata = "<notations><fermata/></notations>" * ("^" in token)
                content += f"<note>{pitch}<duration>{token[1:2] or 3}</duration>{fermata}</note>"
            else:
                words = f"<words>{token.replace('_', ' ')}</words>"
                content += f"<direction><direction-type>{words}</direction-type></direction>"
        measures += f'<measure number="{number}">{content}</measure>'
    return parse_document(
        "<score-partwise><movement-title>Suite</movement-title><part-list><score-part id='P1'>"
        "<part-name>Viola</part-name></score-part></part-list>"
        f"<part id='P1'>{measures}</part></score-partwise>".encode()
    )


def format_pitches(pitches):
    return "".join("C D EF G A B"[pitch - 60] for pitch in pitches)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C, D, #1 E, F", [0, 2]),
        ("C, D, #0 E, #3 F", [0]),
        ("C, D end, E1, #1 F, G", [0, 2]),
        ("C, D end, Tambourin E, F", [0, 2]),
        ("C, D end, 6/8 E, F", [0, 2]),
        ("C, D end, key E, F", [0, 2]),
        ("C, D end, dolce E, F", [0]),
        ("C, D double, 6/8 Allegro E, F", [0]),
        ("C, D ], key E, F", [0]),
        ("C, D ], Courante E, F", [0, 2]),
        ("C, D end, #1 key Gavotte_II E, F", [0]),
        ("C, D end, Var._1 E, F", [0]),
        ("C, D Fine end, key E, F D.C.", [0]),
        ("C, D end, #1 Etude_2 E, F", [0, 2]),
        ("C," * 16 + "rest, 6/8 Presto" + " C," * 16 + "C", [0, 17]),
        ("C," * 17 + "6/8 Presto" + " C," * 16 + "C", [0]),
    ],
)
def test_movement_starts(text, expected):
    bars = read_score(build_work(text)).bars
    assert [rows.start for rows in list_movement_rows(bars)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SUITE, "CDEFEFGAEFBC"),
        ("C end, Menuet D Fine end, E D.C. end, Rondo segno F, G Fine, A D.S.", "CDEDFGAFG"),
        ("C Fine end, D D.C._al_Fine double, E, F", "CDCEF"),
        ("C Fine end, Trio_I D D.C. end, Trio_II E D.C. end", "CDCEC"),
        ("C Fine end, D, E Da_capo, F end", "CDEFC"),
        ("C, D segno, E, F Da_Capo_al_Segno", "CDEFCD"),
        ("C, segno D, E, F D.C._al_segno", "CDEFC"),
        ("C, segno D, E Fine, F Da_Capo_al_Segno", "CDEFDE"),
        ("C, D2 Fine middle E1, F D.C.", "CDEFCD"),
        ("C, D2 sound_fine E1, F D.C.", "CDEFCD"),
        ("C, D1 Fine E1^ G1, F D.C. end, Gigue A", "CDEGFCDEA"),
        ("C, D2 Fine E1 double, F D.C.", "CDEFCDE"),
    ],
)
def test_playback_order(text, expected):
    assert format_pitches(build_performance(build_work(text)).notes.midi) == expected


def test_a_loop_keeps_the_metre_after_a_fine_within_a_bar():
    document = build_work("C, D2 Fine middle E1, F D.C.")
    onsets = build_performance(document, Playback(loop=2)).notes.onset // QUARTER
    assert onsets[:7].tolist() == [0, 3, 5, 6, 9, 12, 15]


def test_any_signs_leave_no_bar_unplayed():
    rng, tokens = np.random.default_rng(0), [*SIGNS, "Fine", "D.C.", "D.S.", "To_Coda", "Coda"]
    for _ in range(100):
        text = ",".join("C " + " ".join(rng.choice(tokens, 2)) for _ in range(8))
        assert set(compute_playback_order(read_score(build_work(text)).bars)) == set(range(8))


def test_split_movements_restarts_time_and_keeps_the_upbeat():
    score = read_score(build_work(SUITE))
    starts, movements = zip(*split_movements(score), strict=True)
    assert [start // QUARTER for start in starts] == [0, 6, 18]
    assert [format_pitches(m.notes.midi) for m in movements] == ["CD", "EFGA", "BC"]
    gigue = movements[2]
    assert (gigue.notes.onset[0], gigue.bars.offset[0]) == (0, 2 * QUARTER)
    assert split_movements(gigue) == [(0, gigue)]


def test_an_added_part_alone_keeps_the_movements_and_jumps():
    document = build_work(SUITE)
    score = read_score(document)
    part = add_part(document, score, score.notes, instrument=INSTRUMENTS["cello"])
    keep_parts(document, [part])
    assert read_score(document).bars.marks.tolist() == score.bars.marks.tolist()


def test_a_tempo_mark_ends_with_its_movement():
    document = build_work("tempo C, D end, Sarabande E, F")
    score = read_score(document)
    assert compute_bar_tempos(document, score).tolist() == [90, 90, 52, 52]
    assert build_performance(extract_movement(document, score.bars, 2)).tempo == 52


@pytest.mark.parametrize(("tempo", "expected"), [(None, [90, 0, 52, 0]), (60, [60, 0, 60, 0])])
def test_exported_tempo_marks(tempo, expected):
    document = build_work("tempo C, D end, Sarabande E, F")
    add_tempo_marks(document, tempo)
    assert read_score(document).bars.tempo.tolist() == expected


def test_a_work_is_one_recording_and_one_book():
    files = render_document(build_work(SUITE), ["midi", "svg"])
    markers = [m.text for m in read_midi(files[".mid"]).tracks[0] if m.type == "marker"]
    assert markers == ["Sarabande", "Menuet", "Gigue"]
    assert format_pitches(p for _, p, _ in parse_midi_notes(files[".mid"])[0]) == "CDEFEFGAEFBC"
    texts = list(etree.fromstring(files[".svg"]).itertext())
    assert [texts.count(heading) for heading in ("Suite", *markers)] == [1, 1, 1, 1]


def test_an_unknown_movement_lists_the_choices():
    document = build_work(SUITE)
    with pytest.raises(UserError, match=r"no movement 4: .* 2 \(Menuet\), 3 \(Gigue\)"):
        extract_movement(document, read_score(document).bars, 4)


def test_each_movement_is_a_page_with_its_own_bar_names():
    document = build_work(SUITE)
    bars = read_score(document).bars
    assert list_page_labels(document, bars) == ["Sarabande", "Menuet", "Gigue"]
    assert rename_practice_bars(Playback(bars="2@2-3"), bars, split_pages(bars)[1]).bars == "2-3"


def test_the_pages_of_a_long_movement_play_its_repeats():
    document = build_work("C," * 70 + "[ " + "D," * 100 + "E ]," + "F," * 100 + "G")
    bars = read_score(document).bars
    pages = split_pages(bars)
    assert [page.start for page in pages] == [0, 64, 171, 235]
    played = [build_performance(extract_passage(document, bars, page)).notes.midi for page in pages]
    assert np.concatenate(played).tolist() == build_performance(document).notes.midi.tolist()


def test_a_bar_without_a_metre_is_engraved():
    document = make_duet("G3*3 | A3 B3 C4 D4 E4 | G3*3", "G2*3 | r*5 | G2*3")
    free_time = "<attributes><time><senza-misura/></time></attributes>"
    insert_xml_before(document, "part/measure[2]/note[1]", free_time)
    document.find("part[2]/measure[2]/note/rest").set("measure", "yes")
    assert len(find_by_class(render_inline_svg(document), "note")) == 9


def test_a_staff_that_rests_for_a_whole_system_can_be_hidden():
    document = make_duet(" | ".join(["G3 B3 D4"] * 12), " | ".join(["G2*3"] + ["r*3"] * 11))
    document.set(HIDE_EMPTY_STAVES_ATTRIBUTE, "yes")
    first, *_, last = find_by_class(render_inline_svg(document, width=600), "measure")
    assert [len(measure.findall("*[@class='staff']")) for measure in (first, last)] == [2, 1]


def test_a_page_is_not_left_half_blank_for_a_turn_at_a_repeat():
    costs = [page_breaks.MID_SECTION_COST] * 6 + [page_breaks.MOVEMENT_END_COST]
    costs[1] = page_breaks.REPEAT_COST
    assert page_breaks.choose_page_starts([0.3] + [0.165] * 6, costs) == [0, 5]
