"""Reimporting a part that was edited in a notation program."""

import json
import os
import subprocess
from functools import partial

import pytest
from lxml import etree

from analysis.io.load import parse_document
from analysis.io.musicxml.mark_reader import read_marks
from analysis.io.musicxml.marks import Mark
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.writer import add_part
from analysis.rendering.duet_extraction import remove_parts
from analysis.score.instruments import INSTRUMENTS
from analysis.score.table import QUARTER
from tests.support.commands import InProcessShell
from tests.support.servers import require_program
from tests.support.tunes import build_tune, build_tune_xml

BAR_TICKS = 3 * QUARTER
# All quarter notes, which is how MuseScore reads a note with no <type>.
MENUET = "G3 B3 D4 | C4 A3 F#3 | G3 B3 G3 | A3 D4 A3 | B3 D4 B3 | C4 E4 C4 | B3 A3 F#3 | G3 B3 G3"
# The baseline's voice, with bars 1, 4 and 8 changed.
EDITED = build_tune(
    "G2+D3*2 D2 | C2 A2 F#2 | G2 B2 G2 | D2*3 | B2 D2 B2 | C2 E2 C2 | B2 A2 F#2 | G2+D3*3"
).notes
AIR_ABC = "X:1\nT:Air\nM:3/4\nL:1/4\nK:G bass\nG,B,D|CA,F,:|G,/A,/B,D,|G,,3|]\n"
METRONOME = "<metronome><beat-unit>quarter</beat-unit><per-minute>66</per-minute></metronome>"
MARKS = {
    Mark("down-bow", 0),
    Mark("dynamics", 0, text="mf"),
    Mark("fingering", 0, text="0", member=1),
    Mark("up-bow", 2 * QUARTER),
    Mark("slur", BAR_TICKS, BAR_TICKS + 2 * QUARTER),
    Mark("crescendo", 2 * BAR_TICKS, 3 * BAR_TICKS),
    Mark("grace", 3 * BAR_TICKS, text="E2 eighth slash"),
    Mark("slur", 4 * BAR_TICKS, 4 * BAR_TICKS + QUARTER),
    Mark("fingering", 5 * BAR_TICKS + QUARTER, text="2"),
    Mark("dynamics", 5 * BAR_TICKS, text="p"),
    Mark("trill-mark", 6 * BAR_TICKS + QUARTER),
    Mark("words", 6 * BAR_TICKS, text="<b>dolce</b> & calm"),
    Mark("fermata", 7 * BAR_TICKS),
}


@pytest.fixture
def shell(tmp_path):
    """A shell whose store holds the Menuet and its baseline voice."""
    shell = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/store.db")
    (tmp_path / "Menuet.musicxml").write_bytes(build_tune_xml(MENUET))
    (tmp_path / "Air.abc").write_text(AIR_ABC)
    shell.run("generate", "Menuet.musicxml", "--params", "lowest-note", "--pin", "2:1=C2")
    return shell


def write_duet(shell, solo=MENUET, name="edited.musicxml"):
    root = parse_document(build_tune_xml(solo))
    add_part(root, read_score(root), EDITED, instrument=INSTRUMENTS["cello"], marks=list(MARKS))
    (shell.directory / name).write_bytes(etree.tostring(root))
    return name


def run_export(shell, *command):
    """Run `command`; return the last part's notes and marks, and the score, from its output."""
    root = parse_document((shell.directory / shell.read_rows(*command)[0]["file"]).read_bytes())
    score = read_score(root)
    notes = score.select_part(len(score.parts) - 1).notes.drop_grace_notes()
    return (
        list_note_tuples(notes),
        set(read_marks(root.findall("part")[-1], score.bars).marks),
        score,
    )


def list_note_tuples(notes):
    return list(zip(notes.onset.tolist(), notes.end.tolist(), notes.midi.tolist(), strict=True))


def query_voices(shell, columns):
    return [
        tuple(row.values())
        for row in shell.read_rows("sql", f"SELECT {columns} FROM voices ORDER BY id")
    ]


