"""The `reveal` command and the rows that it stores."""

import mido
import pytest
from sqlalchemy import update

from analysis.implied_voices.table import STREAM_COLOURS, STREAM_NAMES
from analysis.io.load import load_score, parse_document
from analysis.rendering.phrases import PHRASE_START_ATTRIBUTE
from analysis.score.table import QUARTER
from app.services.connection import connect_database
from store.tables.analyses import analyses
from tests.support.commands import InProcessShell
from tests.support.tunes import MENUET, build_tune_xml

FIGURES = ("G2 D3 B3 D3", "G2 E3 C4 E3", "G2 F#3 C4 F#3")
BROKEN_CHORDS = (
    "|".join(" ".join(f"{name}*1/2" for name in 2 * figure.split()) for figure in FIGURES)
    + "| G2+G3+B3*4"
)
STREAMS_QUERY = "SELECT onset, midi, line, held, moved FROM implied_voices ORDER BY position"


def make_shell(directory, url):
    (directory / "broken.musicxml").write_bytes(build_tune_xml(BROKEN_CHORDS, time="4/4"))
    return InProcessShell(directory, url)


@pytest.fixture
def cli(tmp_path):
    return make_shell(tmp_path, f"sqlite:///{tmp_path}/store.db")


def read_staves(path):
    """Return each part's notes as (onset, pitch, duration), keyed by part name."""
    score = load_score(path)
    notes = score.notes
    rows = list(zip(notes.onset / QUARTER, notes.midi, notes.duration / QUARTER, strict=True))
    return {
        part.name: [row for row, in_part in zip(rows, notes.part == index, strict=True) if in_part]
        for index, part in enumerate(score.parts)
    }


def fetch_staves(cli):
    rows = cli.read_rows("sql", STREAMS_QUERY)
    streams = {
        name.title(): [(r["onset"], r["midi"], r["held"]) for r in rows if r["line"] == name]
        for name in STREAM_NAMES[::-1]
    }
    return {name: notes for name, notes in streams.items() if notes}


def read_midi_pitches(path):
    return {m.note for track in mido.MidiFile(path).tracks for m in track if m.type == "note_on"}


def test_three_views(cli):
    cli.run("reveal", "broken.musicxml", "--to", "musicxml,pdf,midi")
    out = cli.directory / "out"
    for view in ("", ".solo", ".texture"):
        assert (out / f"broken.voices{view}.pdf").read_bytes().startswith(b"%PDF")
        assert read_midi_pitches(out / f"broken.voices{view}.mid") >= {43, 50, 59}
    solo, streams = read_staves(cli.directory / "broken.musicxml"), fetch_staves(cli)
    assert len(streams) == 3
    parts = {path.suffixes[-2][1:] for path in out.glob("broken.voices.texture.*.pdf")}
    assert parts == {*map(str.lower, streams), "part"}
    assert len(list(out.glob("*.pdf"))) == 3 + len(parts)
    assert read_staves(out / "broken.voices.solo.musicxml") == solo
    assert list(read_staves(out / "broken.voices.musicxml").items()) == list(
        (solo | streams).items()
    )
    assert list(read_staves(out / "broken.voices.texture.musicxml")) == [*streams, "Second voice"]
    coloured = parse_document((out / "broken.voices.solo.musicxml").read_bytes())
    assert [note.get("color") for note in coloured.iter("note")] == [
        STREAM_COLOURS[STREAM_NAMES.index(row["line"])]
        for row in cli.read_rows("sql", STREAMS_QUERY)
    ]


@pytest.mark.parametrize(("view", "suffix"), [("solo", ".solo"), ("open", "")])
def test_a_stream_is_soloed_or_muted(cli, view, suffix):
    for option, expected in (("--only", {43}), ("--mute", {50, 52, 54, 55, 59, 60})):
        arguments = "--view", view, "--to", "midi", option, "bass", "--out", option[2:]
        cli.run("reveal", "broken.musicxml", *arguments)
        assert (
            read_midi_pitches(cli.directory / option[2:] / f"broken.voices{suffix}.mid") == expected
        )


def test_a_move_applies_to_every_output_and_survives_reanalysis(tmp_path, database_url):
    cli = make_shell(tmp_path, database_url)
    open_score = "reveal", "broken", "--view", "open"
    cli.run("reveal", "broken.musicxml")
    original = cli.read_rows("sql", STREAMS_QUERY)
    cli.run(*open_score, "--move", "1:1.5=bass")
    moved = cli.read_rows("sql", STREAMS_QUERY)
    assert [(row["onset"], row["line"]) for row in moved if row["moved"]] == [(0.5, "bass")]
    assert (original[0]["held"], moved[0]["held"]) == (2, 0.5)
    assert read_staves(tmp_path / "out/broken.voices.musicxml")["Bass"] == fetch_staves(cli)["Bass"]

    database = connect_database(database_url)
    with database.write() as connection:
        connection.execute(update(analyses).values(revision=0))
        connection.exec_driver_sql("DELETE FROM implied_notes")
    database.engine.dispose()
    assert cli.read_rows("sql", STREAMS_QUERY) == moved
    cli.run(*open_score, "--move", "1:1.5=auto")
    assert cli.read_rows("sql", STREAMS_QUERY) == original


