"""The implied voices through the API and in Chromium."""

import re

from playwright.sync_api import expect

from tests.analysis.implied_voices.test_reveal import BROKEN_CHORDS
from tests.app.web.test_browser import assert_page_is_valid
from tests.support.tunes import build_tune_xml

SOLO = build_tune_xml(BROKEN_CHORDS, time="4/4", title="Broken chords")


def test_the_implied_voice_routes(site):
    piece = site.upload(SOLO, name="broken.xml", corpus="revealed")
    path = f"/pieces/{piece}/implied-voices"
    listing = site.get(path, offset=4, limit=1)
    assert listing["total"] == 27
    assert listing["items"] == [
        {"position": 4, "bar": "1", "beat": 3, "name": "G2", "held": 2, "continues": 0}
        | {"line": "bass", "found_line": "bass"}
    ]
    assert site.post(f"{path}/notes/1", line="bass")["continues"] == 0
    sheet = site.get(f"{path}/sheet")
    assert sheet["positions"]["bass1"] == 1
    assert all(f'id="{name}"' in sheet["svg"] for name in sheet["positions"])
    assert set(sheet["positions"]) <= set(site.get(f"{path}/timemap"))
    part = site.client.get(f"/api{path}/file?format=midi&only=bass")
    assert part.content.startswith(b"MThd")
    for url, cause in (
        (f"{path}/sheet?view=texture", "needs a second voice"),
        (f"{path}/sheet?voice={site.voice}", "another piece"),
        (f"{path}/recording?only=descant", "no line is called"),
        (f"/pieces/{site.chorale}/implied-voices", "several parts"),
    ):
        response = site.client.get(f"/api{url}")
        assert (response.status_code, cause in response.text) == (400, True), response.text
    assert site.client.post(f"/api{path}/notes/27", json={"line": "alto"}).status_code == 404


def test_switch_on_play_a_stream_move_a_note_and_switch_off(open_page, server):
    piece = server.upload(SOLO, name="broken.xml", corpus="revealed")
    page = open_page(server, f"/pieces/{piece}")
    page.get_by_role("switch", name="Hidden voices", checked=False).click()
    page.locator("#bass1 .notehead").click(force=True)
    expect(page.locator("#story")).to_have_text(
        "It continues the bass from G2 at bar 1, beat 1, and is held for 2 beats."
    )
    assert_page_is_valid(page)

    page.keyboard.press("ArrowRight")
    page.locator('[data-move="bass"]').click()
    expect(page.locator("#story")).to_contain_text("continues the bass from G2 at bar 1, beat 3")
    expect(page.locator("#moved")).to_be_visible()

    page.get_by_role("button", name="Bass alone").click()
    with page.expect_response(re.compile("recording.*only=bass")):
        page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator("#score .note.sounding").first).to_be_attached()

    page.get_by_label("Speed").select_option("0.5")
    tempo = server.get(f"/pieces/{piece}/implied-voices/playback")["tempo"]
    with page.expect_download(), page.expect_request(re.compile(f"file.*tempo={tempo / 2:g}")):
        page.get_by_role("button", name="MIDI").click()

    page.get_by_role("button", name="Whole texture").click()
    expect(page.locator("#v0")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the soprano part").click()
    assert download.value.suggested_filename == "broken.voices.texture.soprano.pdf"
    page.get_by_role("switch", checked=True).click()
    expect(page).to_have_url(re.compile(r"/voices/\d+"))
    page.get_by_role("switch", checked=False).click()
    expect(page.locator("#v0")).to_be_visible()
    expect(page.locator("#bass0")).to_be_visible()
