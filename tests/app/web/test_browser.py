"""The pages in Chromium. The `open_page` fixture fails on a console error or external request."""

import re

import pytest
from playwright.sync_api import expect

from analysis.io.chorales import list_chorale_files
from tests.app.web.sites import CHORALE, MARKUP, TOKEN, build_tune_with_lyric
from tests.support.tunes import build_tune_xml

UNLABELLED_CONTROLS_JS = """() =>
  [...document.querySelectorAll("input, select, textarea, button, a")]
  .filter((e) => e.checkVisibility())
  .filter((e) => !(e.ariaLabel || e.labels?.length || (e.matches("a, button") && e.innerText)))
  .map((e) => e.outerHTML)"""
DATA_TRANSFER_JS = """(text) => {
  const dragged = new DataTransfer();
  dragged.items.add(new File([text], "two.xml"));
  return dragged;
}"""


def open_duet(open_page, server, **options):
    page = open_page(server, f"/voices/{server.voice}", **options)
    expect(page.locator("#v0")).to_have_class(re.compile("second"))
    return page


def get_displayed_voice_id(page):
    return int(page.url.rpartition("/")[2])


def choose_file(page, content, name="dropped.musicxml"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "application/xml", "buffer": content})


def press_tab_until_focused(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("(s) => document.activeElement.matches(s)", selector):
            return
    raise AssertionError(f"Tab never reaches {selector}")


def assert_page_is_valid(page):
    """Assert that no element overflows, is loading, shows an error or lacks an accessible name."""
    expect(page.locator(".waiting")).to_have_count(0)
    expect(page.locator(".problem:visible")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    assert page.evaluate(UNLABELLED_CONTROLS_JS) == []


def test_a_first_visit_signs_in_and_reaches_a_duet(open_page, token_server):
    page = open_page(token_server, "/transitions", width=360, error_statuses=[401])
    assert_page_is_valid(page)
    for token in ("wrong", TOKEN):
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert page.url == f"{token_server.url}/transitions"
    for path in ("/transitions", "/compare", "/runs", "/sql", "/"):
        page.goto(path)
        assert_page_is_valid(page)
        expect(page.locator("[data-corpus]").first).to_be_visible()
    page.get_by_role("button", name="Write the duet: Sarabande").click()
    expect(page.locator("#score .note.second").first).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sarabande")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_upload_generate_play_and_download(open_page, server):
    page = open_page(server)
    choose_file(page, build_tune_with_lyric(MARKUP, MARKUP))
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator("#score > svg")).to_contain_text("alert(1)")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator("#score .note.second.sounding")).to_have_count(1)
    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".sounding.note")).to_have_count(0)
    for kind, name, magic_bytes in (
        ("part", "dropped.part.pdf", b"%PDF"),
        ("midi", "dropped.mid", b"MThd"),
    ):
        page.locator("#open-download").click()
        page.get_by_role("combobox", name="File").select_option(kind)
        with page.expect_download() as download:
            page.get_by_role("dialog").get_by_role("button", name="Download").click()
        assert download.value.suggested_filename == name
        assert download.value.path().read_bytes().startswith(magic_bytes)


def test_a_dropped_score_of_two_parts_asks_which_is_the_solo(open_page, server):
    page = open_page(server)
    tempo_xml = (
        b"<direction><direction-type><metronome><beat-unit>quarter</beat-unit><per-minute>90"
    )
    tempo_xml += b"</per-minute></metronome></direction-type></direction><note>"
    text = build_tune_xml(*CHORALE[:2], time="4/4").replace(b"<note>", tempo_xml, 1).decode()
    files = page.evaluate_handle(DATA_TRANSFER_JS, text)
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})
    page.get_by_label("The solo").select_option("2")
    page.get_by_label("Instrument").select_option("viola")
    page.get_by_role("button", name="Write the duet").click()
    expect(page.locator("#score .note.second").first).to_be_visible()
    voice = server.get(f"/voices/{get_displayed_voice_id(page)}")
    assert (voice["part"], voice["instrument"]) == (2, "viola")


def test_a_bad_file_is_named_and_the_page_stays_usable(open_page, server):
    page = open_page(server)
    choose_file(page, b"<shopping>", "list.xml")
    expect(page.locator("#notice.failed")).to_contain_text("list.xml")
    expect(page.get_by_role("button", name="Choose a file")).not_to_have_attribute(
        "aria-busy", "true"
    )


def test_a_clicked_note_is_explained_and_changed(open_page, server):
    page = open_duet(open_page, server)
    note, explanation = (
        server.list_notes(server.voice)[2],
        server.get(f"/voices/{server.voice}/notes/2"),
    )
    page.locator("#v2 .notehead").click(force=True)
    expect(page.locator("#place")).to_contain_text(f"Bar {note['bar']}")
    expect(page.locator("#terms li").first).to_contain_text(explanation["terms"][0]["meaning"])
    page.get_by_label("Pitch").fill("ab2")
    page.get_by_role("button", name="Change").click()
    expect(page.locator("#name")).to_have_text("A♭2")
    expect(page.locator("#pin")).to_have_text("Unpin")
    assert (note["onset"], "Ab2") in [
        (n["onset"], n["name"]) for n in server.list_notes(get_displayed_voice_id(page))
    ]
    page.go_back()
    expect(page.locator("#heading")).to_have_attribute("data-voice", str(server.voice))
    expect(page.locator("#score .pin")).to_have_count(0)