def test_a_corrected_file_keeps_the_moves(cli):
    cli.run("reveal", "broken.musicxml", "--view", "open", "--move", "1:1.5=bass")
    corrected = build_tune_xml(BROKEN_CHORDS.replace("G2+G3+B3", "G2+D3+B3"), time="4/4")
    (cli.directory / "broken.musicxml").write_bytes(corrected)
    cli.run("import", "broken.musicxml", "--corpus", "files")
    assert [row["onset"] for row in cli.read_rows("sql", STREAMS_QUERY) if row["moved"]] == [0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--view", "closed"), "unknown view"),
        (("--mute", "descant"), "no line is called 'descant'"),
        (("--move", "1:1=descant"), "is not a move"),
        (("--move", "1:1.25=alto"), "no note begins"),
        (("--move", "9:1=alto"), "no bar 9"),
        (("--move", "4:1=alto"), "has G2, G3, B3: name one"),
        (("--view", "open", "--to", "midi", "--only", "second"), "nothing is left to hear"),
    ],
)
def test_invalid_options_are_rejected(cli, options, message):
    assert message in cli.read_error("reveal", "broken.musicxml", *options)
    assert not list(cli.directory.glob("out/*"))


def test_one_part_of_several(cli):
    (cli.directory / "two.xml").write_bytes(build_tune_xml("D4*3 |" * 7 + "B3*3", MENUET))
    assert "--part" in cli.read_error("reveal", "two.xml", "broken.musicxml")
    assert (cli.directory / "out/broken.voices.texture.musicxml").exists()
    cli.run("reveal", "two.xml", "--part", 2, "--view", "open")
    assert list(read_staves(cli.directory / "out/two.voices.musicxml"))[:2] == ["Line 2", "Soprano"]


def test_ties_grace_notes_and_a_transposing_instrument_are_coloured(cli):
    grace = b"<note><grace/><pitch><step>C</step><octave>4</octave></pitch></note>"
    down = b"<transpose><diatonic>-4</diatonic><chromatic>-7</chromatic></transpose></attributes>"
    notes = (
        build_tune_xml("G2+B3*3 | G2+B3*3")
        .replace(b"</attributes>", down + grace)
        .split(b"</note>")
    )
    for index, kind in ((1, b"start"), (3, b"stop")):
        notes[index] += b'<tie type="%s"/>' % kind
    (cli.directory / "horn.xml").write_bytes(b"</note>".join(notes))
    cli.run("reveal", "horn.xml", "--view", "solo")
    root = parse_document((cli.directory / "out/horn.voices.solo.musicxml").read_bytes())
    leading, low, high, tied, repeated = (note.get("color") for note in root.iter("note"))
    assert leading == high == repeated != low == tied


def test_numerals_are_printed_in_every_view(cli):
    cli.run("reveal", "broken.musicxml", "--numerals")
    written = list((cli.directory / "out").glob("*.musicxml"))
    assert len(written) == 3
    assert all("<function>" in path.read_text() for path in written)


def test_the_keyboard_view_has_the_texture_within_reach_of_two_hands(cli):
    cli.run("reveal", "broken.musicxml", "--view", "texture,keyboard")
    hands, streams = (
        read_staves(cli.directory / f"out/broken.voices.{view}.musicxml")
        for view in ("keyboard", "texture")
    )
    assert list(hands) == ["Right hand", "Left hand"]
    played, written = (
        {n[:2] for part in score.values() for n in part} for score in (hands, streams)
    )
    assert played == written
    for hand in hands.values():
        for time, pitch, _ in hand:
            assert all(abs(pitch - held) <= 12 for at, held, n in hand if at < time < at + n)


def test_the_phrases_that_guide_line_breaks_stay_out_of_the_musicxml(cli):
    (cli.directory / "twice.xml").write_bytes(build_tune_xml(f"{MENUET} | {MENUET}"))
    cli.run("reveal", "twice.xml", "--view", "solo")
    assert len(cli.read_rows("sql", "SELECT * FROM phrases")) > 1
    assert (
        PHRASE_START_ATTRIBUTE not in (cli.directory / "out/twice.voices.solo.musicxml").read_text()
    )
