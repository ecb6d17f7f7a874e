"""Collect the per-measure signs of all parts of a MusicXML score into `Bars`."""

import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from analysis.arrays import IntArray
from analysis.io.musicxml.events import Element, Event, compute_note_quarters
from analysis.score.jumps import parse_jump_mark, resolve_jumps
from analysis.score.limits import MAX_BARS, MAX_NOTES, MAX_QUARTERS, check_limit, validate_metre
from analysis.score.movement_starts import MovementSigns, find_movement_starts
from analysis.score.movements import MOVEMENT_MARK
from analysis.score.table import QUARTER, Bars

SOUND_MARKS = ("segno", "coda", "dacapo", "dalsegno", "tocoda", "fine")
DOUBLE_BAR_STYLES = ("light-light", "light-heavy")
ENDS_WITH_PAUSE = "note[not(chord)][last()][rest or notations/fermata]"
STARTS_WITH_TIE = "note[1]/tie[@type='stop']"
MAX_ENDINGS = 32
MAX_TURNS_PER_BAR = 64  # times that one bar may occur in the playback order


class BarsBuilder:
    def __init__(self, parts: list[Element], title: str) -> None:
        self.title = title
        self.top_measures = parts[0].findall("measure")
        measures = max((part.findall("measure") for part in parts), key=len)
        bar_count = len(measures)
        check_limit(bar_count, MAX_BARS, "bars")
        check_limit(bar_count * len(parts), MAX_NOTES, "bars in all parts together")
        self.number = [measure.get("number", "")[:16] for measure in measures]
        self.implicit = np.array([measure.get("implicit") == "yes" for measure in measures])
        self.note_extents: list[list[int]] = []  # [part][measure]: end of notes and rests
        self.padding_extents: list[list[int]] = []  # end of whole-bar rests and `<forward>`
        self.metres: dict[int, tuple[int, int]] = {}
        self.fifths: dict[int, int] = {}
        self.repeat_start = np.zeros(bar_count + 1, dtype=bool)
        self.repeat_times = np.zeros(bar_count, dtype=np.int64)
        self.ending_starts: dict[int, int] = {}
        self.ending_stops: set[int] = set()
        self.double_bar = np.zeros(bar_count, dtype=bool)
        self.marks: dict[int, set[str]] = {}
        self.words: dict[int, list[str]] = {}
        self.opening_words: dict[int, list[str]] = {}  # at the start of a measure, above the staff
        self.final_bar_lines: set[int] = set()
        self.declared_starts: set[int] = set()
        self.late_segnos: set[int] = set()  # measures whose segno follows their start
        self.turns = [""] * bar_count
        self.tempo = np.zeros(bar_count)

    def read_attributes(self, event: Event, *, transposed_fifths: int) -> None:
        if signature := event.element.findtext("key/fifths"):
            fifths = int(signature) + transposed_fifths
            if abs(fifths) > 19:
                raise ValueError(f"a key signature of {fifths} fifths; the range is -19 to 19")
            self.fifths.setdefault(event.bar, fifths - 12 * (fifths > 7) + 12 * (fifths < -7))
        if (time := event.children.get("time")) is not None and time.findtext("beats"):
            self.metres.setdefault(event.bar, _parse_metre(time))

    def read_barline(self, event: Event) -> None:
        bar, children = event.bar, event.children
        side = event.element.get("location", "right")
        closed_bar = max(0, bar - (side == "left"))
        if (repeat := children.get("repeat")) is not None:
            if repeat.get("direction") == "forward":
                self.repeat_start[bar + (side == "right")] = True
            else:
                self.repeat_times[closed_bar] = max(1, int(repeat.get("times", 2)))
        if (ending := children.get("ending")) is not None:
            if ending.get("type") == "start":
                self.ending_starts.setdefault(bar, _parse_ending_mask(ending))
            else:
                self.ending_stops.add(closed_bar)
        if side == "right" and (style := event.element.findtext("bar-style")) in DOUBLE_BAR_STYLES:
            self.double_bar[bar] = True
            if style == "light-heavy":
                self.final_bar_lines.add(bar)
        self._add_marks(bar + (side == "right"), {m for m in ("segno", "coda") if m in children})

    def read_direction(self, event: Event) -> None:
        """Read jumps and tempo from `<sound>`, falling back to printed words and signs."""
        sound_marks: set[str] = set()
        printed_marks: set[str] = set()
        tempo = printed_tempo = 0.0
        for sign in event.element.iter("sound", "words", "segno", "coda", "metronome", "rehearsal"):
            if sign.tag == "sound":
                sound_marks.update(mark for mark in SOUND_MARKS if sign.get(mark, "no") != "no")
                tempo = _parse_first_number(sign.get("tempo"))
                if sign.find("play/other-play[@type='movement']") is not None:
                    self.declared_starts.add(event.bar)
                if turns := sign.findtext("play/other-play[@type='turns']"):
                    positions = re.findall("[0-9]{1,6}", turns)
                    self.turns[event.bar] = " ".join(positions[:MAX_TURNS_PER_BAR])
            elif sign.tag == "metronome":
                dots = len(sign.findall("beat-unit-dot"))
                unit = compute_note_quarters(sign.findtext("beat-unit"), dots)
                printed_tempo = unit * _parse_first_number(sign.findtext("per-minute"))
            elif sign.tag in ("segno", "coda"):
                printed_marks.add(str(sign.tag))
            elif words := " ".join((sign.text or "").split())[:80]:
                self.words.setdefault(event.bar, []).append(words)
                printed_marks.update(parse_jump_mark(words).split())
                if not event.start and event.element.get("placement") != "below":
                    self.opening_words.setdefault(event.bar, []).append(words)
        if event.start and "segno" in sound_marks | printed_marks:
            self.late_segnos.add(event.bar)
        printed_jumps = printed_marks - {"segno", "coda"}
        self._add_marks(event.bar, sound_marks or printed_jumps or printed_marks)
        self.tempo[event.bar] = self.tempo[event.bar] or tempo or printed_tempo

    def _add_marks(self, bar: int, marks: set[str]) -> None:
        if marks:
            self.marks.setdefault(bar, set()).update(marks)

    def build(self) -> Bars:
        max_extent = max(map(max, self.note_extents + self.padding_extents))
        check_limit(max_extent // QUARTER, MAX_QUARTERS, "quarters")
        note_ends, padding_ends = np.array(self.note_extents), np.array(self.padding_extents)
        extent = np.maximum(note_ends, padding_ends).max(axis=0)
        metre, fifths = (4, 4) if self.metres else _infer_metre(extent), 0
        rows = []
        for bar in range(len(extent)):
            metre, fifths = self.metres.get(bar, metre), self.fifths.get(bar, fifths)
            rows.append((*metre, fifths))
        beats, beat_type, signatures = np.array(rows, dtype=np.int64).T
        full_length = beats * 4 * QUARTER // beat_type
        note_extent = note_ends.max(axis=0)
        if self.metres:  # a whole-bar rest lasts one bar, regardless of its duration
            is_whole_rest = (note_extent == 0) & (extent == 4 * QUARTER) & ~self.implicit
            is_whole_rest[0] = False
            clipped = np.maximum(note_extent, np.minimum(extent, full_length))
            extent = np.where(is_whole_rest, full_length, clipped)
        # Silent parts often pad an upbeat, or half of a split bar, to a full bar.
        has_unpadded_part = ((note_ends > 0) & (note_ends >= padding_ends)).any(axis=0)
        overpadded = (note_extent < extent) & has_unpadded_part
        is_short = np.concatenate([[True], overpadded | (extent < full_length), [True]])
        is_partial = overpadded & (self.implicit | is_short[:-2] | is_short[2:])
        duration = np.select([is_partial, extent > 0], [note_extent, extent], full_length)
        check_limit(duration.sum() / QUARTER, MAX_QUARTERS, "quarters")
        endings = self._resolve_endings()
        bars = Bars(
            number=np.array(self.number),
            onset=np.cumsum(duration) - duration,
            duration=duration,
            offset=np.zeros_like(duration),
            beats=beats,
            beat_type=beat_type,
            fifths=signatures,
            repeat_start=self.repeat_start[:-1],
            repeat_times=self.repeat_times,
            ending=endings,
            double_bar=self.double_bar,
            marks=np.array([" ".join(self.marks.get(bar, ())) for bar in range(len(duration))]),
            turns=np.array(self.turns),
            tempo=self.tempo,
        )
        return self._resolve_movements(bars)

    def _resolve_movements(self, bars: Bars) -> Bars:
        """Mark where movements start, and resolve the upbeats and jumps within each."""
        signs = MovementSigns(
            self.opening_words,
            self.final_bar_lines,
            self.declared_starts,
            set(self.metres),
            ends_with_pause=lambda bar: self._test_measure(bar, ENDS_WITH_PAUSE),
            starts_with_tie=lambda bar: self._test_measure(bar, STARTS_WITH_TIE),
        )
        offsets: list[IntArray] = []
        marks: list[set[str]] = []
        for first, stop in pairwise([*find_movement_starts(bars, signs), len(bars)]):
            movement = bars[first:stop]
            words = {b - first: self.words[b] for b in range(first, stop) if b in self.words}
            late_segnos = {bar - first for bar in self.late_segnos}
            marks += resolve_jumps(movement, words, "" if first else self.title, late_segnos)
            offsets.append(
                _compute_offsets(movement.duration, movement.full_length, movement.ending)
            )
            if first:
                marks[first].add(MOVEMENT_MARK)
                bars.double_bar[first - 1] = True
        texts = np.array([" ".join(sorted(names)) for names in marks])
        return replace(bars, offset=np.concatenate(offsets), marks=texts)

    def _test_measure(self, bar: int, path: str) -> bool:
        """Test the first part only, so that adding a part does not change the movements."""
        return any(measure.xpath(path) for measure in self.top_measures[bar : bar + 1])

    def _resolve_endings(self) -> IntArray:
        """Return `Bars.ending`. An unclosed ending runs to its repeat sign, else one measure."""
        endings = np.zeros(len(self.number), dtype=np.int64)
        for first, passes in self.ending_starts.items():
            last = first
            for bar in range(first, len(endings)):
                if bar > first and (bar in self.ending_starts or self.repeat_start[bar]):
                    break
                if bar in self.ending_stops or self.repeat_times[bar]:
                    last = bar
                    break
            endings[first : last + 1] = passes
        return endings


def _compute_offsets(duration: IntArray, full_length: IntArray, ending: IntArray) -> IntArray:
    """Return `Bars.offset`: a short measure is an upbeat if first or if it completes a bar."""
    offset = np.zeros_like(duration)
    for bar in np.flatnonzero(duration < full_length):
        shortfall = full_length[bar] - duration[bar]
        new_ending = bar > 0 and 0 < ending[bar - 1] < ending[bar]
        if bar == 0:
            offset[bar] = shortfall if len(duration) > 1 else 0
        elif not new_ending and offset[bar - 1] + duration[bar - 1] <= shortfall:
            offset[bar] = shortfall
    return offset


def _parse_metre(time: Element) -> tuple[int, int]:
    """Parse a `<time>` element, including additive signatures such as 3+2/8 or 2/4 + 3/8."""
    counts = [sum(map(int, (beats.text or "").split("+"))) for beats in time.iterfind("beats")]
    units = [int(unit.text or "") for unit in time.iterfind("beat-type")]
    if len(counts) != len(units):
        raise ValueError(f"an impossible time signature: {len(counts)} counts, {len(units)} units")
    terms, common_unit = list(map(validate_metre, counts, units, strict=True)), max(units)
    return sum(count * common_unit // unit for count, unit in terms), common_unit


def _infer_metre(lengths: IntArray) -> tuple[int, int]:
    """Infer a missing time signature from the most common measure length; default to 4/4."""
    counts = Counter(lengths.tolist())
    length = max(counts, key=lambda ticks: (counts[ticks], ticks))
    quarters = Fraction(length, QUARTER)
    if counts[length] > 1 and 1 <= quarters <= 8 and quarters.denominator in (1, 2, 4):
        return quarters.numerator, 4 * quarters.denominator
    return 4, 4


def _parse_ending_mask(ending: Element) -> int:
    """Return the `Bars.ending` bit mask for a number such as "1", "1, 2" or "1-3"."""
    text = ending.get("number", "").strip() or ending.text or ""
    spans = [(int(a), int(b or a)) for a, b in re.findall(r"(\d{1,2})(?:\.?-(\d{1,2}))?", text)]
    return sum(1 << n for n in range(MAX_ENDINGS) if any(a <= n + 1 <= b for a, b in spans))


def _parse_first_number(text: str | None) -> float:
    """Return the first number in `text`, such as 72 in "c. 72-80", or 0 if there is none."""
    match = re.search(r"\d{1,4}(\.\d+)?", text or "")
    return float(match[0]) if match else 0.0
