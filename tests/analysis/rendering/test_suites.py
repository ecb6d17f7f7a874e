"""All 42 movements of the cello suites, each with a second voice."""

import re
from collections import Counter
from copy import deepcopy

import pytest
from lxml import etree

from analysis.io.musicxml.reader import read_score
from analysis.rendering.audio import ornaments
from analysis.rendering.engraving import pdf
from analysis.rendering.engraving.pages import render_pages
from analysis.rendering.formats import render_document
from analysis.score.table import QUARTER
from tests.analysis.rendering.scores import (
    get_written_pitches,
    list_movement_names,
    load_movement_duet,
    parse_midi_notes,
    rasterize_pages,
    read_engraved_pitches,
)

SUITES = [f"BWV{number}" for number in range(1007, 1013)]


@pytest.mark.parametrize("suite", SUITES)
def test_every_note_is_printed_at_its_pitch_with_no_missing_glyph_or_blank_page(suite, monkeypatch):
    captured = []

    def capture_pages(*arguments):
        pages = list(render_pages(*arguments))
        captured.append([etree.fromstring(etree.tostring(page.svg)) for page in pages])
        return pages

    monkeypatch.setattr(pdf, "render_pages", capture_pages)
    assert len(list_movement_names(suite)) == 7
    for name in list_movement_names(suite):
        document = load_movement_duet(name)
        captured.clear()
        files = render_document(document, ["pdf"])
        for suffix, parts, pages in zip(files, ("part", "part[last()]"), captured, strict=True):
            steps = {
                note: step for page in pages for note, step in read_engraved_pitches(page).items()
            }
            steps = {note: step for note, step in steps.items() if not note.startswith("cue")}
            assert len(steps) == len(document.xpath(f"{parts}/measure/note/pitch")), name
            assert steps.items() <= get_written_pitches(document).items(), name
            for page in pages:
                glyphs = {f"#{g.get('id')}" for g in page.find("{*}defs") if g[0].get("d")}
                assert {use.get("href") for use in page.iter("{*}use")} <= glyphs, name
                assert re.fullmatch("[ -~·é♩]*", "".join(page.itertext())), name
            masks = rasterize_pages(files[suffix], dpi=15)
            assert len(masks) == len(pages)
            for page in masks:
                assert page.mean() > 0.03, name
                assert page.sum() == page[3:-3, 3:-3].sum(), f"{name} runs off the page"


def list_played_spans(score):
    """Return the spans of ticks in playback order. These pieces have no alternative endings."""
    bars, spans, start = score.bars, [], 0
    assert not bars.ending.any()
    for row in range(len(bars)):
        if bars.repeat_start[row]:
            spans.append((start, bars.onset[row]))
            start = bars.onset[row]
        if bars.repeat_times[row]:
            spans += [(start, bars.end[row])] * 2
            start = bars.end[row]
    return [*spans, (start, score.length)]


@pytest.mark.parametrize("suite", SUITES)
def test_midi_notes_equal_the_score_s_with_repeats_taken(suite, monkeypatch):
    monkeypatch.setattr(ornaments, "STRING_COUNT", 0)
    for name in list_movement_names(suite):
        plain = deepcopy(load_movement_duet(name))
        etree.strip_elements(plain, "ornaments")
        for grace in plain.xpath("part/measure/note[grace]"):
            grace.getparent().remove(grace)
        score = read_score(plain)
        tracks = parse_midi_notes(render_document(plain, ["midi"])[".mid"])
        assert len(tracks) == 2
        for part, actual in enumerate(tracks):
            starts, ends, elapsed = Counter(), Counter(), 0
            notes = score.select_part(part).notes
            for start, stop in list_played_spans(score):
                span = notes[(notes.onset >= start) & (notes.onset < stop)]
                for onset, end, midi in zip(span.onset, span.end, span.midi, strict=True):
                    starts[round((elapsed + onset - start) / QUARTER, 4), midi] += 1
                    ends[round((elapsed + min(end, stop) - start) / QUARTER, 4), midi] += 1
                elapsed += stop - start
            midi_starts = Counter((round(onset, 4), midi) for onset, midi, _ in actual)
            midi_ends = Counter((round(onset + length, 4), midi) for onset, midi, length in actual)
            assert set(starts) == set(midi_starts), name
            assert set(ends) >= set(midi_ends) - set(starts), name
            assert max(midi_starts.values()) == 1, name
