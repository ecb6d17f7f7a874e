"""A corrected file is a version of its piece. Files that only share a name both stay."""

import unicodedata

from tests.app.library.conftest import CORRECTED, OTHER_TUNE, on_sqlite
from tests.app.web.sites import InProcessSite
from tests.support.tunes import MENUET, build_tune_xml

TUNES = "X:1\nT:One\nK:G\nGABc dedB|{}|\n\nX:2\nT:Two\nK:D\nDFAF dAFD|E8|\n"


def test_a_corrected_file_is_a_new_version(library):
    library.add("Gigue.musicxml")
    old_voice = library.voice("Gigue")
    ((note_count,),) = library.run_query("SELECT count(*) FROM notes")
    library.run("pieces", "edit", "Gigue", "--title", "Jig")
    report = library.add("Gigue.musicxml", CORRECTED)
    assert "Gigue is now at version 2: bar 6 changed; 1 voice stays with version 1" in report
    assert "Added 0 pieces to mine; updated 1." in report

    assert library.run_query("SELECT id, name, title FROM pieces") == [(1, "Gigue", "Jig")]
    assert library.run_query("SELECT piece_id, count(*) FROM notes GROUP BY 1") == [(1, note_count)]
    assert library.read_rows("corpus", "list")[0]["pieces"] == 1
    new_voice = library.voice("Gigue")
    assert library.run_query("SELECT DISTINCT voice_id FROM voice_metrics") == [(new_voice,)]
    assert library.read_rows("export", "--voice", old_voice)[0]["voice"] == old_voice
    voices = library.read_rows("voices", "list", "Gigue")
    assert [voice["options"] for voice in voices] == ["", "for version 1"]

    assert "is back at version 1" in library.add("Gigue.musicxml")
    assert library.voice("Gigue") == old_voice
    versions = library.read_rows("pieces", "versions", "Gigue")
    assert [(v["version"], v["current"], v["voices"]) for v in versions] == [(1, 1, 1), (2, 0, 1)]
    assert "an earlier version of" in library.read_error("pieces", "remove", "Gigue@2", "--yes")


@on_sqlite
def test_a_fit_takes_only_the_current_copy(library):
    library.add("Gigue.musicxml", " | ".join([MENUET] * 4))
    library.add("Gigue.musicxml", " | ".join([CORRECTED] * 4))
    library.run("fit", "phrases", "--corpus=mine", "--name=m", "--max-states=2", "--restarts=1")
    trained = library.read_rows("params", "show", "m")["components"]["phrases"]["pieces"]
    assert [(piece["sha256"],) for piece in trained] == library.run_query(
        "SELECT source FROM pieces"
    )


def test_files_of_the_same_name_are_distinguished_by_directory(library):
    library.add("bach/suite1/Prelude.musicxml")
    assert "all stay" in library.add("bach/suite2/Prelude.musicxml", CORRECTED)
    assert library.names() == ["suite1/Prelude", "suite2/Prelude"]
    assert "mine/suite1/Prelude (id 1), mine/suite2" in library.read_error("generate", "Prelude")
    (row,) = library.read_rows("generate", "suite2/Prelude", "--params", "paper")
    assert row["piece"] == "suite2/Prelude"
    assert [file.name for file in (library.directory / "out").iterdir()] == ["Prelude.musicxml"]

    library.add("bach/suite2/../suite1/Prelude.musicxml", MENUET + " | G3*3")
    library.add("reger/suite1/Prelude.musicxml", OTHER_TUNE)
    library.add("reger/suite1/Prelude.xml", OTHER_TUNE + " | E3*3")
    assert library.run_query("SELECT id, name FROM pieces ORDER BY id") == [
        (1, "bach/suite1/Prelude"),
        (2, "suite2/Prelude"),
        (4, "reger/suite1/Prelude.musicxml"),
        (5, "Prelude.xml"),
    ]


@on_sqlite
def test_the_same_file_from_another_directory_is_one_piece(library):
    library.add("one/Gigue.musicxml")
    assert "1 were there already" in library.add("two/Gigue.musicxml")
    assert library.names() == ["Gigue"]
    library.add("one/Gigue.musicxml", CORRECTED)
    assert "version 2 stays current" in library.add("two/Gigue.musicxml")


@on_sqlite
def test_a_copy_that_waited_in_the_queue_does_not_supersede_a_later_one(library):
    library.add("Gigue.musicxml", MENUET, "--no-wait")
    library.add("Gigue.musicxml", CORRECTED)
    current = library.run_query("SELECT source FROM pieces")
    library.run("jobs", "wait", 1)
    assert library.run_query("SELECT source FROM pieces") == current


@on_sqlite
def test_a_tune_dropped_from_a_file_stays_in_the_corpus(library):
    book = library.directory / "book.abc"
    for text in (TUNES.format("A8") + "\nX:3\nK:C\nCDEF G4|\n", TUNES.format("G8")):
        book.write_text(text)
        report = library.run("import", book, "--corpus", "mine").stderr
    assert "book-3 is no longer in this file, and stays in mine" in report
    assert library.names() == ["One", "Two", "book-3"]


@on_sqlite
def test_uploads_of_the_same_name_are_distinguished_by_their_notes(library):
    site = InProcessSite(library.database)
    first, other, corrected = (
        site.upload(build_tune_xml(n)) for n in (MENUET, OTHER_TUNE, CORRECTED)
    )
    assert library.run_query("SELECT id, name FROM pieces ORDER BY name") == [
        (corrected, "menuet"),
        (other, "menuet-2"),
    ]
    assert corrected == first


def test_nfc_and_nfd_names_are_equivalent(library):
    composed, decomposed = "Bourrée", unicodedata.normalize("NFD", "Bourrée")
    library.add(f"{decomposed}.musicxml", corpus=f"Сюиты {decomposed} हिन्दी")
    library.add(f"{composed}.musicxml", CORRECTED, corpus=f"Сюиты {composed} हिन्दी")
    assert library.run_query("SELECT corpus, name FROM pieces") == [
        ("Сюиты Bourrée हिन्दी", composed)
    ]
    assert library.voice(decomposed) == library.voice(composed)
    assert len(library.read_rows("corpus", "list", f"Сюиты {decomposed} हिन्दी")) == 1
    library.run("pieces", "edit", decomposed, "--composer", "Søren Groß Ёж")
    for search in ("BOURREE", decomposed, "soren ёж", "ЕЖ gross"):
        assert len(library.read_rows("pieces", "list", search)) == 1, search
    assert library.read_rows("pieces", "list", "bourree", "%") == []


@on_sqlite
def test_slicing_is_a_property_of_the_corpus_and_not_of_its_name(library):
    library.add("a.musicxml", corpus="paper-chorales")
    library.add("a.musicxml", MENUET, "--slicing", "paper", corpus="states")
    library.run("corpus", "rename", "states", "renamed")
    library.add("b.musicxml", corpus="renamed")
    assert library.run_query("SELECT corpus, name, slicing FROM pieces ORDER BY id") == [
        ("paper-chorales", "a", "onsets"),
        ("renamed", "a", "paper"),
        ("renamed", "b", "paper"),
    ]
    assert "rename it" in library.read_error("corpus", "add", "paper-chorales")
