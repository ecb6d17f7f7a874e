"""A duet's page in Chromium: pins, rewrites, failures, the player and downloads."""

import io
import re
from urllib.parse import parse_qs, urlsplit

import mido
import pytest
from playwright.sync_api import expect

from tests.app.web.conftest import start_server
from tests.app.web.sites import CHORALE, TOKEN
from tests.app.web.test_browser import assert_page_is_valid, get_displayed_voice_id
from tests.support.tunes import build_tune_xml

AUDIO_JS = "document.querySelector('audio')"


@pytest.fixture
def open_duet(open_page, server, request):
    """A function that uploads a piece private to the test and opens its voice."""

    def open_new_duet(content=None, part=None, **options):
        piece = server.upload(content, name=f"{request.node.name}.xml", corpus="duets")
        (voice,) = server.generate_voices(piece, part=part)
        page = open_page(server, f"/voices/{voice}", **options)
        expect(page.locator("#v0")).to_be_visible()
        return page, voice

    return open_new_duet


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def select_note(page, position):
    page.locator(f"#v{position} .notehead").click(force=True)


def apply_edit(page, button):
    """Click `button` and return the ID of the voice that then opens."""
    before = get_displayed_voice_id(page)
    click_button(page, button)
    expect(page.locator("#heading")).not_to_have_attribute("data-voice", str(before))
    expect(page.locator("#score")).not_to_have_attribute("aria-busy", "true")
    return get_displayed_voice_id(page)


def download_from_dialog(page, button="Download"):
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name=button).click()
    return download.value


def get_recording_query(page):
    return parse_qs(urlsplit(page.evaluate(f"{AUDIO_JS}.src")).query)


def wait_for_playback_time(page, condition):
    """Poll `condition` on the playback time `t`; the pages' CSP blocks `wait_for_function`."""
    page.evaluate(
        f"""async () => {{
          while (!((t) => {condition})({AUDIO_JS}.currentTime))
            await new Promise((go) => setTimeout(go, 20));
        }}"""
    )


def test_pins_belong_to_one_voice_survive_a_reload_and_can_be_removed(open_duet, server):
    page, first = open_duet()
    pins = page.locator("#pins button")
    select_note(page, 1)
    page.get_by_label("Pitch").fill("ab2")
    changed = apply_edit(page, "Change")
    expect(page.locator("[data-fact=phrase]")).to_have_text("You pinned this note.")
    expect(page.locator("#costs")).to_be_hidden()

    last = server.list_notes(changed)[-1]
    select_note(page, last["position"])
    click_button(page, "Pin")
    page.go_back()
    expect(page.locator("#heading")).to_have_attribute("data-voice", str(first))
    expect(page.locator("#score .pin")).to_have_count(0)
    page.go_forward()
    page.reload()
    expect(page.locator("#score .pin")).to_have_count(2)

    unpinned = apply_edit(page, pins.first.get_attribute("aria-label"))
    assert server.get(f"/voices/{unpinned}/sheet")["pins"] == []
    assert [n["name"] for n in server.list_notes(unpinned)] == [
        n["name"] for n in server.list_notes(changed)
    ]
    expect(pins).to_have_text([re.compile(f"at {last['bar']}:")])

    select_note(page, 0)
    with_rest = apply_edit(page, "Rest")
    assert server.list_notes(with_rest)[0]["onset"] > server.list_notes(unpinned)[0]["onset"]
    expect(pins.first).to_contain_text("rest at")


def test_a_typed_bar_range_survives_a_click_and_a_change_on_a_phone(open_duet, server):
    page, voice = open_duet(width=360)
    page.set_viewport_size({"width": 360, "height": 640})
    notes = server.list_notes(voice)
    select_note(page, 0)
    expect(page.locator("[data-fact=motion]")).to_have_text("The first note.")
    expect(page.get_by_role("button", name="Rewrite")).to_be_in_viewport(ratio=1)
    for first, last in (("5", "7"), ("1", "4")):
        page.get_by_label("From bar").fill(first)
        page.get_by_label("To bar").fill(last)
        expect(page.get_by_label("To bar")).to_have_value(last)
    select_note(page, 1)
    expect(page.locator(".chosen-bar")).to_have_count(4)
    page.get_by_label("Pitch").fill("Ab2")
    page.get_by_label("To bar").fill("5")
    change = server.get(f"/voices/{apply_edit(page, 'Change')}")["change"]
    assert change == f"rewrote bars 1-5, pinned {notes[1]['bar']}:{notes[1]['beat']:g}=Ab2"


def test_a_failed_sheet_offers_a_retry_and_a_late_edit_does_not_navigate(open_duet, server):
    page, first = open_duet(error_statuses=[503])
    select_note(page, 1)
    page.route("**/sheet?*", lambda route: route.fulfill(status=503), times=1)
    page.get_by_label("Pitch").fill("Ab2")
    second = apply_edit(page, "Change")
    expect(page.locator("#score .problem")).to_contain_text("The score is not shown")
    expect(page.locator("#notice")).to_be_hidden()
    click_button(page, "Try again")
    expect(page.locator("#score .pin")).to_have_count(1)

    held_routes = []
    page.route("**/edits", lambda route: held_routes.append(route), times=1)
    select_note(page, 0)
    with page.expect_request("**/edits"):
        click_button(page, "Rest")
    page.go_back()
    expect(page.locator("#score .pin")).to_have_count(0)
    held_routes[0].continue_()
    expect(page.locator("#notice")).to_contain_text(f"The change to voice {second} is stored")
    assert get_displayed_voice_id(page) == first


