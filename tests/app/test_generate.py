"""`generate`, `regenerate` and `export`, as a user runs them."""

import pytest

from analysis.io.load import load_score
from tests.support.commands import InProcessShell, Shell
from tests.support.tunes import MENUET, build_tune, build_tune_xml

OTHER_TUNE = "D4 C4 B3 | A3 B3 C4 | B3 A3 F#3 | G3*3"


@pytest.fixture
def shell(tmp_path):
    return InProcessShell(tmp_path, f"sqlite:///{tmp_path}/.store/store.db")


@pytest.fixture
def process_shell(shell):
    """A shell that starts a subprocess, for behaviour that an in-process call does not show."""
    return Shell(shell.directory, shell.url)


@pytest.fixture
def menuet(shell):
    path = shell.directory / "menuet.musicxml"
    path.write_bytes(build_tune_xml(MENUET))
    return path


def read_pitches(path, part):
    return load_score(path).select_part(part).notes.midi.tolist()


def list_filenames(directory):
    return sorted(path.name for path in directory.iterdir() if path.is_file())


def test_the_second_voice_is_the_last_part_and_a_seed_repeats(shell, process_shell, menuet):
    process_shell.run("generate", menuet, "--seed", 4, "--out", "first")
    shell.url += ".other"
    shell.run("generate", menuet, "--seed", 4, "--out", "second")
    first, second = (shell.directory / out / "menuet.musicxml" for out in ("first", "second"))
    assert read_pitches(first, 0) == build_tune(MENUET).notes.midi.tolist()
    assert read_pitches(first, 1)[-1] % 12 == 7
    assert first.read_bytes() == second.read_bytes()


def test_each_invalid_file_gets_a_one_line_error_and_the_rest_finish(shell, menuet):
    (shell.directory / "empty.musicxml").touch()
    (shell.directory / "cut.musicxml").write_bytes(menuet.read_bytes()[:500])
    invalid_files = ["missing.musicxml", "empty.musicxml", "cut.musicxml"]
    lines = shell.run(
        "generate", *invalid_files, menuet, "--params", "paper", status=1
    ).stderr.splitlines()
    assert [line.split(": ")[1] for line in lines] == invalid_files
    assert list_filenames(shell.directory / "out") == ["menuet.musicxml"]


def test_two_inputs_with_the_same_stem_get_distinct_outputs(shell, menuet):
    (shell.directory / "more").mkdir()
    (shell.directory / "more" / "Menuet.XML").write_bytes(build_tune_xml(OTHER_TUNE))
    for _ in range(2):
        shell.run("generate", menuet, "more", "--params", "paper")
        assert list_filenames(shell.directory / "out") == ["Menuet-2.musicxml", "menuet.musicxml"]
    assert (
        read_pitches(shell.directory / "out/Menuet-2.musicxml", 0)
        == build_tune(OTHER_TUNE).notes.midi.tolist()
    )


def test_no_file_of_the_users_is_overwritten(shell, menuet):
    original = menuet.read_bytes()
    shell.run("generate", menuet, "--params", "paper", "--out", ".")
    duet = shell.directory / "menuet-2.musicxml"
    written = duet.read_bytes()
    shell.run("import", duet, "--corpus", "duets")
    shell.run("generate", "duets/menuet-2", "--part", 1, "--params", "paper", "--out", ".")
    (shell.directory / "menuet.mid").write_bytes(b"a recording")
    shell.run("export", "--voice", 1, "--to", "midi", "--out", ".")
    assert (menuet.read_bytes(), duet.read_bytes()) == (original, written)
    assert (shell.directory / "menuet.mid").read_bytes() == b"a recording"
    assert {"menuet-2-2.musicxml", "menuet-2.mid"} < set(list_filenames(shell.directory))


def test_several_versions_and_seeds_are_named_in_the_files(shell, menuet):
    shell.run("import", menuet, "--corpus", "mine")
    shell.run(
        "generate", "menuet", "--params", "paper", "--params", "paper-intended", "--seed", "1-2"
    )
    assert list_filenames(shell.directory / "out") == [
        f"menuet.{version}@2.seed{seed}.musicxml"
        for version in ("paper-intended", "paper")
        for seed in (1, 2)
    ]


def test_a_queued_run_is_exported_later(shell, menuet):
    run = shell.run("generate", menuet, "--params", "paper", "--no-wait").stdout.strip()
    assert "have not finished" in shell.read_error("export", run)
    shell.run("jobs", "wait", run)
    (row,) = shell.read_rows("export", run, "--out", "later")
    assert len(load_score(shell.directory / row["file"]).parts) == 2


def test_a_book_holds_a_suite(shell):
    for number, (dance, notes) in enumerate([("Menuet I", MENUET), ("Menuet II", OTHER_TUNE)], 1):
        content = build_tune_xml(notes, title=f"../Suite: {dance}")
        (shell.directory / f"suite_{number}.musicxml").write_bytes(content)
    shell.run("generate", ".", "--params", "paper", "--to", "pdf,midi", "--book")
    assert list_filenames(shell.directory / "out") == [
        "_Suite.mid",
        "_Suite.part.pdf",
        "_Suite.pdf",
    ]


def test_regenerating_makes_a_new_voice_each_time(shell, menuet):
    (first,) = shell.read_rows("generate", menuet)
    edits = [shell.read_rows("regenerate", first["voice"], "--bars", "3-6")[0] for _ in range(2)]
    assert len({row["voice"] for row in (first, *edits)}) == 3
    pin = ("--bars", "3-4", "--pin", "6:1=C3")
    assert "6:1 lies outside bars 3-4" in shell.read_error("regenerate", first["voice"], *pin)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "docx"], "unknown format 'docx'"),
        (["--params", "nothing"], "no parameter version 'nothing'"),
        (["--params", "continuo"], "writes no second voice"),
        (["--corpus", "nothing"], "no corpus 'nothing'"),
        (["--seed", "x"], "is not a seed"),
        (["--pin", "40:1=G2"], "there is no bar 40"),
        (["--out", "menuet.musicxml"], "menuet.musicxml: "),
    ],
)
def test_an_invalid_request_gets_a_one_line_error(shell, menuet, arguments, message):
    assert message in shell.read_error("generate", menuet, *arguments)


def test_a_file_that_is_not_a_database_is_not_modified(shell, menuet):
    shell.url = f"sqlite:///{menuet}"
    assert "cannot use the database" in shell.read_error("params", "list")
    assert menuet.read_bytes() == build_tune_xml(MENUET)


def test_exported_parameters_do_not_replace_a_score(process_shell, menuet):
    assert (
        "wrote menuet-2" in process_shell.run("params", "export", "paper", "--out", menuet).stderr
    )
    assert menuet.read_bytes() == build_tune_xml(MENUET)


def test_a_name_with_invalid_unicode_gets_a_one_line_error(process_shell):
    assert "not valid text" in process_shell.read_error(
        "params", "derive", "\udcff", "--name", "a", "--set", "b=1"
    )


def test_the_jobs_of_a_fit_report_a_shared_error_once(shell, menuet):
    shell.run("import", menuet, "--corpus", "solo")
    assert "is a solo" in shell.read_error("fit", "line", "--corpus", "solo", "--name", "mine")


def test_a_finished_command_leaves_the_database_in_one_file(process_shell, menuet):
    process_shell.run("generate", menuet, "--seed", "1-4", "--params", "paper")
    assert list_filenames(process_shell.directory / ".store") == ["store.db"]
