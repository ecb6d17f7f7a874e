"""A piece keeps its user's work through every correction of its file."""

import random
import threading
from dataclasses import replace

import pytest

from analysis.errors import NotFoundError
from analysis.generation.options import VoiceSpec
from analysis.io.load import load_score
from app.services.implied_voices import apply_move_specs
from app.services.library import remove_pieces
from app.services.voices import find_voice_versions
from tests.analysis.io.snippets import parse_piece
from tests.analysis.io.test_midi import make_midi
from tests.app.library.conftest import OTHER_TUNE, on_sqlite
from tests.app.web.sites import InProcessSite
from tests.support.servers import wait_until
from tests.support.tunes import MENUET, build_tune_xml
from worker.job import Job
from worker.tasks.generation import GeneratePayload, generate_voices

FILE = "scores/Gigue.musicxml"
BARS = MENUET.split(" | ")
NEW_BAR = "E3 F3 C#4"
LABELS = {1: "I", 2: "V7", 3: "I6", 4: "ii", 5: "iii", 6: "IV", 7: "V", 8: "vi"}
MOVES = {(1, 1): "alto", (3, 3): "soprano", (6, 2): "tenor", (7, 3): "soprano"}


def save_bars(library, bars, path=FILE, corpus="mine"):
    return library.add(path, " | ".join(bars), corpus=corpus)


def write_labels(library, labels, name="labels.rntxt"):
    lines = [f"m{bar} G: {roman}" for bar, roman in labels.items()]
    (library.directory / name).write_text("\n".join(["Analyst: Anna", *lines]) + "\n")
    return name


def attach_labels(library, labels, piece=1):
    library.run("analysis", "attach", write_labels(library, labels), "--piece", piece)


def move_notes(library, moves):
    specs = [f"{bar}:{beat}={stream}" for (bar, beat), stream in moves.items()]
    apply_move_specs(library.database, 1, specs)


def read_labels(library):
    rows = library.run_query("SELECT bar, roman FROM harmonies WHERE analyst = 'Anna'")
    return {int(bar): roman for bar, roman in rows}


def read_moves(library):
    rows = library.run_query("""
        SELECT v.bar, v.beat, v.line FROM implied_voices v
        JOIN moved_notes m ON (m.piece_id, m.onset, m.midi) = (v.piece_id, v.onset, v.midi)
    """)
    return {(int(bar), beat): stream for bar, beat, stream in rows}


def read_voice_notes(library, voice):
    query = f"SELECT bar, beat, midi FROM voice_notes WHERE voice_id = {voice} ORDER BY position"
    return [(int(bar), beat, midi) for bar, beat, midi in library.run_query(query)]


def assert_work_is_renumbered(library, numbers):
    """`numbers` maps the original number of each remaining bar to its new number."""
    assert read_labels(library) == {new: LABELS[old] for old, new in numbers.items()}
    moves = {(numbers[bar], beat): s for (bar, beat), s in MOVES.items() if bar in numbers}
    assert read_moves(library) == moves


@pytest.fixture
def annotated(library):
    """A library whose piece 1 has `LABELS` and `MOVES`."""
    save_bars(library, BARS)
    attach_labels(library, LABELS)
    move_notes(library, MOVES)
    return library


def test_labels_moves_and_voices_follow_their_bars_when_one_is_added(annotated):
    generate = "generate", 1, "--analysis", "Anna", "--params", "lowest-note"
    voice = annotated.read_rows(*generate)[0]["voice"]
    annotated.run("voices", "star", voice)
    notes = read_voice_notes(annotated, voice)
    report = save_bars(annotated, [*BARS[:2], NEW_BAR, *BARS[2:]])
    assert "version 2: bar 3 added; kept the labels of Anna; kept 4 moves; kept 1 voice" in report
    numbers = {bar: bar + (bar > 2) for bar in LABELS}
    assert_work_is_renumbered(annotated, numbers)
    assert read_voice_notes(annotated, voice) == [(numbers[bar], *rest) for bar, *rest in notes]
    for voice_id in (voice, annotated.read_rows(*generate)[0]["voice"]):
        query = f"SELECT DISTINCT roman FROM voice_notes WHERE voice_id = {voice_id} AND bar = '7'"
        assert annotated.run_query(query) == [(LABELS[6],)]


