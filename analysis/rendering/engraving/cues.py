"""Cue notes from the solo, added where a player needs them to time an entry."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from lxml import etree

from analysis.arrays import BoolArray, IntArray
from analysis.io.musicxml.notation.clefs import compute_middle_step
from analysis.io.musicxml.notation.divisions import scale_divisions
from analysis.io.musicxml.notation.staff import write_staff
from analysis.io.musicxml.reader import Element, Event, iter_part_events
from analysis.score.instruments import INSTRUMENTS
from analysis.score.metre import compute_bar_offsets, compute_beat_lengths
from analysis.score.table import QUARTER, Bars, Notes, Score
from analysis.theory.pitch import get_staff_step

CUE_VOICE = "9"
MAX_STEPS_BELOW, MAX_STEPS_ABOVE = 9, 11  # from the middle line; beyond this, cues shift by octaves
LABEL_TEMPLATE = (
    '<direction placement="above"><direction-type><words font-style="italic">{}</words>'
    "</direction-type></direction>"
)


def add_cues(
    part: Element, score: Score, part_index: int, solo_index: int, fermatas: list[tuple[int, int]]
) -> None:
    """Add cues to `part` (`part_index` in `score`) at upbeats, at fermatas and after rests."""
    notes, bars = score.notes.drop_grace_notes(), score.bars
    part_notes = notes[notes.part == part_index]
    melody = _extract_top_voice(notes[notes.part == solo_index])
    if not len(part_notes) or (part_notes.staff > 1).any():
        return
    is_cue = np.zeros(len(melody), dtype=bool)
    for start, stop in _find_cue_spans(part_notes, fermatas, bars):
        is_cue[slice(*np.searchsorted(melody.onset, [start, stop]))] = True
    if not is_cue.any():
        return
    events = list(iter_part_events(part))
    middle_steps = _find_middle_steps(events, len(bars))
    cues, labels = _fit_cues_to_staff(melody, is_cue, middle_steps, bars)
    rows = np.unique(np.append(bars.find_rows(cues.onset), bars.find_rows(cues.end - 1)))
    fermatas = [span for span in fermatas if ((cues.onset <= span[0]) & (span[0] < cues.end)).any()]
    staff = write_staff(
        bars, cues, instrument=INSTRUMENTS["violin"], id_prefix="cue", fermatas=fermatas
    )
    scale = int(staff.findtext("measure/attributes/divisions", "1"))
    divisions = {event.bar: event.divisions for event in events}
    end_positions = {event.bar: event.start + event.duration for event in events}
    scale_divisions(part, scale)
    measures = part.findall("measure")
    for row in rows[rows < len(measures)].tolist():
        backup = etree.Element("backup")
        length = end_positions[row] * divisions[row] * scale / QUARTER
        etree.SubElement(backup, "duration").text = str(round(length))
        _move_below_cues(measures[row], int(middle_steps[row]))
        position = len(measures[row]) - (measures[row][-1].tag == "barline")
        cue_elements = _convert_to_cues(staff[row], divisions[row], labels)
        measures[row][position:position] = [backup, *cue_elements]


def _move_below_cues(measure: Element, middle_line: int) -> None:
    """Move the part's stems, rests and fermatas in `measure` below the cue notes."""
    for stem in measure.iterfind("note/stem"):
        stem.text = "down"
    for fermata in measure.iter("fermata"):
        fermata.set("type", "inverted")
    octave, step = divmod(middle_line - 4, 7)
    for rest in measure.xpath("note/rest[not(*)]"):
        etree.SubElement(rest, "display-step").text = "CDEFGAB"[step]
        etree.SubElement(rest, "display-octave").text = str(octave)


def _extract_top_voice(notes: Notes) -> Notes:
    """Return the highest note at each onset, truncated at the next onset."""
    top = notes[np.diff(notes.onset, append=-1) != 0]
    lengths = np.minimum(top.duration, np.diff(top.onset, append=top.end.max(initial=0)))
    return replace(top, duration=lengths, voice=np.ones_like(top.voice))


