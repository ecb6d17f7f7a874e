"""Convert MuseScore's own files to MusicXML by running the installed MuseScore."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.errors import LimitExceededError, ScoreParseError
from analysis.io.xml_parser import MAX_ARCHIVE_MEMBERS, parse_xml
from analysis.score.limits import MAX_FILE_BYTES, check_limit

TIMEOUT_SECONDS = 120.0
# Newest first: a version cannot open the files of a later one.
EXECUTABLE_NAMES = (
    *("mscore4portable", "mscore4", "musescore4", "MuseScore4"),
    "/Applications/MuseScore 4.app/Contents/MacOS/mscore",
    r"C:\Program Files\MuseScore 4\bin\MuseScore4.exe",
    *("mscore", "musescore", "mscore3", "musescore3", "MuseScore3"),
    "/Applications/MuseScore 3.app/Contents/MacOS/mscore",
    r"C:\Program Files\MuseScore 3\bin\MuseScore3.exe",
)
XDG_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR")


def find_musescore() -> str | None:
    return next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)


def convert_with_musescore(executable: str, data: bytes, suffix: str) -> bytes:
    """Return the MusicXML of `data`, a file whose `suffix` is ".mscz" or ".mscx"."""
    if suffix == ".mscz":
        _validate_archive(data)
    elif parse_xml(data).tag != "museScore":
        raise ScoreParseError("not readable as a MuseScore file: it is some other kind of XML")
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        source, output = Path(directory, f"score{suffix}"), Path(directory, "score.musicxml")
        source.write_bytes(data)
        exit_code = _run_with_timeout([executable, "-o", str(output), str(source)], directory)
        if exit_code or not output.exists():
            raise ScoreParseError(
                f"{Path(executable).name} could not convert it (exit code {exit_code}): it is "
                "damaged, or saved by a newer MuseScore; export it as MusicXML"
            )
        check_limit(output.stat().st_size, MAX_FILE_BYTES, "bytes of MusicXML")
        # Without the date, the same file gives the same document on every day.
        return re.sub(rb"<encoding-date>[^<]*</encoding-date>", b"", output.read_bytes())


def _validate_archive(data: bytes) -> None:
    check_limit(data.count(b"PK\x01\x02"), MAX_ARCHIVE_MEMBERS, "files in an archive")
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise ScoreParseError("not readable as a MuseScore file: the archive is damaged") from error
    if not (sizes := [m.file_size for m in members if m.filename.lower().endswith(".mscx")]):
        raise ScoreParseError("not readable as a MuseScore file: the archive holds no .mscx score")
    check_limit(max(sizes), MAX_FILE_BYTES, "bytes unpacked")


def _run_with_timeout(command: list[str], directory: str) -> int:
    """Return the exit code of `command`; kill its process group after `TIMEOUT_SECONDS`."""
    # On Linux, run with no display, and with default settings in place of the user's.
    overrides = {"QT_QPA_PLATFORM": "offscreen", **dict.fromkeys(XDG_VARIABLES, directory)}
    try:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=os.environ | (overrides if sys.platform == "linux" else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise ScoreParseError(
            f"{command[0]} cannot be started: {error.strerror}; export the score as MusicXML"
        ) from error
    try:
        return process.wait(TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise LimitExceededError(
            f"MuseScore timed out after {TIMEOUT_SECONDS:g} s; export the score as MusicXML"
        ) from error
    finally:
        if process.returncode is None:
            if sys.platform != "win32":  # an AppImage runs MuseScore as a child process
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
