"""The SQL, Transitions, Compare and Jobs pages, with delayed and failed responses."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from analysis.io.chorales import list_chorale_files
from app.services.connection import connect_database
from app.web.api import research, voices
from tests.app.web.conftest import populate_site
from tests.app.web.sites import CHORALE, MARKUP
from tests.app.web.threaded import ThreadedSite
from tests.support.tunes import build_tune_xml


@pytest.fixture(scope="module")
def workbench(store_factory, tmp_path_factory):
    database = connect_database(store_factory("sqlite", tmp_path_factory.mktemp("bench")))
    with ThreadedSite(database) as site:
        (path,) = (path for path in list_chorale_files() if path.stem == "bwv101.7")
        site.upload(path.read_bytes(), name=path.name, corpus="minor")
        yield populate_site(site)
    database.engine.dispose()


@contextmanager
def delay_first_request(page, pattern):
    """Hold the first request matching `pattern` until the block exits, then await its response."""
    held_routes = []
    page.route(pattern, lambda route: held_routes.append(route), times=1)
    yield
    with page.expect_request_finished(lambda request: request == held_routes[0].request):
        held_routes[0].continue_()
    page.wait_for_timeout(300)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_sql_page_runs_queries_and_downloads_csv(open_page, workbench, monkeypatch):
    page = open_page(workbench, "/sql", error_statuses=[400, 413])
    query, cells = page.get_by_label("Query"), page.locator(".result td")
    query.fill("DELETE FROM pieces")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result .problem")).to_contain_text("Only SELECT")

    with delay_first_request(page, "**/api/sql"):
        query.fill("SELECT 'late' AS answer")
        click_button(page, "Run")
        click_button(page, "Which chords does Bach invert?")
        expect(page.locator(".result th").first).to_have_text("quality")
    assert page.locator(".result th").first.inner_text() == "quality"
    page.get_by_label("Ask about").select_option("files")
    expect(query).to_have_value(re.compile("corpus = 'files'"))
    expect(cells.first).to_be_visible()
    click_button(page, "How does Bach figure each suspension?")
    expect(page.locator("#result")).to_contain_text("hidden-voices corpus add bcfb")
    expect(page.locator("#views")).to_contain_text("progression_stats")

    query.fill(f"SELECT '{MARKUP}' AS word, 1234567.5 AS number, 9007199254740993")
    expect(page.locator("#about")).to_be_empty()
    page.reload()
    click_button(page, "Run")
    expect(cells).to_have_text([MARKUP, "1234567.5", "9007199254740993"])
    with page.expect_download() as download:
        click_button(page, "Download CSV")
    assert download.value.path().read_text().startswith("word,number")
    monkeypatch.setattr(research, "MAX_CSV_BYTES", 10)
    click_button(page, "Download CSV")
    expect(page.locator("#notice.failed")).to_contain_text("add LIMIT")
    expect(cells).to_have_count(3)


def test_heat_map_rows_sum_to_100_percent_and_whole_chords_are_marked(open_page, workbench):
    page = open_page(
        workbench, "/transitions?corpus=minor&mode=minor&chords=4&from=V7&to=I", width=360
    )
    for row in page.locator("#heat tbody tr").all():
        titles = row.locator("a").evaluate_all("(links) => links.map((link) => link.title)")
        percents = [float(title.rpartition(" ")[2][:-1]) for title in titles]
        assert sum(percents) == pytest.approx(100, abs=0.5)
    # In bar 12, the last slice of V7 no longer contains the seventh.
    pair = {"corpus": "minor", "mode": "minor", "from": "V7", "to": "I"}
    occurrence = workbench.get("/transitions/occurrences", **pair)["items"][-1]
    assert (occurrence["bar"], occurrence["onset"] - occurrence["start"] >= 1) == ("12", True)
    last_slice = workbench.get(
        f"/pieces/{occurrence['piece_id']}/passage", onset=occurrence["onset"]
    )
    passage = page.locator(".passage").last
    expect(passage.locator(".arriving")).to_have_count(4)
    assert passage.locator(".marked").count() > len(last_slice["marked"])

    page.goto("/transitions?corpus=minor&mode=minor&chords=60")
    page.set_viewport_size({"width": 360, "height": 240})
    page.locator("#heat tbody tr").last.scroll_into_view_if_needed()
    page.locator(".map .table").scroll_into_view_if_needed()
    expect(page.locator("#heat thead th").nth(1)).to_be_in_viewport()


def test_the_heat_map_shows_the_latest_cell_and_updates_after_an_import(open_page, workbench):
    page = open_page(workbench, "/transitions?corpus=files")
    expect(page.locator(".passage .marked").first).to_be_visible()
    page.goto("/transitions")
    with delay_first_request(page, "**/transitions?*"):
        page.locator("#I-to-IV").click()
        page.locator("#IV-to-I").click()
        expect(page.locator("#occurrences h2")).to_have_text("IV to I")
    assert page.locator("#occurrences h2").inner_text() == "IV to I"

    hymn = build_tune_xml(*CHORALE, time="4/4")
    run = workbench.client.post("/api/pieces?name=a.xml&corpus=coming", content=hymn).json()
    warning = workbench.client.get("/api/transitions?corpus=coming").headers[
        "Hidden-Voices-Warning"
    ]
    assert "partial" in warning
    page.goto("/transitions?corpus=coming")
    expect(page.locator("#importing")).to_contain_text("partial: 1 file")
    workbench.finish(run["id"])
    expect(page.locator("#basis")).to_contain_text("over 1 piece")
    expect(page.locator("#importing")).to_be_hidden()


def click_and_finish_run(page, workbench, name):
    with page.expect_response(lambda response: response.request.method == "POST") as queued:
        click_button(page, name)
    workbench.finish(queued.value.json()["id"])


def test_a_comparison_keeps_the_options_the_versions_and_the_baseline(
    open_page, workbench, monkeypatch
):
    (voice,) = workbench.generate_voices(
        workbench.piece, params=["paper"], seeds="3", instrument="viola"
    )
    page = open_page(workbench, f"/compare?voice={voice}", error_statuses=[413])
    page.get_by_role("checkbox", name="lowest-note@").check()
    expect(page.get_by_label("Baseline").locator("option")).to_have_count(3)
    page.reload()
    click_and_finish_run(page, workbench, "Compare on this piece")
    expect(page.get_by_role("radio")).to_have_count(3)
    assert page.get_by_role("radio").first.get_attribute("value") == str(voice)

    page.get_by_role("link", name="Change the versions").click()
    expect(page.locator("[name=params]:checked")).to_have_count(3)
    expect(page.get_by_label("Instrument")).to_have_value("viola")
    page.get_by_label("Baseline").select_option("lowest-note@1")
    run_count = workbench.get("/runs")["total"]
    with monkeypatch.context() as patch:
        patch.setattr(voices, "MAX_COMPARED_VOICES", 2)
        click_button(page, "Measure over the whole corpus")
        expect(page.locator("#notice.failed")).to_contain_text("makes 3 voices")
    assert workbench.get("/runs")["total"] == run_count
    click_and_finish_run(page, workbench, "Measure over the whole corpus")
    expect(page.locator(".lede")).to_contain_text("against lowest-note@1")
    page.get_by_label("Baseline").select_option("paper@2")
    click_button(page, "Show")
    expect(page.locator(".lede")).to_contain_text("against paper@2")
    page.get_by_role("link", name="Change the versions").click()
    expect(page.locator("[name=params]:checked")).to_have_count(3)
    expect(page.get_by_label("Seeds")).to_have_value("3")
    page.go_back()
    page.get_by_role("link", name="menuet").first.click()
    expect(page.locator(".chosen-bar")).to_be_in_viewport()


def test_the_compare_form_defaults_to_the_style_and_difficulty_of_a_duet(workbench):
    (voice,) = workbench.generate_voices(workbench.piece, style="duet", difficulty="easy")
    selected = re.findall(
        r'value="(\w+)" selected', workbench.client.get(f"/compare?voice={voice}").text
    )
    assert {"duet", "easy"} <= set(selected)


def test_a_version_that_wrote_nothing_is_explained(workbench):
    params = ["counterpoint", "paper"]
    run = workbench.post("/comparisons", piece_ids=[workbench.piece], params=params, style="duet")
    workbench.finish(run["id"])
    assert "has no style" in workbench.client.get(f"/api/runs/{run['id']}/comparison").text


def test_a_pinned_voice_is_compared_without_regenerating(open_page, workbench):
    (voice,) = workbench.generate_voices(workbench.piece, params=["paper"], pins=["2:1=G2"])
    page = open_page(workbench, f"/compare?voice={voice}")
    click_and_finish_run(page, workbench, "Compare on this piece")
    page.wait_for_url(f"**/compare?voice={voice}&voice={workbench.voice}")


def test_every_click_on_a_run_counts_once(open_page, workbench):
    page = open_page(workbench, "/runs", error_statuses=[502])
    page.get_by_label("Corpus").select_option("files")
    page.get_by_role("checkbox", name="paper@").check()
    click_button(page, "Queue it")
    cancel = page.get_by_role("button", name="Cancel run")
    cancel.hover()
    path = page.url.removeprefix(workbench.url)

    # The header changes while the button is held down.
    page.mouse.down()
    workbench.post(f"{path}/cancel?job={workbench.get(f'{path}/jobs')['items'][0]['id']}")
    page.wait_for_event("requestfinished")
    page.wait_for_timeout(200)
    page.mouse.up()
    expect(page.locator("#state-cancelled")).to_have_text("Cancelled · 2")
    page.mouse.down()
    page.mouse.up()
    page.wait_for_timeout(300)
    assert workbench.get(path)["cancelled"] == 2

    page.get_by_role("button", name="Retry run").click()
    expect(cancel).to_be_visible()
    page.route(page.url, lambda route: route.fulfill(status=502))
    expect(page.locator("#notice")).to_contain_text("does not answer")
    page.unroute(page.url)
    expect(page.locator("#notice")).to_be_hidden()
    workbench.finish(workbench.get(path)["id"])
    expect(page.get_by_role("link", name="Comparison")).to_be_visible()
    page.goto("/runs")
    page.get_by_role("link", name="Comparison of run").first.click()
    expect(page).to_have_url(f"{workbench.url}{path}/comparison")


def test_a_long_settings_list_is_collapsed_and_unchanged_settings_are_rejected(
    open_page, workbench
):
    page = open_page(workbench, "/parameters/counterpoint", error_statuses=[400, 502])
    expect(page.locator("[data-setting]:visible")).to_have_count(17)
    bass = page.get_by_label("bass", exact=True)
    bass.fill(bass.input_value() + "0")
    page.get_by_label("Save changes under").fill("same")
    page.route("**/api/parameters", lambda route: route.fulfill(status=502), times=1)
    click_button(page, "Derive a version")
    expect(page.locator("#notice")).to_contain_text("The server is back")
    click_button(page, "Derive a version")
    expect(page.locator("#notice.failed")).to_contain_text("has those settings already")


def test_a_removed_piece_is_dropped_from_results_and_the_heat_map(workbench):
    piece = workbench.upload(build_tune_xml(*CHORALE, time="4/4", title="Gone"), corpus="going")
    run = workbench.get("/runs")["items"][0]["id"]
    before = workbench.get("/transitions", corpus="going")
    assert workbench.client.delete(f"/api/pieces/{piece}").is_success
    assert workbench.get(f"/runs/{run}/results")["piece_ids"] == []
    assert f"/pieces/{piece}" not in workbench.client.get(f"/runs/{run}").text
    workbench.upload(corpus="going")
    assert workbench.get("/transitions", corpus="going") != before
