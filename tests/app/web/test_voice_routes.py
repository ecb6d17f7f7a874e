"""Reimporting parts, managing voices, and comparisons, through the API."""

from app.services.revise import build_edit_import_job
from app.web.api import voices as routes
from tests.app.web.sites import InProcessSite
from tests.support.tunes import MENUET, build_tune_xml

DUET = build_tune_xml(MENUET, "G2+D3*3 | " + " | ".join(["D2*3"] * 7))


def test_an_uploaded_duet_of_a_stored_piece_becomes_its_voice(database, monkeypatch):
    site = InProcessSite(database)
    piece = site.upload()
    (first,) = site.generate_voices(piece, params=["lowest-note"])
    assert site.upload(DUET, name="mine.musicxml") == piece
    imported = site.get("/voices")["items"][0]
    assert (imported["params"], imported["change"]) == (None, "brought in, from mine.musicxml")
    assert site.get(f"/voices/{imported['id']}/notes/1")["chosen_by"] == "hand"
    assert site.get(f"/voices/{imported['id']}/measures")["coverage"]["percent"] == 100
    assert site.client.get(f"/api/voices/{first}/plot").status_code == 404
    assert "By hand" in site.client.get(f"/voices/{imported['id']}").text
    assert site.client.get(f"/compare?voice={first}&voice={imported['id']}").is_success

    monkeypatch.setattr(
        routes.DOWNLOAD_POOL, "run", lambda work, *args: build_edit_import_job(*args)
    )
    response = site.client.post(
        "/api/revisions", params={"name": "a.xml", "voice": first}, content=DUET
    )
    results = site.wait_for_results(response.json())
    assert f"is an edit of voice {first}" in results["remarks"][0]

    path = f"/api/voices/{first}"
    card = site.client.patch(path, json={"name": " Plain  bass ", "starred": True}).json()
    assert (card["name"], card["starred"]) == ("Plain bass", True)
    assert site.get("/voices", starred=True)["items"] == [card]
    assert (
        site.client.delete(path, params={"dry_run": True}).json()["edits"] == results["voice_ids"]
    )
    assert site.client.delete(path).json()["voices"] == [card]
    assert site.client.get(path).status_code == 404
    assert site.get(f"/voices/{results['voice_ids'][0]}")["parent_id"] is None


def test_a_comparison_is_limited_beforehand_and_keeps_its_baseline(database):
    site = InProcessSite(database)
    site.upload()
    site.upload(build_tune_xml("G3*3 | A3*3"), name="other.xml")
    body = {"corpus": "files", "params": ["paper", "lowest-note"]}
    response = site.client.post("/api/comparisons", json=body | {"seeds": "1-501"})
    assert "2,004 voices" in response.text
    assert site.get("/runs")["total"] == 2

    run = site.post("/comparisons", **body)
    first_job = site.get(f"/runs/{run['id']}/jobs")["items"][0]["id"]
    site.client.post(f"/api/runs/{run['id']}/cancel", params={"job": first_job})
    site.finish(run["id"])
    path = f"/runs/{run['id']}/comparison"
    assert site.get(path)["versions"] == ["paper@2", "lowest-note@1"]
    reversed_row = site.get(path, baseline="lowest-note@1")["measures"][0]
    assert (reversed_row["baseline"], reversed_row["seeds"]) == ("lowest-note@1", "none")
