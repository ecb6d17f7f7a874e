"""The cache of sheets and recordings, and streaming a recording while it is rendered."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from analysis.errors import UserError
from app.web.caching import ENTRY_OVERHEAD_BYTES, LruCache, PieceCache
from app.web.pools import INTERACTIVE_POOL, MAX_PROCESSES_PER_PIECE
from app.web.streaming import StreamingFile
from tests.support.servers import wait_until
from tests.support.tunes import MENUET, build_tune_xml


def test_the_least_recently_used_entry_is_evicted_and_errors_are_not_cached():
    cache, misses = LruCache(2 * (ENTRY_OVERHEAD_BYTES + 10)), []

    def get_entry(name, size=10):
        return cache.get_or_compute(name, lambda: misses.append(name) or bytes(size))

    for name in "abacab":
        get_entry(name)
    assert misses == list("abcb")
    get_entry("large", 10**6), get_entry("large"), get_entry("a")
    assert misses[4:] == ["large", "a"]
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compute("bad", lambda: 1 / 0)
    assert get_entry("bad") == bytes(10)


def test_responses_are_cached_until_their_piece_changes(site, monkeypatch):
    calls, run = [], INTERACTIVE_POOL.run
    monkeypatch.setattr(INTERACTIVE_POOL, "run", lambda *args: calls.append(args) or run(*args))
    piece = site.upload(build_tune_xml(MENUET, title="Air"), corpus="cached")
    (voice,) = site.generate_voices(piece)
    (edit,) = site.wait_for_results(
        site.post(f"/voices/{voice}/edits", bars="1", pins=["1:1=Ab2"])
    )["voice_ids"]
    path = f"/voices/{edit}"
    sheet = site.get(f"{path}/sheet")
    assert site.get(f"{path}/sheet") == sheet
    assert len(calls) == 1
    assert sheet["voices"][0][0]["differs"]
    assert "v0" in site.get(f"{path}/passage", first=0, last=1)["marked"]
    assert site.client.get(f"/api{path}/passage?first=8&last=9").status_code == 400

    for title in ("Gigue", "Sarabande"):
        site.client.patch(f"/api/pieces/{piece}", json={"title": title})
        for resource in ("file", "recording"):
            assert title.encode() in site.client.get(f"/api{path}/{resource}").content

    streams_path = f"/pieces/{piece}/implied-voices"
    for stream in ("soprano", "bass"):
        site.post(f"{streams_path}/notes/0", line=stream)
        assert site.get(f"{streams_path}/sheet", voice=voice)["notes"][0]["line"] == stream

    for numeral in ("vi", "iii"):
        labels = f"Time Signature: 3/4\nm1 G: {numeral}\nm8 I\n"
        site.client.post(f"/api/pieces/{piece}/analyses?analyst=Ann", content=labels)
        assert f"G: {numeral}" in site.get(f"/pieces/{piece}/sheet", analyst="Ann")["svg"]

    site.client.delete(f"/api/voices/{voice}")
    assert not site.get(f"{path}/sheet")["voices"][0][0]["differs"]
    assert site.client.get(f"/api{streams_path}/sheet?voice={voice}").status_code == 404
    site.client.delete("/api/corpora/cached")
    assert site.client.get(f"/api{path}/sheet").status_code == 404


def test_one_piece_cannot_take_every_process(empty_database, monkeypatch):
    started, resume = [], threading.Event()

    def fake_run(work, database, name):
        started.append(name)
        return name == "quick" or resume.wait(60)

    def get_cached(piece, name):
        return PieceCache(empty_database, piece).run(len, name)

    monkeypatch.setattr(INTERACTIVE_POOL, "run", fake_run)
    with ThreadPoolExecutor(12) as threads:
        slow = [threads.submit(get_cached, 1, f"slow {n % 6}") for n in range(12)]
        wait_until(
            lambda: len(started) == MAX_PROCESSES_PER_PIECE,
            timeout=60,
            description="the slow piece",
        )
        assert get_cached(2, "quick")
        assert len(started) == MAX_PROCESSES_PER_PIECE + 1
        resume.set()
    assert all(future.result() for future in slow)
    assert len(started) == 7


@pytest.mark.parametrize("output_format", ["wav", "mp3"])
def test_a_recording_matches_its_content_length_and_supports_ranges(site, output_format):
    def get_recording(byte_range=""):
        url = f"/api/voices/{site.voice}/recording?format={output_format}&bars=1-2"
        return site.client.get(url, headers={"Range": byte_range})

    full = get_recording()
    assert int(full.headers["content-length"]) == len(full.content)
    assert get_recording("bytes=0-1").headers["content-range"] == f"bytes 0-1/{len(full.content)}"
    for byte_range, span in (
        ("5-9", slice(5, 10)),
        ("70-", slice(70, None)),
        ("-4", slice(-4, None)),
    ):
        assert get_recording(f"bytes={byte_range}").content == full.content[span]
    assert get_recording("bytes=999999999-").status_code == 416


def test_a_file_streams_before_it_is_complete_and_is_truncated_on_error():
    resume = threading.Event()

    def generate_chunks():
        yield from (9, b"abc")
        resume.wait(60)
        raise UserError("no more")

    blocks = StreamingFile(generate_chunks()).read_blocks(range(1, 9))
    assert next(blocks) == b"bc"
    resume.set()
    assert list(blocks) == []