def _find_cue_spans(
    part_notes: Notes, fermatas: list[tuple[int, int]], bars: Bars
) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) tick ranges in which the part needs cues."""
    bar_lengths, onsets = bars.full_length, set(part_notes.onset.tolist())
    # Before the first entry, and before an entry that follows at least one bar of rest.
    rest_starts = np.append(0, np.maximum.accumulate(part_notes.end)[:-1])
    for row in np.flatnonzero(part_notes.onset > rest_starts):
        entry = part_notes.onset[row]
        bar_length = bar_lengths[bars.find_rows(part_notes.onset[row : row + 1])[0]]
        if row == 0 or entry - rest_starts[row] >= bar_length:
            yield max(_floor_to_beat(entry - bar_length, bars), rest_starts[row]), entry
    for row in np.flatnonzero(bars.offset > 0):
        if bars.onset[row] not in onsets:
            yield bars.onset[row], bars.end[row]
    for onset, end in fermatas:
        if onset not in onsets or (end not in onsets and end < bars.end[-1]):
            next_onset = part_notes.onset[part_notes.onset >= end].min(initial=bars.end[-1])
            cue_end = min(next_onset, end + bar_lengths[bars.find_rows(np.array([onset]))[0]])
            # Extend the cue past the fermata to show how the solo continues.
            stop = max(int(cue_end), _floor_to_beat(end, bars) + QUARTER)
            yield _floor_to_beat(onset - 1, bars), stop


def _floor_to_beat(time: int, bars: Bars) -> int:
    times = np.array([max(time, 0)])
    beat_lengths = compute_beat_lengths(bars)[bars.find_rows(times)]
    return int((times - compute_bar_offsets(bars, times) % beat_lengths)[0])


def _find_middle_steps(events: list[Event], bar_count: int) -> IntArray:
    """Return the staff step of the middle line in each measure."""
    steps = np.full(bar_count, compute_middle_step("G", 2))
    for event in events:
        if (clef := event.children.get("clef")) is not None:
            line = int(clef.findtext("line") or 3)
            steps[event.bar :] = compute_middle_step(clef.findtext("sign", ""), line)
    return steps


def _fit_cues_to_staff(
    melody: Notes, is_cue: BoolArray, middle_steps: IntArray, bars: Bars
) -> tuple[Notes, dict[str, str]]:
    """Return the cues, octave-shifted to fit the clef, and each run's label by first note id."""
    rows = np.flatnonzero(is_cue)
    cues, labels = melody[rows], {}
    heights = get_staff_step(cues.midi, cues.tpc) - middle_steps[bars.find_rows(cues.onset)]
    for run in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows) > 1) + 1):
        excess_above = int(heights[run].max()) - MAX_STEPS_ABOVE
        excess_below = -MAX_STEPS_BELOW - int(heights[run].min())
        octaves = -(-excess_below // 7) if excess_below > 0 else min(-excess_above // 7, 0)
        cues.midi[run] += 12 * octaves
        octave_suffix = {0: "", -1: " (8va)", -2: " (15ma)", 1: " (8vb)"}.get(octaves, "")
        labels[f"cue{run[0]}"] = f"Solo{octave_suffix}"
    return cues, labels


def _convert_to_cues(
    measure: Element, duration_scale: float, labels: dict[str, str]
) -> Iterator[Element]:
    for note in measure.findall("note"):
        if label := labels.get(note.get("id", "")):
            yield etree.fromstring(LABEL_TEMPLATE.format(label))
        if note.find("rest") is not None:
            note.set("print-object", "no")
        note.insert(0, etree.Element("cue"))
        for child in note.iterchildren("duration", "voice", "stem"):
            length = str(round(int(note.findtext("duration", "")) * duration_scale))
            child.text = {"duration": length, "voice": CUE_VOICE, "stem": "up"}[str(child.tag)]
        yield note