def test_an_edit_is_stored_once_with_its_parent_and_survives_export(shell):
    stderr = shell.run("revise", write_duet(shell)).stderr
    assert "Voice 2 is an edit of voice 1: edited bars 1-8, from edited.musicxml" in stderr
    assert "voice 2 with no change" in shell.run("revise", "edited.musicxml").stderr
    assert query_voices(shell, "params, parent_id") == [("lowest-note@1", None), (None, 1)]
    for options in ((), ("--figures",), ("--realize",)):
        assert run_export(shell, "export", "--voice", 2, *options)[:2] == (
            list_note_tuples(EDITED),
            MARKS,
        )
    by_hand = shell.read_rows(
        "sql", "SELECT DISTINCT bar FROM voice_notes WHERE by_hand ORDER BY bar"
    )
    assert [row["bar"] for row in by_hand] == ["1", "4", "8"]


@pytest.mark.parametrize("option", ["--realize", "--numerals"])
def test_staves_and_labels_added_by_export_are_not_an_edit(shell, option):
    (row,) = shell.read_rows("export", "--voice", 1, option, "--out", "more")
    assert "voice 1 with no change" in shell.run("revise", row["file"]).stderr


def test_a_partial_rewrite_keeps_the_rest_of_an_edit(shell):
    shell.run("revise", write_duet(shell))
    notes, marks, _ = run_export(shell, "regenerate", 2, "--bars", "5-6", "--pin", "5:2=G2")
    assert [n for n in notes if n not in list_note_tuples(EDITED)] == [
        (4 * BAR_TICKS + QUARTER, 4 * BAR_TICKS + 2 * QUARTER, 43)
    ]
    assert len(notes) == len(EDITED)
    assert MARKS - marks == {Mark("slur", 4 * BAR_TICKS, 4 * BAR_TICKS + QUARTER)}


def export_document(shell, voice_id, *options):
    (row,) = shell.read_rows("export", "--voice", voice_id, "--out", "exports", *options)
    return parse_document((shell.directory / row["file"]).read_bytes())


def revise_document(shell, root, *options):
    """Run `revise` on `root`; return its stderr."""
    (shell.directory / "mine.musicxml").write_bytes(etree.tostring(root))
    return shell.run("revise", "mine.musicxml", *options).stderr


def add_direction(root, sign, *, part=1, bar=3):
    direction = f"<direction><direction-type>{sign}</direction-type></direction>"
    root.find(f"part[{part}]/measure[{bar}]/note").addprevious(etree.fromstring(direction))


def change_last_note(root):
    """Change the letter of the second voice's last note."""
    step = root.findall("part")[-1].findall(".//step")[-1]
    step.text = "B" if step.text == "D" else "D"


def test_a_round_trip_through_musescore_changes_only_what_the_user_changed(shell):
    shell.run("generate", "Air.abc", "--params", "lowest-note")
    roots = {
        "plain": export_document(shell, 2),
        "annotated": export_document(shell, 2, "--numerals", "--realize"),
        "viola": export_document(shell, 2, "--solo", "viola", "--second", "viola"),
        "marked": export_document(shell, 2),
        "edited": parse_document((shell.directory / write_duet(shell)).read_bytes()),
    }
    for sign in (METRONOME, "<rehearsal>A</rehearsal>", "<words>rit.</words>"):
        add_direction(roots["marked"], sign)
    for name, root in roots.items():
        (shell.directory / f"{name}.xml").write_bytes(etree.tostring(root))
    conversions = [{"in": f"{name}.xml", "out": f"{name}.mxl"} for name in roots]
    (shell.directory / "conversions.json").write_text(json.dumps(conversions))
    env = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(shell.directory)}
    command = [require_program("musescore3"), "--job", "conversions.json"]
    subprocess.run(command, cwd=shell.directory, env=env, check=True, capture_output=True)

    for name in ("plain", "annotated"):
        assert "voice 2 with no change" in shell.run("revise", f"{name}.mxl").stderr
    for name in ("viola", "marked"):
        shell.run("revise", f"{name}.mxl")
    notes, marks, _ = run_export(shell, "revise", "edited.mxl", "--out", "again")
    assert (notes, marks) == (list_note_tuples(EDITED), MARKS)
    viola, marked, edited = query_voices(shell, "parent_id, change")[2:]
    assert viola == (2, "transposed by +12 semitones and arranged for viola, from viola.mxl")
    assert marked == (2, "edited the solo in bar 3, from marked.mxl")
    assert (edited[0], edited[1][:15]) == (1, "edited bars 1-8")
    texts = export_document(shell, 4).xpath("part[1]/measure[3]/direction//text()")
    assert {"66", "A", "rit."} <= set(texts)


