"""Layout hints for the engraver, stored as attributes: phrase starts and hidden empty staves."""

import numpy as np
from lxml import etree

from analysis.harmony.tables import Phrases
from analysis.io.musicxml.events import Element
from analysis.score.table import Bars

# Not valid MusicXML: call `remove_layout_hints` before writing a file.
PHRASE_START_ATTRIBUTE = "begins-phrase"
HIDE_EMPTY_STAVES_ATTRIBUTE = "hide-empty-staves"  # on the root element


def mark_phrases(root: Element, bars: Bars, phrases: Phrases) -> None:
    """Mark the measure whose bar line is nearest to the start of each phrase."""
    rows = np.searchsorted(bars.onset + bars.duration // 2, phrases.onset, side="right").tolist()
    for part in root.iterfind("part"):
        measures = part.findall("measure")
        for row in rows:
            if 0 < row < len(measures):
                measures[row].set(PHRASE_START_ATTRIBUTE, "yes")


def read_phrase_starts(root: Element) -> set[int]:
    """Return the indices of the measures marked as phrase starts."""
    measures = enumerate(root.iterfind("part[1]/measure"))
    return {row for row, measure in measures if measure.get(PHRASE_START_ATTRIBUTE)}


def remove_layout_hints(root: Element) -> None:
    etree.strip_attributes(root, PHRASE_START_ATTRIBUTE, HIDE_EMPTY_STAVES_ATTRIBUTE)
