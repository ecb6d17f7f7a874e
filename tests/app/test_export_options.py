"""The command-line options for page layout, audio and other instruments."""

import os
import subprocess

import pytest

from analysis.figured_bass.musicxml import write_figures
from analysis.figured_bass.notation import Figure, add_extension_lines
from analysis.figured_bass.texture import build_texture
from analysis.io.load import parse_document, serialize_xml
from analysis.io.musicxml.reader import read_score
from analysis.score.table import QUARTER
from app.services.export_request import ExportRequest, list_group_options
from tests.analysis.rendering.scores import extract_page_texts, parse_midi_notes, run_poppler
from tests.support.commands import InProcessShell
from tests.support.data import REPOSITORY
from tests.support.servers import require_program
from tests.support.tunes import build_tune_xml

SOLO = "G2 D3 B3 | C2 E3 A3 | D3 F#3 C4 | B3 G3 D3 | C3 D3 D2 | G2*3"


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "my tune.musicxml").write_bytes(build_tune_xml(SOLO, title=""))
    return InProcessShell(tmp_path, f"sqlite:///{tmp_path}/.store/store.db")


def generate_files(shell, *arguments):
    """Run `generate` and return the contents of its output files, keyed by suffix."""
    rows = shell.read_rows("generate", "my tune.musicxml", *arguments)
    return {
        row["file"].split(".", 1)[1]: (shell.directory / row["file"]).read_bytes() for row in rows
    }


def test_a_practice_track_and_a_book_on_letter(shell):
    track = ("--bars", "2-3", "--loop", 2, "--count-in", "--mute", "second", "--pitch", 415)
    solo, clicks = parse_midi_notes(generate_files(shell, "--to", "midi", *track)["mid"])
    assert ([pitch for _, pitch, _ in solo], len(clicks)) == ([36, 52, 57, 50, 54, 60] * 2, 3)
    # The book's subprocesses are then started by a process that has already rendered a PDF.
    assert set(generate_files(shell, "--to", "pdf")) == {"pdf", "part.pdf"}
    files = generate_files(
        shell, "--to", "pdf,midi", "--book", "--page", "letter", "--parts", "score,all"
    )
    assert set(files) == {"pdf", "solo.pdf", "part.pdf", "mid"}
    assert b"(letter)" in run_poppler("pdfinfo", files["solo.pdf"], "-")
    assert "my tune" in extract_page_texts(files["pdf"])[0]


def test_two_violas_play_the_cellos_duet_an_octave_up(shell):
    cellos, violas = (
        read_score(parse_document(generate_files(shell, *arguments)["musicxml"]))
        for arguments in ((), ("--solo", "viola", "--instrument", "viola"))
    )
    assert violas.notes.midi.tolist() == (cellos.notes.midi + 12).tolist()
    assert [part.name for part in violas.parts] == ["Viola", "Viola II"]


def test_a_note_out_of_range_is_reported_by_bar(shell, caplog):
    assert generate_files(shell, "--transpose", -3)
    assert "too low for the violoncello: bars 2, 5" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--bars", "1-2"), "ask for midi, wav or mp3"),
        (("--bars", "1-2", "--to", "midi", "--book"), "not in a book"),
        (("--bars", "5-9", "--to", "midi"), "there is no bar 9"),
        (("--staff-size", 20), "4 to 10 millimetres"),
        (("--transpose", 99), "-36 to 36"),
    ],
)
def test_invalid_export_options_are_rejected(shell, arguments, message):
    assert message in shell.run("generate", "my tune.musicxml", *arguments, status=1).stderr
    assert not list(shell.directory.glob("out/*"))


def test_musescore_reads_the_figures_and_two_cello_programs(shell):
    document = parse_document(generate_files(shell)["musicxml"])
    extended_figures = add_extension_lines((Figure(6, "backslash"), Figure(0, "flat")), 1)
    # The last figure starts partway through its note, after a blank figure.
    figuring = {
        0: extended_figures[0],
        3 * QUARTER: extended_figures[1],
        16 * QUARTER + QUARTER // 2: (Figure(7),),
    }
    write_figures(document, build_texture(read_score(document)), figuring)
    assert document.xpath("//figure[extend and not(figure-number)]")
    assert document.xpath("//figure[not(*)]")
    (shell.directory / "duet.musicxml").write_bytes(serialize_xml(document))
    env = {"HOME": str(shell.directory), "QT_QPA_PLATFORM": "offscreen"}
    command = [require_program("musescore3"), "duet.musicxml", "-o", "duet.mscx"]
    log = subprocess.check_output(
        command, cwd=shell.directory, env=os.environ | env, stderr=subprocess.STDOUT, text=True
    )
    assert "figure" not in log.partition("convert")[2]
    assert (shell.directory / "duet.mscx").read_text().count('<program value="42"/>') == 2


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in (REPOSITORY / "docs").rglob("*.md"))
    flags = [f"`--{option.name.replace('_', '-')}" for option in list_group_options(ExportRequest)]
    assert [flag for flag in flags if flag not in manual] == []
