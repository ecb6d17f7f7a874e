"""The API options for page layout, audio and other instruments."""

import io

import pytest
import soundfile

from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from tests.analysis.rendering.scores import parse_midi_notes, run_poppler
from tests.support.tunes import build_tune_xml


def download_voice(site, **query):
    response = site.client.get(f"/api/voices/{site.voice}/file", params=query)
    assert response.status_code == 200, response.text
    return response


def test_the_summary_timemap_and_recording_of_a_practice_track_agree(site):
    track = {"bars": "2-3", "loop": 2, "count_in": True, "tempo": 180}
    summary = site.get(f"/voices/{site.voice}/playback", **track)
    assert (summary["tempo"], summary["passes"]) == (180, pytest.approx([1, 3, 5]))
    spans = [s for v in site.get(f"/voices/{site.voice}/timemap", **track).values() for s in v]
    assert (min(spans)[0], max(end for _, end in spans)) == pytest.approx((1, 5))
    audio = site.client.get(f"/api/voices/{site.voice}/recording", params=track).content
    assert soundfile.info(io.BytesIO(audio)).duration == pytest.approx(6)


def test_the_source_s_own_bass_is_named_and_can_be_muted(site):
    piece = site.upload(build_tune_xml("D5*3", "G4 A4 B4", "G2*3"), corpus="trios")
    (voice,) = site.generate_voices(piece, part="2", params=["lowest-note"])
    roles = [part["role"] for part in site.get(f"/voices/{voice}/playback")["parts"]]
    assert roles == ["other", "solo", "bass", "second"]
    query = {"format": "midi", "mute": ["1", "3", "second"]}
    (notes,) = parse_midi_notes(site.client.get(f"/api/voices/{voice}/file", params=query).content)
    assert [pitch for _, pitch, _ in notes] == [67, 69, 71]


def test_a_download_takes_another_instrument_paper_and_part(site):
    viola = download_voice(site, solo="viola")
    assert read_score(parse_document(viola.content)).parts[0].name == "Viola"
    assert "hidden-voices-warning" not in viola.headers
    low = download_voice(site, solo="viola", transpose=-12)
    assert "too low for the viola: bars 1, 2" in low.headers["hidden-voices-warning"]
    part = download_voice(site, format="part", part="solo", page="letter")
    assert part.headers["content-disposition"].endswith(".solo.pdf")
    assert b"(letter)" in run_poppler("pdfinfo", part.content, "-")