def delete_repeats(root):
    etree.strip_elements(root, "repeat")


def rename_solo_part(root):
    root.find(".//part-name").text = "Anna"


def set_printed_title(root):
    credit = '<credit><credit-words justify="center">For Anna</credit-words></credit>'
    root.find("part-list").addprevious(etree.fromstring(credit))


SOLO_EDITS = {
    "//per-minute = 66": partial(add_direction, sign=METRONOME),
    "//rehearsal = 'A'": partial(add_direction, sign="<rehearsal>A</rehearsal>"),
    "part[1]//words = 'rit.'": partial(add_direction, sign="<words>rit.</words>"),
    "not(//repeat)": delete_repeats,
    "//part-name = 'Anna'": rename_solo_part,
    "movement-title = 'For Anna'": set_printed_title,
}


def test_each_change_to_the_score_is_an_edit_and_is_kept_beside_a_note_edit(shell):
    shell.run("generate", "Air.abc", "--params", "lowest-note")
    original, root = export_document(shell, 2), export_document(shell, 2)
    assert not any(map(original.xpath, SOLO_EDITS))
    for edit in SOLO_EDITS.values():
        edit(root)
        assert "is an edit of voice" in revise_document(shell, root)
    change_last_note(root)
    assert "Voice 9 is an edit of voice 8: edited bar 4, from" in revise_document(shell, root)
    exported = export_document(shell, 9)
    assert [path for path in SOLO_EDITS if not exported.xpath(path)] == []
    assert "voice 2 with no change" in revise_document(shell, original)


def test_an_edit_of_notes_and_marks_stores_no_copy_of_the_solo(shell):
    root = export_document(shell, 1, "--numerals")
    change_last_note(root)
    add_direction(root, "<dynamics><pp/></dynamics>", part=2)
    revise_document(shell, root)
    assert shell.read_rows("sql", "SELECT document FROM lines") == [{"document": None}] * 2


@pytest.mark.parametrize("options", [("--solo", "violin"), ("--transpose", "-2")])
def test_a_transposed_duet_is_stored_as_an_edit_in_the_key_of_its_piece(shell, options):
    root = export_document(shell, 1, *options)
    change_last_note(root)
    assert "Voice 2 is an edit of voice 1: transposed" in revise_document(shell, root)
    assert query_voices(shell, "piece, edited_bars") == [("Menuet", None), ("Menuet", "8")]
    query = "SELECT onset, midi FROM voice_notes WHERE voice_id = {} ORDER BY onset"
    original, edited = (shell.read_rows("sql", query.format(voice)) for voice in (1, 2))
    assert original[:-1] == edited[:-1]
    assert original[-1] != edited[-1]


def test_the_part_alone_finds_its_voice_and_its_tempo_and_repeats_apply_to_the_duet(shell):
    shell.run("generate", "Air.abc", "--params", "lowest-note")
    root = export_document(shell, 2)
    remove_parts(root, [0])
    assert "voice 2 with no change" in revise_document(shell, root)
    add_direction(root, METRONOME)
    delete_repeats(root)
    assert "Voice 3 is an edit of voice 2" in revise_document(shell, root)
    duet = export_document(shell, 3)
    assert duet.xpath("count(part) = 2 and part[1]//per-minute = 66 and not(//repeat)")


def test_a_corrected_solo_is_printed_with_the_voice(shell):
    name = write_duet(shell, MENUET.replace("C4 E4 C4", "C4 G4 C4"))
    assert "edited the solo in bar 6" in shell.run("revise", name).stderr
    assert 67 in run_export(shell, "export", "--voice", 2)[2].notes.midi
    assert 67 in run_export(shell, "regenerate", 2, "--bars", "3", "--pin", "3:1=E2")[2].notes.midi
    assert 67 not in run_export(shell, "export", "--voice", 1)[2].notes.midi


