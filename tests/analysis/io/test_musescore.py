import subprocess
import time

import pytest

from analysis.errors import LimitExceededError, UserError
from analysis.io import musescore
from analysis.io.load import SCORE_SUFFIXES, convert_to_documents
from app.services.corpus import list_input_files
from tests.analysis.io.snippets import format_onsets, parse_piece
from tests.analysis.io.test_bad_files import make_zip
from tests.support.servers import require_program

ARCHIVE = make_zip({"a.mscx": "<museScore/>"})


@pytest.fixture
def install_script(tmp_path, monkeypatch):
    """Return a function that installs a shell script as the only MuseScore."""
    monkeypatch.setattr(musescore, "EXECUTABLE_NAMES", (str(executable := tmp_path / "mscore"),))

    def write_script(body):
        executable.write_text(f"#!/bin/sh\n{body}\n")
        executable.chmod(0o755)

    return write_script


def test_a_saved_score_is_converted(tmp_path, monkeypatch):
    (source,) = convert_to_documents(b"X:1\nM:2/4\nL:1/4\nK:D\nDF|A2|]\n", "a.abc")
    (tmp_path / "a.musicxml").write_bytes(source)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    command = [require_program("musescore3"), "-o", "a.mscz", "a.musicxml"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    monkeypatch.delenv("QT_QPA_PLATFORM")
    (document,) = convert_to_documents((tmp_path / "a.mscz").read_bytes(), "-a b.MSCZ")
    assert format_onsets(parse_piece(document)) == "0:D4 1:F#4 2:A4"
    assert b"encoding-date" not in document


def test_a_directory_gives_the_export_of_a_score_in_place_of_its_mscz(tmp_path):
    for name in ("air.mscz", "air.mxl", "jig.mscz"):
        (tmp_path / name).touch()
    files = list_input_files(tmp_path, SCORE_SUFFIXES)
    assert [file.name for file in files] == ["air.mxl", "jig.mscz"]


def test_without_musescore_the_message_asks_for_musicxml(install_script):
    with pytest.raises(UserError, match=r"\.mscz is a notation program's own format; export it"):
        parse_piece(ARCHIVE, "a.mscz")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (ARCHIVE, r"mscore could not convert it \(exit code 3\)"),
        (ARCHIVE[:-30], "the archive is damaged"),
        (make_zip({"a.txt": "a"}), r"holds no \.mscx"),
    ],
)
def test_a_failure_names_its_cause(install_script, data, message):
    install_script("exit 3")
    with pytest.raises(UserError, match=message):
        parse_piece(data, "a.mscz")


def test_a_timeout_kills_musescore_and_its_children(install_script, tmp_path, monkeypatch):
    install_script(f"(sleep 0.5; touch {tmp_path}/finished) & wait")
    monkeypatch.setattr(musescore, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(LimitExceededError, match=r"timed out after 0\.1 s"):
        parse_piece(ARCHIVE, "a.mscz")
    time.sleep(0.6)
    assert not (tmp_path / "finished").exists()