def test_the_rest_keeps_its_work_when_bars_are_removed(annotated):
    annotated.run("pieces", "edit", 1, "--title", "Jig", "--licence", "CC0")
    report = save_bars(annotated, BARS[:2] + BARS[3:])
    assert "bar 3 removed; kept the labels of Anna (those of bar 3 stay with version 1)" in report
    assert "kept 3 moves; 1 move stays with version 1" in report
    assert_work_is_renumbered(annotated, {bar: bar - (bar > 3) for bar in LABELS if bar != 3})
    save_bars(annotated, BARS[4:])
    assert_work_is_renumbered(annotated, {5: 1, 6: 2, 7: 3, 8: 4})
    assert annotated.run_query("SELECT id, title, licence FROM pieces") == [(1, "Jig", "CC0")]
    for reference, expected in (("Gigue", "m2 IV"), ("Gigue@1", "m3 I6")):
        (row,) = annotated.read_rows("analysis", "export", reference, "--analyst", "Anna")
        assert expected in (annotated.directory / row["file"]).read_text()
    save_bars(annotated, BARS)
    assert_work_is_renumbered(annotated, {bar: bar for bar in LABELS})


def test_voices_and_moves_survive_a_corrected_note_and_a_new_encoding_date(annotated):
    parent = annotated.voice(1)
    (edit,) = annotated.read_rows("regenerate", parent, "--bars", "2-3", "--pin", "2:1=A2")
    annotated.run("voices", "rename", edit["voice"], "Recital")
    costs = f"SELECT midi, cost, details FROM voice_notes WHERE voice_id = {edit['voice']}"
    expected = annotated.run_query(f"{costs} ORDER BY position")
    report = save_bars(annotated, [*BARS[:5], "C4 D4 C4", *BARS[6:]])
    assert "bar 6 changed; kept the labels of Anna; kept 4 moves; kept 2 voices" in report
    file = annotated.directory / FILE
    date = b"<identification><encoding><encoding-date>2020-01-01</encoding-date></encoding>"
    file.write_bytes(
        file.read_bytes().replace(b"<part-list>", date + b"</identification><part-list>")
    )
    assert "version 3: no note changed" in annotated.run("import", FILE, "--corpus=mine").stderr

    assert read_moves(annotated) == MOVES
    assert annotated.run_query("SELECT piece_id, piece_version FROM voices") == [(1, 3)] * 2
    assert annotated.run_query(f"{costs} ORDER BY position") == expected
    assert "Recital" in InProcessSite(annotated.database).client.get("/pieces/1").text
    (row,) = annotated.read_rows("export", "--voice", edit["voice"], "--out", "corrected")
    solo = load_score(annotated.directory / row["file"]).select_part(0)
    assert solo.notes.midi.tolist() == load_score(file).notes.midi.tolist()


def test_an_unchanged_directory_does_not_undo_a_correction(library):
    library.save(FILE)
    write_labels(library, LABELS, "scores/Gigue.rntxt")
    library.run("import", "scores", "--corpus", "mine")
    attach_labels(library, {2: "viio"})
    assert "Attached" not in library.run("import", "scores", "--corpus", "mine").stderr
    assert read_labels(library) == LABELS | {2: "viio"}
    write_labels(library, LABELS | {8: "I"}, "scores/Gigue.rntxt")
    library.run("import", "scores", "--corpus", "mine")
    assert read_labels(library) == LABELS | {2: "viio", 8: "I"}


def test_two_corrections_hold_and_an_earlier_state_is_restored(library):
    save_bars(library, BARS)
    attach_labels(library, {2: "V7"})
    attach_labels(library, {6: "IV"})
    assert read_labels(library) == {2: "V7", 6: "IV"}
    save_bars(library, [NEW_BAR, *BARS])
    first, second = library.read_rows("pieces", "labels", "Gigue")
    assert (first["current"], second["current"], second["files"]) == (False, True, 2)
    library.run("pieces", "labels", "Gigue", "--restore", first["state"])
    assert read_labels(library) == {3: "V7"}
    site = InProcessSite(library.database)
    assert f"label-states/{second['state']}/restore" in site.client.get("/pieces/1").text
    site.post(f"/pieces/1/label-states/{second['state']}/restore")
    assert read_labels(library) == {3: "V7", 7: "IV"}
    assert "no label state 99" in library.read_error("pieces", "labels", 1, "--restore", 99)


def test_a_correction_finds_its_piece_after_a_move_or_a_rename(annotated):
    (annotated.directory / "scores").rename(annotated.directory / "moved")
    save_bars(annotated, [*BARS, NEW_BAR], "moved/Gigue.musicxml")
    annotated.run("corpus", "rename", "mine", "ours")
    assert "Gigue is in ours" in save_bars(annotated, BARS[:7], "moved/Gigue.musicxml")
    annotated.run("pieces", "rename", "Gigue", "Jig")
    (annotated.directory / "moved/Gigue.musicxml").unlink()
    save_bars(annotated, [NEW_BAR, *BARS], "moved/Jig.musicxml", corpus="ours")
    query = "SELECT id, corpus, name, version_number FROM pieces"
    assert annotated.run_query(query) == [(1, "ours", "Jig", 4)]
    assert_work_is_renumbered(annotated, {bar: bar + 1 for bar in LABELS})


