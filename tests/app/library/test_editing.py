"""Editing, renaming and removing pieces and corpora."""

from sqlalchemy import func, select

from analysis.io.catalogue import find_hymn_title
from analysis.io.chorales import list_chorale_files
from analysis.io.load import load_score
from store.tables import load_table_metadata
from tests.app.library.conftest import CORRECTED, OTHER_TUNE, on_sqlite
from tests.app.web.sites import CHORALE, InProcessSite
from tests.support import commands
from tests.support.tunes import build_tune_xml
from tests.upgrade.released import restore_released_store


def count_table_rows(database):
    with database.read() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in load_table_metadata().tables.items()
        }


def test_removing_a_piece_prompts_and_deletes_all_its_rows(library):
    library.add("Kept.musicxml", OTHER_TUNE)
    library.voice("Kept")
    before = count_table_rows(library.database)
    library.add("Gigue.musicxml")
    (voice,) = library.read_rows("generate", "Gigue", "--figures")
    library.run("regenerate", voice["voice"], "--bars", "2-3", "--pin", "2:1=A2")
    library.add("Gigue.musicxml", CORRECTED)

    prompt = library.run("pieces", "remove", "Gigue", answer="n\n", status=1).stderr
    assert "mine/Gigue: 1 piece, 1 earlier version and 2 voices [including voice 3 (" in prompt
    assert "add --yes" in library.run("pieces", "remove", "Gigue", status=1).stderr
    assert library.names() == ["Gigue", "Kept"]

    library.run("pieces", "remove", "Gigue", answer="y\n")
    changed = {name for name, _ in count_table_rows(library.database).items() - before.items()}
    assert changed == {"jobs", "job_dependencies", "run_records"}
    library.add("New.musicxml")
    assert library.run_query("SELECT max(id) FROM pieces") == [(4,)]


def test_fitted_models_outlive_their_corpora(database_url, tmp_path):
    restore_released_store(database_url)
    shell = commands.InProcessShell(tmp_path, database_url)
    versions = [shell.read_rows("params", "show", name) for name in ("fitted", "chain")]
    for corpus in ("demo", "duets", "dances"):
        shell.run("corpus", "remove", corpus, "--yes")
    assert shell.read_rows("corpus", "list") == []
    assert [shell.read_rows("params", "show", name) for name in ("fitted", "chain")] == versions
    source_hashes = {row["sha256"] for row in shell.read_rows("sql", "SELECT sha256 FROM sources")}
    training_hashes = {piece["sha256"] for piece in versions[0]["components"]["phrases"]["pieces"]}
    assert len(training_hashes) > 1
    queued = shell.read_rows(
        "sql", "SELECT CAST(payload AS TEXT) AS p FROM jobs WHERE state = 'queued'"
    )
    assert all(digest in str(queued) for digest in training_hashes & source_hashes)
    # Job 12 reads a file that is still stored; job 11's piece has been deleted.
    shell.run("jobs", "wait", 12)
    assert "there is no piece 3" in shell.run("jobs", "wait", 11, status=1).stderr


@on_sqlite
def test_an_earlier_run_exports_only_its_remaining_pieces(library):
    def run_figure_command(*names):
        for name in names:
            (library.directory / f"{name}.xml").write_bytes(build_tune_xml(*CHORALE, time="4/4"))
        library.run("figure", *(f"{name}.xml" for name in names), "--params", "figures-rules")

    run_figure_command("first", "second")
    library.run("pieces", "remove", "second", "--yes")
    run_figure_command("third")
    assert [row["piece"] for row in library.read_rows("export", 1, "--out", "again")] == ["first"]


@on_sqlite
def test_an_ambiguous_name_removes_no_piece(library):
    for corpus in ("one", "two"):
        library.add("Gigue.musicxml", corpus=corpus)
    assert "several pieces" in library.read_error("pieces", "remove", "Gigue", "--yes")
    library.run("pieces", "remove", "one/Gigue", "--yes")
    assert library.read_rows("export", "--voice", library.voice("Gigue"))


def test_pieces_and_corpora_are_renamed(library):
    library.add("Gigue.musicxml")
    library.add("Air.musicxml", OTHER_TUNE)
    library.add("Air.musicxml", corpus="taken")
    assert "already has a piece named 'Air'" in library.read_error(
        "pieces", "rename", "Gigue", "Air"
    )
    assert "already a corpus" in library.read_error("corpus", "rename", "mine", "taken")
    library.run("pieces", "rename", "Gigue", "Жига")
    library.run("corpus", "rename", "mine", "Сюиты")
    library.add("Gigue.musicxml", CORRECTED, "--no-wait", corpus="Сюиты")
    assert "`jobs wait 4`" in library.read_error("corpus", "rename", "Сюиты", "other")
    library.run("jobs", "wait", 4)
    assert [piece["name"] for piece in library.read_rows("corpus", "list", "Сюиты")] == [
        "Air",
        "Жига",
    ]


@on_sqlite
def test_edited_headings_are_written_out(library):
    library.add("Gigue.musicxml")
    library.run("pieces", "edit", "Gigue", "--title", "Jig <1>", "--composer", "Bach & Son")
    library.voice("Gigue")
    exported = load_score(library.directory / "out/Gigue.musicxml")
    assert (exported.title, exported.composer) == ("Jig <1>", "Bach & Son")
    for invalid_title in ("", "two\nlines", "x" * 256):
        assert "a title" in library.read_error("pieces", "edit", "Gigue", "--title", invalid_title)


@on_sqlite
def test_the_api_edits_and_removes_pieces_and_corpora(library):
    site = InProcessSite(library.database)
    piece, send = site.upload(corpus="mine"), site.client.request
    site.generate_voices(piece, params=["paper"])
    edited = send("PATCH", f"/api/pieces/{piece}", json={"name": "Air", "licence": "CC0"}).json()
    assert (edited["name"], edited["title"], edited["licence"]) == ("Air", "Menuet", "CC0")
    assert send("PATCH", "/api/corpora/mine", json={"name": "a/b"}).status_code == 400
    assert send("PATCH", "/api/corpora/mine", json={"name": "ours"}).json()["pieces"] == 1
    assert send("DELETE", "/api/corpora/mine").status_code == 404
    assert send("DELETE", "/api/corpora/ours?dry_run=true").json()["voices"] == 1
    cross_site = {"Origin": "https://example.test", "Sec-Fetch-Site": "cross-site"}
    assert send("DELETE", f"/api/pieces/{piece}", headers=cross_site).status_code == 403
    assert send("DELETE", f"/api/pieces/{piece}").json()["pieces"] == 1
    assert send("GET", f"/api/pieces/{piece}").status_code == 404
    for run in (1, 2):
        assert send("GET", f"/runs/{run}").status_code == 200


def test_every_chorale_has_its_hymns_title():
    assert all(find_hymn_title(file.stem) for file in list_chorale_files())
    assert (
        find_hymn_title("bwv269") == find_hymn_title("BWV 269 copy") == "Aus meines Herzens Grunde"
    )
    assert find_hymn_title("BWV1007_01_Prelude") is find_hymn_title("bwv2690") is None


@on_sqlite
def test_a_chorale_is_stored_with_its_hymn_title(library):
    (file,) = (file for file in list_chorale_files() if file.stem == "bwv66.6")
    library.run("import", file, "--corpus", "hymns")
    assert library.run_query("SELECT title FROM pieces") == [("Christ ist erstanden",)]
