"""Splitting of a score into chunks of bars, which bounds the memory used for engraving."""

from collections.abc import Iterator
from itertools import pairwise, zip_longest

from lxml import etree

from analysis.io.musicxml.excerpt import extract_measures
from analysis.io.musicxml.reader import Element
from analysis.rendering.written import iter_note_ids

NOTES_PER_CHUNK = 6000
MIN_LAST_CHUNK_BARS = 9
SPANNER_TAGS = ("tied", "slur", "ending", "wedge", "octave-shift")
SPANNER_START_TYPES = ("start", "crescendo", "diminuendo", "up", "down")


def split_into_chunks(document: Element) -> Iterator[tuple[slice, Element]]:
    """Yield (bar rows, document) for each chunk, with an id on every note. Most pieces have one."""
    ids = dict(iter_note_ids(document))
    measures = [part.findall("measure") for part in document.iterfind("part")]
    for first, stop in pairwise(_find_chunk_boundaries(measures)):
        root = extract_measures(document, range(first, stop))
        chunk_measures = (bar for bars in measures for bar in bars[first:stop])
        originals = (note for bar in chunk_measures for note in bar.iter("note"))
        for note, original in zip(root.iterfind("part/measure/note"), originals, strict=True):
            note.set("id", ids[original])
        for part, bars in zip(root.iterfind("part"), measures, strict=True):
            if 0 < first < len(bars) and bars[first].find("attributes/time") is None:
                for time_signature in part.iterfind("measure[1]/attributes/time"):
                    time_signature.set("print-object", "no")
        yield slice(first, stop), root


def _find_chunk_boundaries(measures: list[list[Element]]) -> list[int]:
    """Return chunk boundaries at bar lines that no spanner crosses, or at 1.5 times the size."""
    boundaries, note_count, open_spans = [0], 0, 0
    columns = list(zip_longest(*measures, fillvalue=etree.Element("measure")))
    for index, column in enumerate(columns):
        max_notes = NOTES_PER_CHUNK * (1.5 if open_spans > 0 else 1)
        if note_count >= max_notes and index <= len(columns) - MIN_LAST_CHUNK_BARS:
            boundaries.append(index)
            note_count = open_spans = 0
        for measure in column:
            note_count += len(measure.findall("note"))
            for spanner in measure.iter(*SPANNER_TAGS):
                kind = spanner.get("type")
                open_spans += (kind in SPANNER_START_TYPES) - (kind in ("stop", "discontinue"))
        open_spans = max(open_spans, 0)
    return [*boundaries, len(columns)]
