import pytest

from analysis.errors import UserError
from analysis.io.load import read_pieces
from tests.analysis.io.snippets import format_onsets, list_played_pitches, parse_piece


def make_abc(music, header="L:1/4\nK:C"):
    return f"X:1\nT:Reel\n{header}\n{music}\n"


@pytest.mark.parametrize(
    ("header", "music", "notes"),
    [
        ("L:1/4\nK:E Dorian", "FC", "0:F#4 1:C#4"),
        ("L:1/4\nK:BbMIX", "AD", "0:Ab4 1:D4"),
        ("L:1/4\nK:HP", "fg", "0:F#5 1:G5"),
        ("L:1/4\nK:D exp _b ^f", "BcF", "0:Bb4 1:C5 2:F#4"),
        ("L:1/4\nK:D =c", "cf[K:F]B", "0:C5 1:F#5 2:Bb4"),
        ("M:3/8\nK:C", "CD[M:4/4]EF", "0:C4 1/4:D4 1/2:E4 3/4:F4"),
        ("M:3/4\nK:C", "C`D/E//F3/G", "0:C4 1/2:D4 3/4:E4 7/8:F4 13/8:G4"),
        ("L:1/128\nK:C", "CD", "0:C4 1/32:D4"),
        ("M:9/8\nK:C", "(2CD (7::2EF", "0:C4 3/4:D4 3/2:E4 12/7:F4"),
        ("L:1/4\nK:C", "(3:2:2C2D E<F G", "0:C4 4/3:D4 2:E4 5/2:F4 4:G4"),
        ("L:1/4\nK:C", "^F>-F ^c-|c cC5 D", "0:F#4 2:C#5 4:C5 5:C4 10:D4"),
        ("L:1/4\nK:C", "[C2E2]-[CG] & A,3|B", "0:A3 0:C4 0:E4 2:G4 3:B4"),
        ("L:1/4\nK:C", "^CcC", "0:C#4 1:C5 2:C#4"),
        ("%abc-2.1\nL:1/4\nK:C", "^CcC", "0:C#4 1:C#5 2:C#4"),
        ("L:1/4\nM:3/4\nK:C", '"^slow"|Z2|"Am"C', "6:C4"),
        ("L:1/4\nK:C treble-8", "C", "0:C3"),
        ("L:1/4\nK:C bass octave=-2", "c", "0:C3"),
        ("L:1/4\nV:cl transpose=-2\nK:D", "F", "0:E4"),
        ("L:1/4\n%%score (a b)\nK:C", "V:a\nE2|\nV:b\nC2|", "0:C4 0:E4"),
        ("L:1/4\nK:C", "CD|\nthen begin again\nE|", "0:C4 1:D4 2:E4"),
    ],
)
def test_notes(header, music, notes):
    score = parse_piece(make_abc(music, header), "a.abc")
    assert (format_onsets(score), len(score.parts)) == (notes, 1)


@pytest.mark.parametrize(
    ("parts", "music", "expected"),
    [
        ("", "C|[1D:|[2E|F::G:|", "CDCEFFGG"),
        ("", "C|1D:|2E||F:|", "CDCEFF"),
        ("", "C|!segno!D!fine!||E|]!D.S.!", "CDED"),
        ("", 'C"^Fine"||D|]\nD.C. al Fine', "CDC"),
        ("P:(AB)2A\n", "P:A\n|:C:|\nP:B\nD|", "CCDCCDCC"),
    ],
)
def test_playing_order(parts, music, expected):
    pitches = list_played_pitches(make_abc(music, f"{parts}M:1/4\nL:1/4\nK:C"), "a.abc")
    assert "".join("C D EF G"[pitch - 60] for pitch in pitches) == expected


@pytest.mark.parametrize(
    "title", ["Dvo\\vr\\'ak", "Dvo&rcaron;&aacute;k", "Dvo\\u0159\\u00e1k", "Dvo\\v{r}{\\'a}k"]
)
def test_escaped_accents(title):
    assert parse_piece(f"T:{title}\nK:C\nC|", "a.abc").title == "Dvořák"


def test_a_declared_character_set():
    assert (
        parse_piece(
            "%%abc-charset iso-8859-2\nT:Dvořák\nK:C\nC|".encode("iso-8859-2"), "a.abc"
        ).title
        == "Dvořák"
    )


@pytest.mark.parametrize(
    ("music", "message"),
    [
        ("C4|D4|E ^/F|", r"tune 2 \(Reel\), bar 3 \(line 11\): '\^'"),
        ("C4|\n\nD4|E4|", "a blank line ends a tune"),
        ("C4|] the end", "'t' means nothing"),
        ("[K:H]C", "K:H is not a key"),
        ("z4|", "no notes"),
    ],
)
def test_an_invalid_tune_does_not_affect_the_others(music, message):
    first, second, third = read_pieces(
        "\n".join(map(make_abc, ("C|", music, "D|"))).encode(), "a.abc"
    )
    assert first.document != third.document
    with pytest.raises(UserError, match=message):
        raise second
