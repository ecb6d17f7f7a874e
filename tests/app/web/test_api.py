"""The JSON API, on both databases."""

import csv
import io
import json
import re
import subprocess
from pathlib import Path

import pytest
import soundfile
from lxml import etree

from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from benchmarks.web import prepare_requests
from tests.app.web.sites import CHORALE, MARKUP, build_tune_with_lyric
from tests.support.data import REPOSITORY
from tests.support.servers import require_program
from tests.support.tunes import MENUET, build_tune_xml


@pytest.fixture
def console(site, monkeypatch):
    monkeypatch.setenv("HIDDEN_VOICES_READER", "workbench_reader:a-password-for-these-tests")
    return site


def find_svg_elements(svg, kind):
    return etree.fromstring(svg).xpath("//*[@class=$kind]", kind=kind)


def list_note_tuples(notes, predicate=lambda note: True):
    return [(n["onset"], n["duration"], n["name"]) for n in notes if predicate(n)]


def test_the_download_holds_the_stored_voice(site):
    response = site.client.get(f"/api/voices/{site.voice}/file")
    score = read_score(parse_document(response.content))
    assert response.headers["content-disposition"].endswith("''menuet.musicxml")
    assert score.select_part(1).notes.midi.tolist() == [
        n["midi"] for n in site.list_notes(site.voice)
    ]


def test_a_repeated_request_reuses_the_voice(site):
    assert site.generate_voices(site.upload()) == [site.voice]


def test_sheet_timemap_and_recording_agree(site):
    sheet = site.get(f"/voices/{site.voice}/sheet")
    timemap = site.get(f"/voices/{site.voice}/timemap")
    (notes,) = sheet["voices"]
    assert {note.get("id") for note in find_svg_elements(sheet["svg"], "note")} == set(timemap)
    assert [(n["id"], sheet["bars"][n["measure"]], n["name"]) for n in notes] == [
        (f"v{n['position']}", n["bar"], n["name"]) for n in site.list_notes(site.voice)
    ]
    audio = site.client.get(f"/api/voices/{site.voice}/recording?format=wav").content
    end_seconds = max(end for spans in timemap.values() for _, end in spans)
    assert end_seconds <= soundfile.info(io.BytesIO(audio)).duration < end_seconds + 2


def test_a_long_piece_comes_in_pages_that_hold_every_note_once(site):
    piece = site.upload(build_tune_xml("|".join(["G3*3", "D3*3"] * 125)), name="long.xml")
    (voice,) = site.generate_voices(piece, params=["paper"])
    pages = [site.get(f"/voices/{voice}/sheet", page=page) for page in (1, 2, 3, 4)]
    assert pages[0]["pages"] == ["1", "65", "129", "193"]
    assert [bar for page in pages for bar in page["bars"]] == [str(n) for n in range(1, 251)]
    positions = [note["position"] for page in pages for note in page["voices"][0]]
    assert positions == list(range(len(site.list_notes(voice))))
    times = site.get(f"/voices/{voice}/timemap", page=2)
    assert {note.get("id") for note in find_svg_elements(pages[1]["svg"], "note")} == set(times)
    assert site.client.get(f"/api/voices/{voice}/sheet?page=5").status_code == 400


def test_a_pinned_note_is_played_explained_and_marked(site):
    edit = site.post(f"/voices/{site.voice}/edits", bars="5", pins=["5:1=Eb2*1"])
    (edited,) = site.wait_for_results(edit)["voice_ids"]
    before, after = site.list_notes(site.voice), site.list_notes(edited)

    def is_outside(note):
        return note["onset"] >= 15 or note["onset"] + note["duration"] < 12

    assert list_note_tuples(after, is_outside) == list_note_tuples(before, is_outside)
    (pinned,) = [n for n in site.get(f"/voices/{edited}/sheet")["voices"][0] if n["pinned"]]
    assert (pinned["name"], pinned["measure"], pinned["differs"]) == ("Eb2", 4, True)
    explanation = site.get(f"/voices/{edited}/notes/{pinned['position']}")
    assert explanation["solo"] == "An augmented twelfth below the solo’s B3: a dissonance."
    assert (explanation["chosen_by"], explanation["phrase"]) == ("pin", "You pinned this note.")
    assert explanation["key"] == "A chromatic note in G major."
    assert sum(term["cost"] for term in explanation["terms"]) == pytest.approx(
        explanation["note"]["cost"], abs=1e-3
    )
    assert site.get(f"/voices/{edited}")["parent_id"] == site.voice


