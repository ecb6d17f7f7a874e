from fractions import Fraction

import pytest
from music21 import converter, corpus

from analysis.errors import UserError
from analysis.io.load import convert_to_documents
from analysis.score.repeats import compute_playback_order
from tests.analysis.io.snippets import list_notes, parse_figure_texts, parse_piece, parse_tree


def make_kern(text):
    """Return a kern file from `text`, in which "," separates lines and ";" spines."""
    spines = text.partition(",")[0].count(";") + 1
    return f"{text},{';'.join(['*-'] * spines)}".replace(",", "\n").replace(";", "\t")


@pytest.mark.parametrize("name", ["bach/bwv366.krn", "palestrina/Agnus_01.krn"])
def test_notes_match_music21(name):
    path = corpus.getWork(name)
    parsed = converter.parse(path, forceSource=True, storePickle=False).stripTies().flatten()
    expected = [(n.offset, n.quarterLength, n.pitch.midi) for n in parsed.notes]
    notes = parse_piece(path.read_bytes(), name).notes
    actual = [(*note[:2], midi) for note, midi in zip(list_notes(notes), notes.midi, strict=True)]
    assert sorted(actual) == sorted(expected)


def test_lengths_graces_and_a_note_held_over_the_bar_line():
    text = make_kern("**kern;**kern,*M2/4;*M2/4,=1;=1,.;8qa,2.C;3%1g,.;6f#,=2;=2,.;2e-,4D;.")
    assert list_notes(parse_piece(text, "a.krn").notes) == [
        *((0, Fraction(4, 3), "G4"), (0, 0, "A4"), (0, 3, "C3")),
        *((Fraction(4, 3), Fraction(2, 3), "F#4"), (2, 2, "Eb4"), (3, 1, "D3")),
    ]


def test_markings_are_kept():
    root = parse_tree(
        make_kern("**kern;**dynam,*M2/4;*,(8cL;p,8dTJ);.,!LO:TX:a:t=dolce;!,4e';."), "a.krn"
    )
    assert [slur.get("type") for slur in root.iter("slur")] == ["start", "stop"]
    assert [beam.text for beam in root.iter("beam")] == ["begin", "end"]
    assert root.findtext(".//words") == "dolce"
    assert len(root.xpath("//trill-mark | //staccato | //dynamics/p")) == 3


@pytest.mark.parametrize(
    ("expansion", "order"),
    [("A,B,A", [0, 1, 0]), ("A,A,B,B,A", [0, 0, 1, 1, 0]), ("B,A", [1, 0])],
)
def test_an_expansion_list_gives_the_playing_order(expansion, order):
    text = make_kern("**kern,*>[LIST],*>norep[A],*M2/4,*>A,2c,=2:|!,*>B,2d,==").replace(
        "LIST", expansion
    )
    assert compute_playback_order(parse_piece(text, "a.krn").bars).tolist() == order


def test_figures_also_between_notes():
    text = make_kern("**kern;**fb,*M3/4;*,2D;6 4,.;5 #,4GG;7- 5n,=2;=2,2.C;_")
    assert parse_figure_texts(text, "a.krn") == {0: "6/4", 1: "5/#", 2: "b7/n5", 3: "_"}


def test_a_keyboards_staves_are_one_part():
    score = parse_piece(make_kern("**kern;**kern,*Ipiano;*Ipiano,*clefF4;*clefG2,2C;2e"), "a.krn")
    assert (len(score.parts), score.notes.staff.tolist()) == (1, [2, 1])


def test_a_key_before_the_bar_line_is_that_of_the_next_bar():
    score = parse_piece(make_kern("**kern,*k[],*M2/4,2c,*k[b-],=2,2B-"), "a.krn")
    assert score.bars.fifths.tolist() == [0, -1]


def test_each_set_of_spines_is_a_piece():
    assert (
        len(
            convert_to_documents(
                f"{make_kern('**kern,2c')}\n{make_kern('**kern,2d')}".encode(), "a.krn"
            )
        )
        == 2
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("**kern,=7,4cd", r"bar 7 \(line 3\): '4cd' is not a note"),
        ("**kern;**kern,=3;=3,2c;4e,4d;4f", "bar 3.*before the note above it"),
        ("**kern,*>[Z],*>A,4c", "expansion list plays 'Z'"),
    ],
)
def test_an_error_names_its_location(text, message):
    with pytest.raises(UserError, match=message):
        parse_piece(make_kern(text), "a.krn")