def test_an_unrelated_duet_is_imported_with_no_parent(shell):
    (shell.directory / "theirs.xml").write_bytes(build_tune_xml(MENUET, " | ".join(["D3*3"] * 8)))
    (shell.directory / "new").mkdir()
    (shell.directory / "new/Menuet.xml").write_bytes(build_tune_xml("B3*3 | C4*3", "G2*3 | A2*3"))
    for name in ("theirs.xml", "new/Menuet.xml"):
        shell.run("revise", name)
    assert query_voices(shell, "piece, parent_id") == [("Menuet", None)] * 2 + [("Menuet-2", None)]
    shell.run("regenerate", 3, "--bars", "1")
    assert query_voices(shell, "engine, parent_id")[-1] == ("counterpoint", 3)


def test_revising_from_a_trio_keeps_the_added_part(shell):
    lower = [" | ".join([f"{note}*3"] * 8) for note in ("D3", "G2")]
    (shell.directory / "trio.xml").write_bytes(build_tune_xml(MENUET, *lower))
    shell.run("generate", "trio.xml", "--part", 1, "--params", "lowest-note")
    assert "added a part" in shell.run("revise", "trio.xml", "--voice", 1).stderr
    score = run_export(shell, "export", "--voice", 3)[2]
    assert [set(score.select_part(part).notes.midi) for part in (1, 2)] == [{50}, {43}]


def test_an_unknown_part_alone_needs_its_voice_and_another_piece_is_refused(shell):
    (shell.directory / "part.xml").write_bytes(build_tune_xml(" | ".join(["G2*3"] * 8)))
    (shell.directory / "short.xml").write_bytes(build_tune_xml("B3*3", "G2*3"))
    assert "--voice N" in shell.read_error("revise", "part.xml")
    assert "bars are not those of Menuet" in shell.read_error("revise", "short.xml", "--voice", 1)
    assert "with no second voice" in shell.read_error("revise", "Menuet.musicxml", "--voice", 1)
    notes, _, score = run_export(shell, "revise", "part.xml", "--voice", 1, "--out", "again")
    assert (len(score.parts), {midi for *_, midi in notes}) == (2, {43})
    assert query_voices(shell, "pins")[-1] == ("[]",)


def test_generate_rejects_a_duet_and_evaluate_scores_its_second_part(shell):
    name = write_duet(shell)
    assert "`revise` stores that voice" in shell.read_error("generate", name, "--part", 1)
    metrics = shell.read_rows("evaluate", name, "--part", 1)
    assert (
        metrics
        == shell.read_rows("evaluate", "--voice", 2)
        != shell.read_rows("evaluate", "--voice", 1)
    )
    assert query_voices(shell, "piece, parent_id") == [("Menuet", None), ("Menuet", 1)]


def test_voices_are_named_starred_and_removed(shell):
    shell.run("revise", write_duet(shell))
    shell.run("regenerate", 2, "--bars", "3", "--pin", "3:1=E2")
    shell.run("voices", "rename", 2, "Für Anna")
    shell.run("voices", "star", 2)
    (starred,) = shell.read_rows("voices", "list", "Menuet", "--starred")
    assert (starred["voice"], starred["name"], starred["parent"]) == (2, "Für Anna", 1)
    assert "Für Anna; starred" in shell.run("voices", "remove", 2, "--yes").stderr
    assert query_voices(shell, "id, parent_id") == [(1, None), (3, 1)]
    assert Mark("down-bow", 0) in run_export(shell, "export", "--voice", 3)[1]
    shell.run("voices", "remove", 3, "--yes")
    assert shell.read_rows("sql", "SELECT count(*) AS n FROM lines") == [{"n": 1}]
    assert shell.read_rows("revise", "edited.musicxml")[0]["voice"] == 4


def test_of_two_copies_of_a_solo_the_one_with_the_most_similar_voice_is_chosen(shell):
    shell.run("import", "Menuet.musicxml", "--corpus", "other")
    shell.run("generate", "other/Menuet", "--instrument", "violin")
    assert "Voice 3 is an edit of voice 1" in shell.run("revise", write_duet(shell)).stderr