def test_every_cost_term_of_both_engines_has_a_description(site):
    for voice in (site.voice, site.other):
        terms = site.get(f"/voices/{voice}/notes/1")["terms"]
        assert terms
        assert all(term["meaning"] != term["term"] for term in terms)


def test_a_comparison_marks_the_notes_that_differ(site):
    first, second = site.get(f"/voices/{site.voice}/sheet", beside=site.other)["voices"]
    other_notes = site.list_notes(site.other)
    expected = [
        next(r["midi"] for r in other_notes if 0 <= note["onset"] - r["onset"] < r["duration"])
        != note["midi"]
        for note in site.list_notes(site.voice)
    ]
    assert [note["differs"] for note in first] == expected
    assert any(expected)
    assert second[0]["id"] == "w0"
    same = site.get(f"/voices/{site.voice}/sheet", beside=site.voice)["voices"]
    assert not any(note["differs"] for notes in same for note in notes)


def test_a_run_of_two_versions_is_compared(site):
    run = site.post("/voices", piece_ids=[site.piece], params=["counterpoint", "paper"])
    site.wait_for_results(run)
    comparison = site.get(f"/runs/{run['id']}/comparison")
    (doubling,) = [row for row in comparison["measures"] if row["measure"] == "doubling"]
    metric = site.get(f"/voices/{site.other}/measures")["doubling"]
    assert doubling["percent"] == pytest.approx(metric["percent"], abs=0.01)
    assert comparison["bars"][0]["voice_ids"] == [site.voice, site.other]
    assert site.client.get(f"/runs/{run['id']}/comparison").is_success


def test_jobs_are_cancelled_and_retried_singly_or_all(site):
    run = site.post("/voices", piece_ids=[site.piece], params=["paper"], seeds="1-3")
    path = f"/runs/{run['id']}"
    job = site.get(f"{path}/jobs")["items"][1]["id"]
    assert site.post(f"{path}/cancel?job={job}")["cancelled"] == 1
    assert site.post(f"{path}/cancel")["cancelled"] == 3
    assert site.post(f"{path}/retry?job={job}")["queued"] == 1
    assert len(site.wait_for_results(run)["voice_ids"]) == 1
    cancelled = site.get(f"{path}/jobs", state="cancelled", limit=1, offset=1)
    assert (cancelled["total"], [item["id"] for item in cancelled["items"]]) == (2, [job + 1])


def test_an_invalid_score_fails_its_job_with_a_one_line_error(site):
    run = site.client.post("/api/pieces?name=notes.xml", content=b"<shopping>").json()
    (problem,) = site.wait_for_results(run)["problems"]
    assert problem.startswith("notes.xml: ")


def test_a_name_is_never_read_as_a_path(site, tmp_path):
    secret = tmp_path / "secret.musicxml"
    secret.write_bytes(build_tune_xml(MENUET, title="Secret"))
    piece = site.upload(build_tune_xml(MENUET, title="Sent"), name=str(secret))
    assert site.get(f"/pieces/{piece}")["title"] == "Sent"
    assert site.client.post("/api/pieces", params={"name": secret}).status_code == 400
    for request in ({"corpus": str(tmp_path)}, {"piece_ids": [str(secret)]}):
        assert site.client.post("/api/voices", json=request).is_client_error
    assert site.get("/pieces", search="Secret")["items"][0]["title"] == "Sent"