def test_a_midi_file_keeps_its_upbeat(library):
    def import_midi(last_note, *options):
        abc = f"X:1\nM:3/4\nL:1/8\nK:G\nD2|G4 AB|A4 FD|G2B2d2|d4 cB|c2A2F2|G2B2E2|{last_note}4|"
        score = parse_piece(abc, "a.abc")
        score = replace(score, bars=replace(score.bars, offset=0 * score.bars.offset))
        (library.directory / "a.mid").write_bytes(make_midi(score))
        library.run("import", "a.mid", "--corpus", "mine", *options)
        query = "SELECT version_number, beat FROM pieces JOIN notes ON piece_id = id AND onset = 0"
        return library.run_query(query)

    assert import_midi("G", "--upbeat", "1/8") == import_midi("G") == [(1, 3.5)]
    assert import_midi("B") == [(2, 3.5)]


def test_a_tune_keeps_its_labels_when_another_joins_its_file(library):
    first = "X:1\nT:One\nM:4/4\nL:1/8\nK:G\nGABc dedB|A8|\n\n"
    second = "X:2\nT:Two\nM:4/4\nL:1/8\nK:D\nDFAF dAFD|E8|\n\n"
    for text in (first, first + second, second + first):
        (library.directory / "book.abc").write_text(text)
        library.run("import", "book.abc", "--corpus", "mine")
        if text == first:
            attach_labels(library, {1: "I", 2: "V"})
        assert read_labels(library) == {1: "I", 2: "V"}
    assert library.names() == ["Two", "book"]
    library.run("pieces", "remove", "book", "--yes")
    assert library.run_query("SELECT name FROM piece_records") == [("Two",)]
    assert library.run_query("SELECT count(*) FROM sources") == [(2,)]


def test_removed_labels_and_undone_moves_do_not_return_with_an_earlier_file(annotated):
    save_bars(annotated, [NEW_BAR, *BARS])
    annotated.run("analysis", "remove", 1, "--analyst", "Anna", "--yes")
    move_notes(annotated, {(2, 1): "auto", (4, 3): "auto", (7, 2): "auto"})
    assert "is back at version 1" in save_bars(annotated, BARS)
    assert (read_labels(annotated), read_moves(annotated)) == ({}, {(7, 3): "soprano"})
    assert annotated.run_query("SELECT bar FROM implied_voices WHERE moved") in ([], [("7",)])


def test_an_excerpt_and_other_music_are_separate_pieces(library):
    site = InProcessSite(library.database)
    whole = site.upload()
    site.generate_voices(whole, params=["lowest-note"])
    excerpt = site.upload(build_tune_xml(" | ".join(BARS[:6])))
    library.run("pieces", "remove", excerpt, "--yes")
    assert library.run_query("SELECT piece_id, superseded FROM voices") == [(whole, False)]
    save_bars(library, BARS)
    assert "stored as Gigue-2" in library.add(FILE, OTHER_TUNE)
    assert library.names() == ["Gigue", "Gigue-2", "menuet"]


def test_a_removal_names_the_work_of_every_version_once(annotated):
    annotated.run("voices", "rename", annotated.voice(1), "Recital")
    save_bars(annotated, BARS[:4])
    expected = (
        "1 piece, 1 earlier version, 1 voice [including voice 1 (Menuet; Recital; paper@",
        "1 analysis [the labels of Anna on Gigue] and 4 moved notes",
    )
    page = InProcessSite(annotated.database).client.get("/pieces/1/edit").text
    report = annotated.run("corpus", "remove", "mine", "--yes").stderr
    assert all(text in page and text in report for text in expected), report
    assert annotated.run_query("SELECT count(*) FROM sources") == [(0,)]


@on_sqlite
def test_the_api_reports_an_import_and_lists_the_versions(library):
    site = InProcessSite(library.database)
    piece = site.upload()
    content = build_tune_xml(" | ".join([*BARS, NEW_BAR]))
    run = site.client.post("/api/pieces?name=menuet.musicxml", content=content).json()
    results = site.wait_for_results(run)
    assert results["imported"] == {"added": 0, "updated": 1, "unchanged": 0}
    assert results["remarks"] == ["menuet.musicxml: menuet is now at version 2: bar 9 added"]
    earlier, current = site.get(f"/pieces/{piece}/versions")
    assert (earlier["bars"], current["bars"], current["id"]) == (8, 9, piece)
    assert "This is version 1" in site.client.get(f"/pieces/{earlier['id']}").text
    url = f"/api/pieces/{earlier['id']}/implied-voices/notes/0"
    assert "an earlier version" in site.client.post(url, json={"line": "alto"}).text


