"""Tempo marks for exported MusicXML, so that notation programs play at the recording's tempo."""

import re

import numpy as np
from lxml import etree

from analysis.arrays import FloatArray
from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.tempo import choose_beat_unit, compute_bar_tempos
from analysis.score.movements import list_movement_rows
from analysis.score.table import Bars


def add_tempo_marks(document: Element, requested_tempo: float | None) -> None:
    """Mark every tempo of `document`. With `requested_tempo`, each movement starts at that one."""
    score = read_score(document)
    tempos = compute_bar_tempos(document, score)
    parts = [part.findall("measure") for part in document.iterfind("part")]
    for rows in list_movement_rows(score.bars) if requested_tempo else ():
        ratio = (requested_tempo or 0) / tempos[rows.start]
        tempos[rows.start : rows.stop] *= ratio
        for measure in (m for measures in parts for m in measures[rows.start : rows.stop]):
            _scale_tempo_marks(measure, ratio)
    write_missing_tempos(document, score.bars, tempos, is_estimate=not requested_tempo)


def write_missing_tempos(
    document: Element, bars: Bars, tempos: FloatArray, *, is_estimate: bool
) -> None:
    """Write `tempos`, one per measure, at each movement start or change that has no mark."""
    changes = np.flatnonzero(~np.isclose(tempos[1:], tempos[:-1])) + 1
    starts = {rows.start for rows in list_movement_rows(bars)}
    measures = document.findall("part[1]/measure")
    for row in sorted({*starts, *changes.tolist()}):
        if row >= len(measures) or bars.tempo[row] or (note := measures[row].find("note")) is None:
            continue
        # An upbeat takes the mark of the next measure, so it needs only the playback tempo.
        direction = etree.Element("sound", tempo=f"{tempos[row]:.5g}")
        if not (bars.offset[row] and bars.tempo[row + 1 : row + 2].any()):
            direction = _build_metronome_mark(bars[row:], direction, is_estimate=is_estimate)
        anchors = measures[row].xpath("figured-bass | harmony | note | forward")
        (anchors[0] if anchors else note).addprevious(direction)


def _build_metronome_mark(bars: Bars, sound: Element, *, is_estimate: bool) -> Element:
    direction, quarters = etree.Element("direction", placement="above"), choose_beat_unit(bars)
    metronome = etree.SubElement(etree.SubElement(direction, "direction-type"), "metronome")
    if is_estimate:
        metronome.set("parentheses", "yes")
    etree.SubElement(metronome, "beat-unit").text = "quarter"
    if quarters > 1:
        etree.SubElement(metronome, "beat-unit-dot")
    etree.SubElement(
        metronome, "per-minute"
    ).text = f"{float(sound.attrib['tempo']) / quarters:.0f}"
    direction.append(sound)
    return direction


def _scale_tempo_marks(measure: Element, ratio: float) -> None:
    def scale_numbers(text: str, precision: str) -> str:
        return re.sub(r"\d{1,4}(\.\d+)?", lambda n: format(float(n[0]) * ratio, precision), text)

    for sound in measure.iterfind(".//sound[@tempo]"):
        sound.set("tempo", scale_numbers(sound.attrib["tempo"], ".5g"))
    for rate in measure.iter("per-minute"):
        rate.text = scale_numbers(rate.text or "", ".0f")
    for words in measure.xpath("direction[sound/@tempo]/direction-type/words[contains(., '=')]"):
        label, _, rate_text = words.text.rpartition("=")
        words.text = f"{label}={scale_numbers(rate_text, '.0f')}"