def test_search_treats_wildcards_literally(site):
    piece = site.upload(build_tune_xml(MENUET, title="100% Gavotte"), name="g.xml", corpus="found")
    for search in ("%", "GAVOTTE 100"):
        assert [card["id"] for card in site.get("/pieces", search=search)["items"]] == [piece]
    assert site.get("/pieces", corpus="found", offset=1)["items"] == []


def test_every_heat_map_cell_links_to_its_bars(site):
    cells = site.get("/transitions", corpus="chorales")
    for cell in cells:
        pair = {"from": cell["from_numeral"], "to": cell["to_numeral"]}
        assert (
            site.get("/transitions/occurrences", corpus="chorales", **pair)["total"]
            == cell["count"]
        )
    pair = {"from": "I", "to": "IV"}
    occurrence = site.get("/transitions/occurrences", corpus="chorales", **pair)["items"][0]
    assert (occurrence["piece_id"], occurrence["bar"], occurrence["beat"]) == (site.chorale, "1", 2)
    passage = site.get(f"/pieces/{site.chorale}/passage", onset=occurrence["onset"])
    assert passage["marked"] == [f"n{part}-{note}" for part in range(4) for note in (0, 1)]
    assert len(find_svg_elements(passage["svg"], "measure")) == 2


def test_the_heat_map_updates_after_an_import(site):
    def count_transitions():
        return sum(cell["count"] for cell in site.get("/transitions", corpus="growing"))

    assert count_transitions() == 0
    site.upload(build_tune_xml(*CHORALE, time="4/4"), corpus="growing")
    assert count_transitions() > 0


def test_a_derived_version_has_its_lineage_and_plots(site):
    version = site.post("/parameters", base="paper", name="calm", changes={"lambda1": "0.5"})
    assert (version["lineage"], version["settings"]["lambda1"]) == (["paper@2"], 0.5)
    assert site.client.get("/api/parameters/calm/plots/ranks").status_code == 404
    assert site.client.get("/api/parameters/calm/file").json()["digest"] == version["digest"]


def test_the_console_reads_and_never_writes(console):
    result = console.post("/sql", sql=f"SELECT title, bars FROM pieces WHERE id = {console.piece}")
    assert result == {"columns": ["title", "bars"], "rows": [["Menuet", 8]], "truncated": False}
    for text in ("DELETE FROM jobs", "WITH x AS (DELETE FROM jobs RETURNING id) SELECT * FROM x"):
        assert console.client.post("/api/sql", json={"sql": text}).status_code == 400
    assert console.post("/sql", sql="SELECT count(*) FROM jobs")["rows"][0][0] > 0


def test_a_csv_includes_the_rows_that_the_console_truncates(console):
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500) "
    sql += "SELECT i FROM n"
    assert console.post("/sql", sql=sql)["truncated"]
    assert len(console.client.post("/api/sql/csv", json={"sql": sql}).text.split()) == 1501


def test_on_postgresql_the_console_refuses_to_run_as_the_owner(site):
    response = site.client.post("/api/sql", json={"sql": "SELECT 1"})
    is_postgresql = site.database.url.get_backend_name() == "postgresql"
    assert ("HIDDEN_VOICES_READER" in response.text) == is_postgresql