def prepare_voice(library):
    (version,) = find_voice_versions(library.database, ["lowest-note"])
    return generate_voices(Job(1, GeneratePayload(VoiceSpec(), [1], version.id), library.database))


def test_a_voice_in_progress_is_saved_on_its_version_or_fails_if_that_is_removed(library):
    save_bars(library, BARS)
    save_voice = prepare_voice(library)
    save_bars(library, [NEW_BAR, *BARS])
    with library.database.write() as connection:
        save_voice(connection)
    assert library.run_query("SELECT piece_id, piece_version FROM voices") == [(1, 1)]
    library.run("pieces", "remove", "Gigue", "--yes")
    with (
        pytest.raises(NotFoundError, match="mine/Gigue was removed"),
        library.database.write() as connection,
    ):
        save_voice(connection)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_removal_waits_for_a_voice_that_is_being_saved(library):
    save_bars(library, BARS)
    save_voice, removals = prepare_voice(library), []
    remover = threading.Thread(
        target=lambda: removals.append(remove_pieces(library.database, [1], dry_run=False))
    )
    with library.database.write() as connection:
        save_voice(connection)
        remover.start()
        query = "SELECT 1 FROM pg_locks WHERE NOT granted"
        wait_until(lambda: library.run_query(query), timeout=60, description="the removal")
    remover.join()
    assert [removal.voices for removal in removals] == [1]


@pytest.mark.parametrize(
    ("database_url", "seed"), [("sqlite", 1), ("postgresql", 2)], indirect=["database_url"]
)
def test_random_corrections_moves_and_renames_lose_no_work(library, seed):
    rng = random.Random(seed)
    pitches = ["C3", "C#3", "D3", "Eb3", "E3", "F3", "F#3", "G3", "G#3", "A3", "Bb3", "B3"]
    # No two bars have a pitch on the same beat, so the expected alignment is unambiguous.
    notes = {i: [pitches[(i + 5 * beat) % 12] for beat in range(3)] for i in range(12)}
    present, history = list(range(2, 10)), []
    directory, corpus, labels, moves, voices = "d0", "c0", {}, {}, {}

    def import_file():
        save_bars(library, [" ".join(notes[i]) for i in present], f"{directory}/a.musicxml", corpus)
        history.append(present)

    import_file()
    actions = ["label", "move", "voice", "add", "remove", "fix", "revert", "rename", "relocate"]
    for step, action in enumerate(["label", "move", *rng.sample(actions * 2, 2 * len(actions))], 1):
        bar = rng.choice(present)
        number = present.index(bar) + 1
        match action:
            case "label":
                labels[bar] = rng.choice(list(LABELS.values()))
                attach_labels(library, {number: labels[bar]})
            case "move":
                moves[bar] = rng.choice(["bass", "tenor", "alto"])
                move_notes(library, {(number, 2): moves[bar]})
            case "voice":
                voice = library.read_rows("generate", 1, "--params=lowest-note")[0]["voice"]
                library.run("voices", "rename", voice, f"step {step}")
                voices[voice] = f"step {step}", [n[1:] for n in read_voice_notes(library, voice)]
            case "add":
                present = sorted({*present, rng.choice(sorted(notes.keys() - set(present)))})
            case "remove":
                present = [i for i in present if i != bar]
            case "fix":
                notes[bar][1] = notes[bar][1][:-1] + "24"[step % 2]
            case "revert":
                present = rng.choice(history)
            case "rename":
                library.run("pieces", "rename", 1, f"p{step}")
                library.run("corpus", "rename", corpus, corpus := f"c{step}")
            case "relocate":
                (library.directory / directory).rename(library.directory / f"d{step}")
                directory = f"d{step}"
        import_file()

        numbers = {i: number for number, i in enumerate(present, 1)}
        assert library.run_query("SELECT id FROM pieces") == [(1,)], action
        assert read_labels(library) == {numbers[i]: labels[i] for i in labels.keys() & numbers}
        assert read_moves(library) == {(numbers[i], 2): moves[i] for i in moves.keys() & numbers}
        assert library.run_query("SELECT count(*) FROM moved_notes") == [(len(moves),)]
    assert voices == {
        row["voice"]: (row["name"], [n[1:] for n in read_voice_notes(library, row["voice"])])
        for row in library.read_rows("voices", "list", 1)
    }


@on_sqlite
def test_an_upgrade_rereads_every_label_file_against_its_own_version(annotated):
    save_bars(annotated, [NEW_BAR, *BARS])
    attach_labels(annotated, {1: "viio"})
    with annotated.database.write() as connection:
        connection.exec_driver_sql("UPDATE analysis_records SET revision = 0")
    annotated.run("migrate")
    assert read_labels(annotated) == {1: "viio"} | {bar + 1: LABELS[bar] for bar in LABELS}
