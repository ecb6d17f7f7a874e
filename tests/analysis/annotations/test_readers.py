import numpy as np
import pytest
from music21 import converter

from analysis.errors import UserError
from analysis.harmony.annotations.files import parse_analyst_name, read_labels
from analysis.harmony.annotations.tables import list_romans
from analysis.harmony.tables import NO_PEDAL
from analysis.io.chorales import list_paper_chorale_files
from analysis.score.table import QUARTER
from analysis.theory.keys import Key
from tests.analysis.annotations.samples import (
    APPLIED_DCML,
    DCML,
    ROMANTEXT,
    build_tsv,
    dump_analysis,
    format_analysis,
)
from tests.support.tunes import MENUET, build_tune

BARS = build_tune(MENUET).bars


def parse_labels(text, bars=BARS):
    return read_labels(text.encode(), bars)


def test_a_dcml_table_keeps_its_roots_tones_pedals_cadences_and_phrases():
    analysis = parse_labels(DCML)
    assert format_analysis(analysis) == "0 G:I 3 G:viio 6 G:I 9 D:I(4) 12 G:I6 19 G:V43 21 G:I"
    labels = analysis.harmonies
    assert labels.tones[[3, 5]].tolist() == [[2, 1, 3, 2], [2, 6, 3, 0]]
    assert labels.bass.tolist() == [1, 1, 1, 2, 5, 3, 1]
    assert (labels.pedal != NO_PEDAL).tolist() == [True] * 2 + [False] * 5
    assert dump_analysis(analysis)[1:] == [
        {
            "onset": [9 * QUARTER, 21 * QUARTER],
            "kind": ["IAC", "PAC"],
            "tonic": [2, 1],
            "minor": [0, 0],
        },
        {"onset": [0, 12 * QUARTER], "duration": [12 * QUARTER] * 2},
    ]


def test_a_table_needs_only_its_keys_and_tones_and_may_have_a_stray_label(caplog):
    rows = [f"{bar}|{beat}/4|g|III|5, 2, -1, 1|1" for bar in range(1, 9) for beat in (0, 1)]
    text = build_tsv(
        *rows, "9|0|g|i|0, -3, 1|0", columns="mn mn_onset globalkey localkey chord_tones root"
    )
    assert format_analysis(parse_labels(text)).startswith("0 Bb:V65 1 Bb:V65")
    assert not caplog.text
    read_labels(text.encode(), BARS, "menuet.tsv")
    assert "menuet.tsv: 1 of 17 labels are outside the score: line 18, in bar 9" in caplog.text


def test_a_local_key_may_be_relative_to_another():
    text = build_tsv("1|0|g|V/III|I||M|0, 4, 1|0", "2|0|g|bII|Ger|65|Ger|-4, 0, -3, 6|6")
    assert format_analysis(parse_labels(text)) == "0 F:I 3 Ab:Ger65"


def test_a_second_ending_has_its_own_labels():
    bars = build_tune("G3*3 | D3*3 | G3*3", numbers=[1, 2, 2]).bars
    rows = "1|0|G|I|I||M|0, 4, 1|0", "2|0|G|I|V||M|1, 5, 2|1||||1", "2|0|G|I|I||M|0, 4, 1|0||||2"
    expected = "0 G:I 3 G:V 6 G:I"
    assert format_analysis(parse_labels(build_tsv(*rows), bars)) == expected
    assert format_analysis(parse_labels("m1 G: I\nm2a V\nm2b I", bars)) == expected


MEASURE_COLUMNS = "mc mc_onset mn mn_onset globalkey localkey chord chord_tones root"
TONIC, SUBDOMINANT, DOMINANT = "G|I|I|0, 4, 1|0", "G|I|IV|-1, 3, 0|-1", "G|I|V|1, 5, 2|1"