def test_pinning_and_regenerating_by_keyboard_alone(open_page, server):
    page = open_duet(open_page, server)
    press_tab_until_focused(page, "#score")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "p", "Shift+ArrowDown", "Shift+ArrowDown"):
        page.keyboard.press(key)
    pinned = next(note for note in server.list_notes(server.voice) if int(note["bar"]) >= 2)
    first = int(pinned["bar"])
    expect(page.locator("#name")).to_have_text(f"Bars {first}–{first + 2}")
    expect(page.locator(".chosen-bar")).to_have_count(3)
    page.keyboard.press("r")
    expect(page.locator("#heading")).to_contain_text(f"rewrote bars {first}-{first + 2}")
    expect(page.locator("#score")).to_be_focused()
    notes = server.get(f"/voices/{get_displayed_voice_id(page)}/sheet")["voices"][0]
    assert [(n["name"], n["beat"]) for n in notes if n["pinned"]] == [
        (pinned["name"], pinned["beat"])
    ]
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    assert page.evaluate("document.querySelector('audio').currentTime") > 1
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name="Why this note?")).to_be_visible()


def test_comparing_two_versions_and_switching_between_them(open_page, server):
    page = open_duet(open_page, server)
    page.get_by_role("main").get_by_role("link", name="Compare").click()
    page.get_by_role("checkbox", name="lowest-note@").uncheck()
    page.get_by_role("checkbox", name="paper@").check()
    page.get_by_role("button", name="Compare on this piece").click()
    expect(page.locator(".note.differs.voice-1").first).to_be_visible()
    doubling = server.get(f"/voices/{server.other}/measures")["doubling"]["percent"]
    expect(page.get_by_role("row", name="Doubling")).to_contain_text(f"{doubling:.1f}%")
    page.get_by_label("Speed").select_option("0.5")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".sounding[id^=v]")).to_have_count(1)
    page.get_by_role("radio").first.press("ArrowRight")
    expect(page.locator(".sounding[id^=w]")).to_have_count(1)
    expect(page.locator(".sounding[id^=v]")).to_have_count(0)
    assert page.evaluate("document.querySelector('audio').playbackRate") == 0.5


def test_queueing_watching_cancelling_and_retrying(open_page, server):
    page = open_page(server, "/runs")
    page.get_by_label("Corpus").select_option("chorales")
    page.get_by_label("Seeds").fill("1-3000")
    page.get_by_role("button", name="Queue it").click()
    expect(page.get_by_role("link", name="Open").first).to_be_visible()
    page.get_by_role("button", name="Cancel run").click()
    page.locator("#state-cancelled").click()
    before = server.get(page.url.removeprefix(server.url).partition("?")[0])
    page.locator("#jobs").get_by_role("button", name="Retry").first.click()
    expect(page.locator("#state-done")).to_have_text(f"Done · {before['done'] + 1:,}")


def test_from_a_cell_of_the_heat_map_to_its_bars_by_keyboard(open_page, server):
    page = open_page(server, "/transitions?from=I&to=IV")
    press_tab_until_focused(page, "#heat a")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#occurrences h2")).to_have_text(re.compile("I to V7?"))
    expect(page.locator(".passage").first.locator(".note.marked")).to_have_count(8)
    expect(page.locator("#heat a[aria-current]")).to_be_focused()


def test_deriving_and_fitting_versions_with_their_plots(open_page, server):
    for path in list_chorale_files()[20:60:5]:
        server.upload(path.read_bytes(), name=path.name, corpus="hymns")
    page = open_page(server, "/parameters/paper")
    page.get_by_label("lambda1").fill(".4")
    expect(page.locator("#about-lambda1")).to_contain_text("semitone moved. A number from 0 to")
    page.get_by_label("Save changes under").fill("calm")
    page.get_by_role("button", name="Derive").click()
    expect(page.get_by_role("row", name="lambda1")).to_contain_text("0.4")
    page.get_by_label("Corpus").select_option("hymns")
    page.get_by_label("New name").fill("fitted")
    page.get_by_role("button", name="Fit", exact=True).click()
    page.get_by_label("lambda2").fill("0.40")
    page.get_by_role("link", name="fitted@1").wait_for()
    page.reload()
    expect(page.get_by_label("lambda2")).to_have_value("0.40")
    page.goto("/parameters/fitted")
    expect(page.get_by_text("Lineage")).to_have_text("Lineage: paper@2 → calm@1 → fitted@1")
    expect(page.locator("img.plot")).to_have_count(4)
    for plot in page.locator("img.plot").all():
        plot.scroll_into_view_if_needed()
        assert plot.evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 0


@pytest.mark.parametrize("width", [360, 1280])
def test_every_page_fits_and_every_control_has_a_name(open_page, server, width):
    page = open_page(server, width=width)
    voice_query = f"voice={server.voice}&voice={server.other}"
    for path in (
        *(
            "/",
            "/compare",
            f"/compare?{voice_query}",
            "/runs",
            "/runs/2",
            "/runs/2/comparison",
            "/sql",
        ),
        *("/transitions", "/parameters", "/parameters/counterpoint", "/api/docs"),
        *(f"/pieces/{server.piece}", f"/voices/{server.voice}"),
        *(f"/voices/{server.voice}/edit", "/corpora/files/edit"),
    ):
        page.goto(path)
        assert_page_is_valid(page)
