"""Transcribing the solo for another instrument or key, and the effect on the other parts."""

from copy import deepcopy

import numpy as np
import pytest
from lxml import etree

from analysis.errors import UserError
from analysis.figured_bass.musicxml import read_figures
from analysis.io.musicxml.reader import read_score
from analysis.rendering.formats import render_inline_svg
from analysis.rendering.instrumentation import add_missing_programs
from analysis.rendering.options import Transcription
from analysis.rendering.transcription import transcribe_document
from analysis.score.instruments import INSTRUMENTS
from analysis.theory.pitch import format_note_name
from tests.analysis.rendering.scores import (
    append_xml,
    get_written_pitches,
    insert_xml_before,
    load_movement_duet,
    make_duet,
    read_engraved_pitches,
)


def make_cello_duet(
    solo="G2 F#3 C#4 | C2 D4*2", bass="G2*3 | C2 D2*2", names=("Violoncello", "Violoncello II")
):
    document = make_duet(solo, bass)
    for label, name in zip(document.iter("part-name"), names, strict=False):
        label.text = name
    return document


def format_note_names(document, part):
    notes = read_score(document).select_part(part).notes
    return " ".join(map(format_note_name, notes.midi.tolist(), notes.tpc.tolist(), strict=False))


def list_clefs(document, part):
    return ["".join(clef.itertext()) for clef in document.findall("part")[part].iter("clef")]


@pytest.mark.parametrize(
    ("solo", "notes", "fifths", "clef", "program"),
    [
        ("viola", "G3 F#4 C#5 C3 D5", 1, "C3", "42"),
        ("violin", "D4 C#5 G#5 G3 A5", 2, "G2", "41"),
        ("double-bass", "G2 F#3 C#4 C2 D4", 1, "C4", "44"),
    ],
)
def test_the_solo_takes_its_instrument_s_strings_clef_and_name(solo, notes, fifths, clef, program):
    document = make_cello_duet()
    assert transcribe_document(document, Transcription(solo)) == []
    assert format_note_names(document, 0) == notes
    assert document.xpath("part/measure/attributes/key/fifths/text()") == [str(fifths)] * 2
    assert list_clefs(document, 0)[0] == clef
    assert [part.name for part in read_score(document).parts] == [
        INSTRUMENTS[solo].name,
        "Violoncello",
    ]
    assert document.findtext("part-list/score-part/*/midi-program") == program
    assert read_engraved_pitches(
        etree.fromstring(render_inline_svg(document))
    ) == get_written_pitches(document)


def test_a_duet_for_cellos_becomes_one_for_violas():
    document = make_cello_duet()
    assert transcribe_document(document, Transcription("viola", "viola")) == []
    assert (format_note_names(document, 1), list_clefs(document, 1)) == ("G3 C3 D3", ["C3"])
    assert [part.name for part in read_score(document).parts] == ["Viola", "Viola II"]


def test_a_violin_solo_comes_down_a_fifth_for_the_viola():
    document = make_cello_duet("G3 F#4 E5", "G2*3", ("Violin", "Viola"))
    assert transcribe_document(document, Transcription("viola")) == []
    assert format_note_names(document, 0) == "C3 B3 A4"
    assert [part.name for part in read_score(document).parts] == ["Viola", "Viola II"]


@pytest.mark.parametrize(
    ("semitones", "notes", "fifths"),
    [(1, "Ab2 G3 D4", -4), (3, "Bb2 A3 E4", -2), (6, "Db3 C4 G4", -5), (-1, "Gb2 F3 C4", -6)],
)
def test_a_transposition_takes_the_key_with_fewer_accidentals_and_keeps_the_spelling(
    semitones, notes, fifths
):
    document = make_cello_duet("G2 F#3 C#4", "G2*3")
    transcribe_document(document, Transcription(transpose=semitones))
    assert (format_note_names(document, 0), read_score(document).bars.fifths[0]) == (notes, fifths)


def test_a_solo_out_of_range_is_reported_by_bar_and_the_second_voice_stays_playable():
    document = make_cello_duet()
    (warning,) = transcribe_document(document, Transcription(transpose=-2))
    assert warning == "out of range, too low for the violoncello: bar 2"
    assert read_score(document).select_part(1).notes.midi.min() >= 36
    (warning,) = transcribe_document(
        make_cello_duet("C5*3 | G2*3 | C5*3", "G2*3 | G2*3 | G2*3"),
        Transcription("viola", transpose=19),
    )
    assert warning.endswith("too high for the viola: bars 1, 3")
    with pytest.raises(UserError, match="beyond every instrument"):
        transcribe_document(make_cello_duet("C0*3", "C0*3"), Transcription(transpose=-36))


def test_a_choir_s_parts_all_move_alike():
    document = make_cello_duet("G3 A3 B3", "G2 D2 E2", ("Alto", "Bass"))
    assert transcribe_document(document, Transcription(transpose=-5)) == []
    assert (format_note_names(document, 0), format_note_names(document, 1)) == (
        "D3 E3 F#3",
        "D2 A1 B1",
    )


def test_figures_follow_the_key_and_only_unchanged_notes_keep_fingerings():
    def make_marked_duet():
        document = make_cello_duet("G3*3", "E2*3")
        figure = "<figured-bass><figure><prefix>sharp</prefix></figure></figured-bass>"
        insert_xml_before(document, "part[2]/measure/note", figure)
        signs = "<notations><technical><up-bow/><fingering>1</fingering></technical></notations>"
        append_xml(document, "part/measure/note", signs)
        return document

    transcribe_document(document := make_marked_duet(), Transcription(transpose=3))
    ((figure,),) = read_figures(document, read_score(document).bars).values()
    assert (format_note_names(document, 1), figure.accidental) == ("G2", "natural")
    transcribe_document(document := make_marked_duet(), Transcription("viola"))
    assert [len(part.findall(".//fingering")) for part in document.iterfind("part")] == [0, 1]
    assert len(document.findall(".//up-bow")) == 2


@pytest.mark.parametrize(
    "transcription", [("viola", None), ("violin", None), (None, -3), (None, 7)]
)
def test_a_real_duet_keeps_its_intervals_and_a_playable_second_voice(transcription):
    document = deepcopy(load_movement_duet("BWV1009_04_Sarabande"))
    before = read_score(document)
    transcribe_document(document, Transcription(transcription[0], transpose=transcription[1]))
    after = read_score(document)
    moves = after.notes.midi - before.notes.midi
    assert len(set(moves[before.notes.part == 0])) == len(set(moves % 12)) == 1
    assert set(after.notes.tpc - before.notes.tpc) == set(after.bars.fifths - before.bars.fifths)
    second = after.select_part(1).notes.midi
    assert 36 <= second.min() <= second.max() <= 69
    assert np.count_nonzero(np.diff(moves[before.notes.part == 1])) <= 8


@pytest.mark.parametrize(("name", "program"), [("Violoncello", "43"), ("Flauto", "74"), ("", "42")])
def test_a_part_with_no_midi_program_is_given_one(name, program):
    document = make_cello_duet("D3*3", None, [name])
    add_missing_programs(document, read_score(document))
    (entry,) = document.find("part-list")
    assert [child.tag for child in entry] == ["part-name", "score-instrument", "midi-instrument"]
    assert entry.findtext("midi-instrument/midi-program") == program