def test_the_measure_count_selects_among_measures_with_one_number():
    bars = build_tune("G3*3 | D3*3 | C3*3 | G3*3", numbers=[1, 2, 1, 3]).bars
    rows = f"1|0|1|0|{TONIC}", f"2|0|2|0|{DOMINANT}", f"3|1/4|1|1/4|{SUBDOMINANT}"
    text = build_tsv(*rows, columns=MEASURE_COLUMNS)
    assert format_analysis(parse_labels(text, bars)) == "0 G:I 3 G:V 7 G:IV"


def test_a_table_fits_an_edition_that_does_not_split_the_same_bar():
    rows = f"2|0|2|0|{DOMINANT}", f"3|0|2|1/2|{SUBDOMINANT}", f"4|0|3|0|{TONIC}"
    text = build_tsv(*rows, columns=MEASURE_COLUMNS)
    assert format_analysis(parse_labels(text)) == "3 G:V 5 G:IV 6 G:I"


@pytest.mark.parametrize("numbers", [[0, 1, 2], [1, 2, 3], [1, 1, 2]])
def test_bar_zero_is_the_upbeat_however_it_is_numbered(numbers):
    bars = build_tune("D3 | G3*3 | C3*3", time="3/4", numbers=numbers).bars
    rows = f"1|0|0|1/2|{DOMINANT}", f"2|0|1|0|{TONIC}", f"3|0|2|0|{SUBDOMINANT}"
    for text in build_tsv(*rows, columns=MEASURE_COLUMNS), "m0 b3 G: V\nm1 I\nm2 IV":
        assert format_analysis(parse_labels(text, bars)) == "0 G:V 1 G:I 4 G:IV"


def test_a_table_may_have_decimal_commas():
    columns = f"{MEASURE_COLUMNS} duration_qb"
    text = build_tsv(f"1|0|1|0|{TONIC}|1,5", f"1|0,375|1,0|0,375|{DOMINANT}|4,5", columns=columns)
    assert (parse_labels(text).harmonies.end / QUARTER).tolist() == [1.5, 6]


def test_applied_chords_and_suspensions_keep_the_analysts_meaning():
    expected = "V/iv V(64)/iv iv(2) V43/vi V7(4)/V/V VII viio6/V I/III"
    assert list_romans(parse_labels(APPLIED_DCML).harmonies) == expected.split()


def test_a_cadence_is_in_the_key_that_its_chord_is_applied_to():
    romantext = "m1 g: V/iv\nm7 viio6/V\nm8 I/III\nNote: HC m1\nNote: DC m7\nNote: PAC m8"
    for text in APPLIED_DCML, romantext:
        cadences = parse_labels(text).cadences
        keys = map(Key, cadences.tonic, cadences.minor, strict=True)
        assert [key.letter for key in keys] == ["c", "g", "Bb"]


def test_a_misprinted_bar_number_is_corrected():
    bars = build_tune("G3*3 | D3*3 | G3*3 | G3*3", numbers=[1, 4, 3, 4]).bars
    assert format_analysis(parse_labels("m1 G: I\nm2 V\nm4 IV", bars)) == "0 G:I 3 G:V 9 G:IV"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m1 G: I b2 vi D: ii b3 V", "0 G:I 1 D:ii 2 D:V"),
        ("m1 G: I\nm1var1 vi\nm2 b2.5 V", "0 G:I 4.5 G:V"),
        ("m1 G: I\nm2 b2 V\nm3 D: IV\nm4-5 = m1-2", "0 G:I 4 G:V 6 D:IV 9 G:I 13 G:V"),
        ("m1 g: VI b2 vi b3 #viio\nSixth Minor: flat\nm2 vi", "0 g:VI 1 g:vi 2 g:viio 3 g:bvi"),
        ("Time Signature: 6/8\nm1 G: I b2 V b2.33 I", "0 G:I 1.5 G:V 2 G:I"),
        ("m1 Bb: ii/o6/5 b2 It6 b3 III+", "0 Bb:iiø65 1 Bb:It6 2 Bb:III+"),
        ("Time Signature: Cut\nm1 G: I b2 IV[no5no3]", "0 G:I 2 G:IV"),
        ("Time Signature: Slow 3/8\nm1 G: I b2 V54", "0 G:I 0.5 G:V(4)"),
    ],
    ids=["pivot", "variant", "copy", "minor", "compound", "qualities", "cut", "slow"],
)
def test_romantext(text, expected):
    assert format_analysis(parse_labels(text)) == expected


