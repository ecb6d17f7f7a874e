"""A part or a RomanText file that is uploaded alone goes to its piece."""

import pytest
from lxml import etree

from analysis.io.load import parse_document
from analysis.rendering.duet_extraction import remove_parts
from app.services.connection import connect_database
from tests.app.test_revise import change_last_note
from tests.app.web.sites import InProcessSite
from tests.support.tunes import MENUET, build_tune_xml

LABELS = "Analyst: Anna\nTime Signature: 3/4\n" + "".join(
    f"m{bar} {numeral}\n"
    for bar, numeral in enumerate(["G: I", "V7", "I", "V", "I", "IV", "V7", "I"], 1)
)


@pytest.fixture
def site(tmp_path):
    database = connect_database(f"sqlite:///{tmp_path}/store.db")
    site = InProcessSite(database)
    site.piece = site.upload()
    yield site
    database.engine.dispose()


def test_an_edited_part_becomes_a_voice_and_a_corrected_solo_does_not(site):
    (voice,) = site.generate_voices(site.piece, params=["lowest-note"])
    root = parse_document(site.client.get(f"/api/voices/{voice}/file").content)
    remove_parts(root, [0])
    change_last_note(root)
    assert site.upload(etree.tostring(root), name="cello-2.musicxml") == site.piece
    edited = site.get("/voices")["items"][0]
    assert (edited["parent_id"], edited["change"]) == (voice, "edited bar 8, from cello-2.musicxml")
    assert site.get(f"/voices/{edited['id']}/sheet")["voices"][0]
    site.upload(build_tune_xml(MENUET.replace("E4", "G4")), name="corrected.musicxml")
    assert site.get("/voices")["total"] == 2


def test_romantext_is_attached_by_its_name_or_its_chords(site):
    for name, analyst in (("menuet.rntxt", "Anna"), ("homework.rntxt", "Ben")):
        assert site.upload(LABELS.replace("Anna", analyst).encode(), name=name) == site.piece
        assert site.get(f"/pieces/{site.piece}/analysis", analyst=analyst)
    assert site.get("/pieces")["total"] == 1


def test_romantext_of_other_music_is_refused_under_the_name_of_a_piece(site):
    content = LABELS.replace("G:", "Db:").encode()
    response = site.client.post("/api/pieces", params={"name": "menuet.rntxt"}, content=content)
    assert "menuet.rntxt does not fit files/menuet" in response.text
    assert site.upload(content, name="chords.rntxt") != site.piece