def test_titles_and_lyrics_are_escaped(console):
    title, name = f"=1+1 {MARKUP}", '..\\é"; x=<b>.musicxml'
    piece = console.upload(build_tune_with_lyric(title, MARKUP), name=name, corpus="odd")
    (voice,) = console.generate_voices(piece, params=["paper"])
    pages = ("/", f"/pieces/{piece}", f"/voices/{voice}", "/compare", "/runs", "/parameters/paper")
    for path in (*pages, f"/compare?voice={voice}&voice={voice}", f"/?search={MARKUP}"):
        text = console.client.get(path).text
        assert "&lt;" in text
        assert not re.search("<img src=x|<script>|<b>", text)
    svg = etree.fromstring(console.get(f"/voices/{voice}/sheet")["svg"])
    assert "alert(1)" in "".join(svg.itertext())
    assert not svg.xpath("//*[local-name()='script' or local-name()='img' or @onerror]")
    header = console.client.get(f"/api/voices/{voice}/file").headers["content-disposition"]
    assert header == "attachment; filename*=UTF-8''_%C3%A9_%3B%20x%3D_b_.musicxml"
    sql = f"SELECT title FROM pieces WHERE id = {piece}"
    table = console.client.post("/api/sql/csv", json={"sql": sql}).text
    assert list(csv.reader(io.StringIO(table)))[1] == [f"'{title}"]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/pieces/99999", None, 404, "no piece"),
        ("/voices/99999/sheet", None, 404, "no voice"),
        ("/voices/1/notes/99999", None, 404, "no note"),
        ("/runs/99999", None, 404, "no run"),
        ("/parameters/nothing", None, 404, "no parameter version"),
        (f"/voices/{2**64}", None, 422, "voice_id"),
        ("/pieces?limit=501", None, 422, "limit"),
        ("/pieces?search=%00", None, 400, "NUL"),
        ("/voices/1/file?tempo=nan", None, 400, "tempo"),
        ("/voices/1/sheet?" + "&beside=1" * 4, None, 413, "at most 4"),
        ("/pieces/1/passage?onset=1e9", None, 400, "ends before"),
        ("/voices", {}, 400, "a stored piece or a corpus"),
        ("/voices", {"corpus": "a\0"}, 422, "corpus"),
        ("/voices", {"piece_ids": [1], "seed": 1}, 422, "seed"),
        ("/voices", {"piece_ids": [1], "seeds": "x"}, 400, "not a seed"),
        ("/voices/1/edits", {"bars": "1", "seed": -1}, 422, "seed"),
        ("/parameters", {"base": "paper", "name": "x", "changes": {"lambda1": -1}}, 400, "lambda1"),
        ("/fits", {"kind": "phrases", "corpus": "no", "base": "paper", "name": "x"}, 404, "corpus"),
    ],
)
def test_an_invalid_request_gets_a_one_line_error(site, path, body, status, message):
    response = site.client.request("GET" if body is None else "POST", f"/api{path}", json=body)
    assert response.status_code == status
    assert re.fullmatch(f".*{message}.*", response.json()["detail"])


def test_every_route_is_typed_described_and_in_the_manual(site):
    manual = (REPOSITORY / "docs/reference/api.md").read_text()
    page = site.client.get("/api/docs").text
    for path, methods in site.get("/openapi.json")["paths"].items():
        for method, route in methods.items():
            response = next(iter(route["responses"].values()))
            media_types = {} if "204" in route["responses"] else response["content"]
            assert all(content["schema"] for content in media_types.values()), path
            assert f"`{method.upper()} {path}`" in manual
            assert f"<code>{path}</code>" in page


def test_the_benchmark_times_every_route(server):
    documented = server.get("/openapi.json")["paths"]
    routes = {f"{method.upper()} {path}" for path in documented for method in documented[path]}
    timed = {name.partition("?")[0] for name, _, _ in prepare_requests(server, bar_count=4)}
    assert routes <= {name.replace("pair_run", "run_id") for name in timed}


def test_the_manuals_script_runs(server, tmp_path):
    (script,) = re.findall(
        r"```bash\n(.*?)```", (REPOSITORY / "docs/reference/api.md").read_text(), re.S
    )
    (tmp_path / "solo.musicxml").write_bytes(build_tune_xml(MENUET))
    environment = {
        "URL": server.url,
        "TOKEN": server.link_token,
        "PATH": str(Path(require_program("curl")).parent) + ":/usr/bin:/bin",
    }
    result = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, timeout=120
    )
    assert json.loads(result.stdout)["motion"] == "The first note."
    assert (tmp_path / "duet.pdf").read_bytes().startswith(b"%PDF")
