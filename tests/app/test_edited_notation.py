"""An edited voice is exported with the notation, the names and the key of the user's file."""

import pytest
from lxml import etree

from analysis.io.musicxml.reader import read_score
from tests.app.test_revise import (
    METRONOME,
    add_direction,
    change_last_note,
    export_document,
    list_note_tuples,
    revise_document,
    shell,
)

__all__ = ["shell"]

NOTE_SIGNS = (
    "<notehead>x</notehead>",
    "<notations><ornaments><tremolo>2</tremolo></ornaments></notations>",
    "<lyric><text>la</text></lyric>",
)
SECOND_PART_PATHS = (
    "part-list/score-part[last()]/part-name = 'Teacher'",
    "count(part[last()]//per-minute[. = 66]) = 1",
    "part[last()]/measure[3]//rehearsal = 'B'",
    "count(part[last()]/measure[3]//words[. = 'dolce']) = 1 and //words/@font-style = 'italic'",
    "part[last()]/measure[2]/note[1][notehead = 'x'][.//tremolo][lyric/text = 'la']",
    "count(part[last()]//clef) = 1 and part[last()]//clef/sign = 'C'",
)


def test_the_notation_of_the_second_part_survives_exports_and_rewrites(shell):
    root = export_document(shell, 1)
    root.findall(".//part-name")[-1].text = "Teacher"
    for sign in (METRONOME, "<rehearsal>B</rehearsal>", '<words font-style="italic">dolce</words>'):
        add_direction(root, sign, part=2)
    root.find("part[2]/measure[2]/note").extend(map(etree.fromstring, NOTE_SIGNS))
    root.find("part[2]//clef/sign").text = "C"
    assert "edited bars 1-3 and renamed a part" in revise_document(shell, root)
    assert "voice 2 with no change" in revise_document(shell, root)
    shell.run("regenerate", 2, "--bars", "3", "--pin", "3:1=E2")
    for arguments in ([2], [2, "--realize", "--numerals"], [3]):
        exported = export_document(shell, *arguments)
        assert [path for path in SECOND_PART_PATHS if not exported.xpath(path)] == []
        assert b"edited-duet" not in etree.tostring(exported)


@pytest.mark.parametrize(
    "options",
    [("--solo", "violin", "--second", "viola"), ("--transpose", "-2", "--second", "double-bass")],
)
def test_a_transposed_duet_is_exported_as_in_the_users_file(shell, options):
    def summarize_document(root):
        score = read_score(root)
        signs = root.xpath("//part-name/text() | //clef/sign/text() | //fingering/text()")
        return list_note_tuples(score.notes), score.bars.fifths.tolist(), signs

    root = export_document(shell, 1, *options)
    change_last_note(root)
    fingering = "<notations><technical><fingering>3</fingering></technical></notations>"
    for note in root.iterfind("part/measure[2]/note[1]"):
        note.append(etree.fromstring(fingering))
    revise_document(shell, root)
    assert summarize_document(export_document(shell, 2)) == summarize_document(root)
    assert "voice 2 with no change" in revise_document(shell, root)
    assert "voice 2 with no change" in revise_document(
        shell, export_document(shell, 2, "--realize", "--numerals")
    )
    # `--transpose` counts from the key of the piece.
    solo = read_score(export_document(shell, 2, "--transpose", 5)).select_part(0)
    assert solo.notes.midi[0] == read_score(export_document(shell, 1)).notes.midi[0] + 5


def test_the_title_in_the_file_overrides_that_of_the_piece(shell):
    shell.run("pieces", "edit", "Menuet", "--title", "Minuet in G")
    root = export_document(shell, 1)
    root.find("movement-title").text = "For Anna"
    revise_document(shell, root)
    assert export_document(shell, 2).findtext("movement-title") == "For Anna"


def test_figures_are_kept_once_the_user_has_corrected_one(shell):
    root = export_document(shell, 1, "--figures")
    figure = "<figured-bass><figure><figure-number>11</figure-number></figure></figured-bass>"
    etree.strip_elements(root.find("part[last()]/measure[1]"), "figured-bass")
    root.find("part[last()]/measure[1]/note").addprevious(etree.fromstring(figure))
    revise_document(shell, root)
    path = "part[last()]//figure-number/text()"
    assert export_document(shell, 2, "--figures").xpath(path) == root.xpath(path)
