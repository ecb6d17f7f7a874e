"""Writing output files without overwriting the user's files."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from analysis.errors import UserError
from app.files import OutputDirectory, write_file
from app.services.connection import connect_database
from store.queries.sources import save_source


def write_output(directory, content, request, database=None, suffixes=(".xml",)):
    files = dict.fromkeys(suffixes, content)
    return OutputDirectory(directory, database).write_files("Gigue", files, request=request)[0].name


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture(params=["links", "no links"])
def out_directory(request, tmp_path, monkeypatch):
    def fail_link(*_):
        raise OSError(errno.EPERM, "no links here")

    if request.param == "no links":
        monkeypatch.setattr(os, "link", fail_link)
    return tmp_path / "out"


def test_a_repeated_request_replaces_its_own_file_and_no_other(out_directory, caplog):
    assert write_output(out_directory, b"first", "solo") == "Gigue.xml"
    assert not caplog.messages
    for content in (b"second", b"second", b"second again"):
        assert write_output(out_directory, content, "second") == "Gigue-2.xml"
    assert read_directory(out_directory) == {"Gigue.xml": b"first", "Gigue-2.xml": b"second again"}
    assert "Gigue.xml, which holds something else, and wrote Gigue-2.xml" in caplog.messages[0]


def test_an_edited_or_copied_file_is_kept_and_all_suffixes_get_a_new_stem(out_directory):
    suffixes = (".pdf", ".xml")
    write_output(out_directory, b"ours", 1, suffixes=suffixes)
    (out_directory / "Gigue.xml").write_bytes(b"ours, edited")
    (out_directory / "Gigue-2.pdf").write_bytes(b"ours")
    assert write_output(out_directory, b"newer", 1, suffixes=suffixes) == "Gigue-3.pdf"
    assert read_directory(out_directory) == {
        "Gigue.pdf": b"ours",
        "Gigue.xml": b"ours, edited",
        "Gigue-2.pdf": b"ours",
        "Gigue-3.pdf": b"newer",
        "Gigue-3.xml": b"newer",
    }


def test_an_output_that_became_an_input_stays(tmp_path):
    database = connect_database(f"sqlite:///{tmp_path}/store.db")
    write_output(tmp_path, b"ours", 1, database)
    with database.write() as connection:
        save_source(connection, b"ours")
    assert write_output(tmp_path, b"newer", 1, database) == "Gigue-2.xml"


def test_symlinks_and_directories_are_not_replaced(tmp_path):
    (tmp_path / "Gigue.xml").symlink_to("nowhere")
    (tmp_path / "Gigue-2.xml").mkdir()
    assert write_output(tmp_path, b"ours", 1) == "Gigue-3.xml"
    with pytest.raises(UserError, match="is not a file"):
        write_file(tmp_path / "Gigue-2.xml", b"ours", request=1)


def test_without_a_state_directory_no_file_is_overwritten_or_duplicated(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    names = [write_output(tmp_path, content, 1) for content in (b"ours", b"ours", b"newer")]
    assert names == ["Gigue.xml", "Gigue.xml", "Gigue-2.xml"]


def test_concurrent_commands_each_write_a_complete_file_set(tmp_path):
    def write_file_set(number):
        request = number % 6
        suffixes = (".xml", ".pdf", ".mid")[:: 1 if request % 2 else -1]
        return request, write_output(tmp_path, bytes([request]) * 1000, request, suffixes=suffixes)

    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(write_file_set, range(24)))
    for request, name in written:
        for suffix in (".xml", ".pdf", ".mid"):
            assert (tmp_path / name).with_suffix(suffix).read_bytes() == bytes([request]) * 1000


def test_a_write_that_fails_halfway_leaves_the_old_file_and_names_it(tmp_path):
    def raise_disk_full(temp_path):
        temp_path.write_bytes(b"ha")
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write_file(tmp_path / "store.dump", b"whole", request="backup")
    with pytest.raises(OSError, match=r"No space left.*store\.dump"):
        write_file(path, raise_disk_full, request="backup")
    assert read_directory(tmp_path) == {"store.dump": b"whole"}
