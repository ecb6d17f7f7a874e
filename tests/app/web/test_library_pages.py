"""The library and a piece's page in Chromium."""

import re

from playwright.sync_api import expect

from analysis.io.load import parse_document
from analysis.rendering.formats import render_document
from tests.app.web.test_browser import assert_page_is_valid, choose_file, get_displayed_voice_id
from tests.app.web.test_studio import click_button
from tests.support.tunes import MENUET, build_tune_xml

DATA_TRANSFER_JS = """(files) => {
  const dragged = new DataTransfer();
  for (const [name, text] of Object.entries(files)) dragged.items.add(new File([text], name));
  return dragged;
}"""
AIR = "D4 C4 B3 | A3 B3 C4 | B3 A3 F#3 | G3*3"


def drop_files(page, files):
    page.dispatch_event(
        "#drop", "drop", {"dataTransfer": page.evaluate_handle(DATA_TRANSFER_JS, files)}
    )


def confirm_removal(page, kind, expected_text):
    expect(page.get_by_role("button", name="Remove for good")).to_be_hidden()
    page.get_by_text(f"Remove this {kind}").click()
    expect(page.get_by_text("This removes")).to_contain_text(expected_text)
    with page.expect_navigation():
        click_button(page, "Remove for good")


def test_uploads_are_queued_and_every_result_is_listed(open_page, server):
    page = open_page(server, "/?search=DVORAK")
    assert page.get_by_label("Score files").get_attribute("accept") is None
    held_routes = []
    page.route("**/api/pieces?name=*", lambda route: held_routes.append(route), times=1)
    with page.expect_request("**/api/pieces?name=*"):
        drop_files(page, {"first.xml": build_tune_xml(MENUET, title="Dvořák 1").decode()})
    drop_files(page, {f"bad{n}.xml": f"<list{n}>" for n in range(5)})
    drop_files(page, {"last.xml": build_tune_xml(MENUET, title="Dvořák 2").decode()})
    held_routes[0].continue_()
    expect(page.locator("#listing a.title")).to_have_text(["Dvořák 1", "Dvořák 2"])
    expect(page.locator("#intake .problem")).to_contain_text([f"bad{n}.xml" for n in range(5)])
    expect(page.locator("#intake a")).to_have_text(["first.xml", "last.xml"])


def test_a_midi_file_is_read_with_the_upbeat_that_is_typed(open_page, server):
    midi = render_document(parse_document(build_tune_xml(f"{AIR} | {AIR}")), ["midi"])[".mid"]
    page = open_page(server)
    page.get_by_text("A MIDI file’s upbeat").click()
    page.get_by_label("A note value").fill("1/4")
    choose_file(page, midi, "played.mid")
    expect(page.locator("#v0")).to_be_attached()
    piece = server.get(f"/voices/{get_displayed_voice_id(page)}")["piece_id"]
    assert server.get(f"/pieces/{piece}/implied-voices")["items"][0]["beat"] == 3


def test_a_voice_is_reimported_named_starred_reopened_and_removed(open_page, server):
    piece = server.upload(build_tune_xml(AIR, title="Kept air"), name="air.xml", corpus="kept")
    (voice,) = server.generate_voices(piece)
    duet = server.client.get(f"/api/voices/{voice}/file").content
    solo, tag, second = duet.rpartition(b"<part id=")
    page = open_page(server)
    choose_file(page, solo + tag + re.sub(b"<step>.", b"<step>E", second, count=1))
    expect(page.locator("#heading")).to_contain_text(f"from voice {voice}")
    expect(page.locator(".remark").first).to_be_visible()
    page.get_by_text("Bring back an edited part").click()
    second_edit = solo + tag + re.sub(b"<step>.", b"<step>A", second, count=1)
    file = {"name": "again.xml", "mimeType": "application/xml", "buffer": second_edit}
    page.get_by_label("The edited score").set_input_files(file)
    with page.expect_navigation():
        click_button(page, "Store it as a new voice")
    page.goto(page.url.partition("?")[0])
    edited = get_displayed_voice_id(page)
    click_button(page, "Star")
    expect(page.locator("#star")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("link", name="Name or remove").click()
    page.get_by_label("Name").fill("For Ann")
    click_button(page, "Save")
    expect(page.locator("#heading")).to_contain_text("For Ann")

    server.generate_voices(piece, params=["paper"])
    page.goto(f"/pieces/{piece}")
    labels = page.locator(".listed").all_inner_texts()
    assert len(set(labels)) == 4
    assert "★ For Ann" in labels[1]
    page.goto("/?corpus=kept")
    page.get_by_role("link", name="Open the duet").click()
    assert get_displayed_voice_id(page) == edited
    page.get_by_role("link", name="Name or remove").click()
    confirm_removal(page, "voice", "For Ann; starred")
    expect(page.locator(".listed")).to_have_count(3)


def test_pieces_and_corpora_are_edited_and_removed(open_page, server):
    trio = build_tune_xml("r*3 | r*3 | r*3 | r*3", AIR, AIR).replace(b"Line 3", b"Line 2")
    piece = server.upload(trio, corpus="Сюиты")
    other = server.upload(corpus="Сюиты", name="other.xml")
    page = open_page(server, f"/pieces/{piece}", width=360)
    options = page.get_by_label("The solo").locator("option")
    expect(options).to_have_text(["Line 2 (part 2)", "Line 2 (part 3)"])
    page.get_by_role("link", name="Edit or remove").click()
    assert_page_is_valid(page)
    page.get_by_label("Title").fill("Trio")
    click_button(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Trio")
    page.goto(f"/pieces/{other}/edit")
    confirm_removal(page, "piece", "1 piece")
    page.get_by_role("link", name="Сюиты · 1").click()
    page.get_by_role("link", name="Rename or remove this corpus").click()
    page.get_by_label("Name").fill("trios")
    click_button(page, "Save")
    expect(page.locator("#listing a.title")).to_have_text(["Trio"])
    page.get_by_role("link", name="Rename or remove this corpus").click()
    confirm_removal(page, "corpus", "1 piece")
    assert server.client.get(f"/api/pieces/{piece}").status_code == 404


def test_an_analysis_is_shown_corrected_compared_and_followed(open_page, server):
    piece = server.upload(corpus="analysed")
    page = open_page(server, f"/pieces/{piece}")
    expect(page.locator("#score .numeral-0")).to_contain_text("G: I")
    expect(page.locator("#keys button").first).to_have_text("G")
    page.get_by_text("Download, correct or attach").click()
    with page.expect_download() as download:
        click_button(page, "RomanText, to correct")
    text = re.sub(r"(?m)^m1 .*", "m1 G: vi", download.value.path().read_text())
    file = {"name": "mine.rntxt", "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("RomanText, or a DCML table").set_input_files(file)
    page.get_by_label("Analyst").fill("Ann B")
    click_button(page, "Attach")
    expect(page.locator("#score .differs")).to_contain_text(["G: vi"])
    page.locator("#differences summary").click()
    expect(page.locator("#differences li").first).to_contain_text("vi in G major, against I")
    assert_page_is_valid(page)
    page.get_by_label("Difficulty").select_option("beginner")
    click_button(page, "Write the duet")
    expect(page.locator("#heading")).to_contain_text("beginner · after Ann B")
    page.go_back()
    page.get_by_text("Download, correct or attach").click()
    confirm_removal(page, "analysis", "Ann B")
    expect(page.locator("#score .numeral-0")).to_contain_text("G: I")
    expect(page.get_by_role("link", name="Ann B", exact=True)).to_have_count(0)