def test_the_opening_and_a_rewritten_system_load_before_the_full_sheet(open_duet):
    page, _ = open_duet()
    held_routes = []
    page.route("**/sheet?*", lambda route: held_routes.append(route))
    select_note(page, 1)
    page.get_by_label("Pitch").fill("Ab2")
    with page.expect_request("**/sheet?*"):
        click_button(page, "Change")
    expect(page.locator("#score .note.differs").first).to_be_visible()
    page.reload()
    expect(page.locator(".opening .note[id^=opening]").first).to_be_visible()


def test_a_rewrite_with_no_alternative_shows_an_error(open_duet):
    page, voice = open_duet(build_tune_xml("G3*3"))
    select_note(page, 0)
    click_button(page, "Pin")
    click_button(page, "Rewrite")
    expect(page.locator("#notice.failed")).to_contain_text("no other line")
    assert get_displayed_voice_id(page) == voice


def test_the_player_loops_bars_and_a_download_is_as_played(open_duet, server):
    page, voice = open_duet()
    tempo = server.get(f"/voices/{voice}/playback")["tempo"]
    page.get_by_label("Speed").select_option("1.3")
    expect(page.locator("#tempo")).to_have_text(f"♩ = {tempo * 1.3:.0f}")
    page.get_by_label("Voices heard").select_option("second")
    page.locator("#score").press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("l")
    expect(page.locator("#looping")).to_contain_text("Looping bar 2")
    _, start, end, _ = server.get(f"/voices/{voice}/playback", bars=2, loop=3)["passes"]
    expect(page.locator(".note.sounding").first).to_be_attached()
    page.evaluate(f"{AUDIO_JS}.currentTime = {end - 0.2}")
    wait_for_playback_time(page, f"{start} <= t && t < {end - 0.3}")
    assert get_recording_query(page)["bars"] == ["2"]

    page.locator("#open-download").click()
    page.get_by_role("combobox", name="File").select_option("midi")
    midi = mido.MidiFile(file=io.BytesIO(download_from_dialog(page).path().read_bytes()))
    assert [m.note for m in midi if m.type == "note_on" and m.velocity] == [60, 57, 54]
    midi_tempo = next(m.tempo for m in midi if m.type == "set_tempo")
    assert mido.tempo2bpm(midi_tempo) == pytest.approx(tempo * 1.3, rel=0.01)

    page.locator("#open-download").click()
    page.get_by_label("Quarters a minute").fill("5000")
    page.get_by_role("combobox", name="File").select_option("musicxml")
    page.get_by_label("Solo for").select_option("violin")
    page.get_by_label("Transpose").fill("0")
    assert b"Violin" in download_from_dialog(page).path().read_bytes()
    expect(page.locator("#notice")).to_contain_text("bar")


def test_each_part_can_be_muted_and_the_sources_own_bass_is_named(open_duet):
    page, _ = open_duet(build_tune_xml(*CHORALE, time="4/4"), part="1", error_statuses=[400])
    expect(page.locator("#heading")).to_contain_text("solo: Line 1")
    expect(page.locator("#own-bass")).to_contain_text("own bass, Line 4")
    page.get_by_label("Line 4").uncheck()
    expect(page.locator("#own-bass")).to_be_hidden()
    expect(page.get_by_label("Voices heard")).to_have_value("some")
    page.get_by_label("Voices heard").select_option("second")
    click_button(page, "Play")
    assert get_recording_query(page)["mute"] == ["2", "3", "4", "second"]
    assert_page_is_valid(page)
    page.get_by_label("Line 1").uncheck()
    expect(page.locator("#notice.failed")).to_contain_text("Every part is muted")


def test_play_is_called_within_the_tap(open_duet):
    """iOS allows `play()` only inside the handler of a user gesture."""
    page, _ = open_duet()
    page.route("**/recording?*", lambda route: None)
    tap = f"() => (document.querySelector('#play').click(), {AUDIO_JS}.paused)"
    assert page.evaluate(tap) is False


@pytest.fixture
def remote_server(tmp_path_factory):
    """A loopback server that the browser reaches under a non-loopback host name."""
    server = start_server(
        tmp_path_factory, "--allow-host", "voices.test", HIDDEN_VOICES_TOKEN=TOKEN
    )
    server.client.headers["Authorization"] = f"Bearer {TOKEN}"
    yield server
    server.stop()


def test_a_remote_client_plays_and_seeks_in_an_mp3(remote_server, open_page):
    (voice,) = remote_server.generate_voices(remote_server.upload())
    page = open_page(remote_server, f"/voices/{voice}", name="voices.test")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#tempo")).to_contain_text("=")
    timemap = remote_server.get(f"/voices/{voice}/timemap")
    last = remote_server.list_notes(voice)[-1]["position"]
    select_note(page, last)
    with page.expect_response("**/recording?*") as response:
        click_button(page, "Play from here")
    assert (response.value.status, response.value.headers["content-type"]) == (206, "audio/mpeg")
    expect(page.locator(f"#v{last}.sounding")).to_be_attached()
    wait_for_playback_time(page, f"t > {timemap[f'v{last}'][0][0] + 0.1}")