def test_labels_cover_only_what_they_name():
    labels = parse_labels("m2 G: I b2 NC\nm3 V").harmonies
    assert (np.c_[labels.onset, labels.end] // QUARTER).tolist() == [[3, 4], [6, 9]]


def test_romantext_is_read_as_music21_reads_it():
    bars = build_tune(" | ".join(["C4*4"] * 40), time="4/4", numbers=range(40)).bars
    paths = [path for path in list_paper_chorale_files() if path.suffix == ".rntxt"]
    for path in paths[1:4]:
        labels = read_labels(path.read_bytes(), bars).harmonies
        stream = converter.parse(path, forceSource=True, storePickle=False)
        for measure in stream.parts[0].getElementsByClass("Measure"):
            for numeral in measure.getElementsByClass("RomanNumeral"):
                onset = 4 * measure.number + numeral.offset + measure.paddingLeft
                row = labels.at(np.array(int(onset * QUARTER)))
                if not numeral.tie:
                    expected = numeral.pivotChord or numeral
                    assert labels.key_number[row] % 12 == expected.key.tonic.pitchClass
                    assert labels.root[row] * 7 % 12 == expected.root().pitchClass


@pytest.mark.parametrize("text", [DCML, ROMANTEXT], ids=["dcml", "romantext"])
@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        lambda text: text.replace("\t6\t", "\t6.0\t").replace("\n7\t", "\n7.0\t"),
    ],
    ids=["windows", "mac", "blanks", "pandas"],
)
def test_line_endings_whitespace_and_float_columns_are_tolerated(text, transform):
    assert dump_analysis(parse_labels(transform(text))) == dump_analysis(parse_labels(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "labels no chord"),
        ("m1 I", "line 1: the first chord has no key"),
        ("m1 G: I\nm2 Vx", "line 2: 'Vx' is not a Roman numeral"),
        ("m1 G: I b4 V", "line 1: a bar of 3/4 has no beat 4"),
        ("m1 G: I V I", "line 1: several chords stand on one beat"),
        ("m1 G: I b3 V b2 I", "line 1: its beats are out of order"),
        ("m1 G: I\nm2 V\nm2 I", "line 3: bar 2 is labelled twice"),
        ("m1 G: I\nm999999999 V", "line 2: the score has no bar 999999999"),
        ("m1 G: I\nm2-4 = m1-3", "line 2: bars can only copy"),
        ("m1 G: I\n2 V", "line 2: it is neither a bar"),
        ("m1 G: I\nM2 D: V", "line 2: it is neither a bar"),
        ("m1 G: I\nNote: PAC m9", "line 2: the score has no bar 9"),
        ("mc\tmn\tlabel\n1\t1\tG.I\n", "it has no column mn_onset, globalkey"),
        (
            DCML.replace("1/4", "01-Apr"),
            "line 7 is not a DCML label: cannot read the time '01-Apr'",
        ),
        (DCML.replace("7\t1/4", "7\t3/4"), "1 of 7 labels are outside the score: line 7"),
        (DCML.replace("IAC", "IAK"), "line 5: 'IAK' is no kind of cadence"),
        (ROMANTEXT.encode("utf-16").decode("latin-1"), "not UTF-8"),
    ],
    ids=range(17),
)
def test_a_parse_error_gives_its_line_number(text, message):
    with pytest.raises(UserError, match=message):
        parse_labels(text)


def test_the_analyst_is_the_first_that_a_file_names():
    names = [parse_analyst_name(text.encode()) for text in (ROMANTEXT, DCML, "Analyst:\nm1 G: I")]
    assert names == ["Ann Lyst", "DCML", None]
