"""Write a staff of one or more voices as a MusicXML `<part>`: notes, keys and clefs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import lcm

import numpy as np
from lxml import etree

from analysis.io.musicxml import note_elements, signs
from analysis.io.musicxml.events import Element
from analysis.io.musicxml.notation.clefs import Clef, choose_clefs
from analysis.io.musicxml.notation.layout import MeasureLayout, RhythmSymbol, lay_out_measures
from analysis.score.instruments import Instrument
from analysis.score.table import Bars, Notes
from analysis.theory.pitch import get_alter, get_staff_step

ACCIDENTALS = dict(
    enumerate(
        ("triple-flat", "flat-flat", "flat", "natural", "sharp", "double-sharp", "triple-sharp"), -3
    )
)
ATTRIBUTE_ORDER = (
    *("footnote", "level", "divisions", "key", "time", "staves", "part-symbol", "instruments"),
    *("clef", "staff-details", "transpose"),
)


def write_staff(
    bars: Bars,
    notes: Notes,
    *,
    instrument: Instrument,
    id_prefix: str,
    fermatas: Sequence[tuple[int, int]],
) -> Element:
    """Return a `<part>` with one voice per `notes.voice`; only the first shows its rests.

    Every measure opens with an `<attributes>`, which may be empty. `fermatas` holds the (start,
    end) ticks of each fermata. Grace notes are omitted.
    """
    notes = replace(notes, midi=notes.midi + 12 * instrument.octaves_below_written)
    steps = get_staff_step(notes.midi, notes.tpc)
    clefs = choose_clefs(instrument.clefs, steps, bars.find_rows(notes.onset), len(bars))
    rows = [np.flatnonzero(notes.voice == v) for v in np.unique(notes.voice).tolist() or [1]]
    # Split and tie notes that span a whole fermata, so that its sign is printed on its beat.
    edges = np.unique(np.concatenate([bars.end, notes.onset, notes.end]))
    split_times = [
        start for start, end in fermatas if not ((edges >= start) & (edges <= end)).any()
    ]
    voices = [(lay_out_measures(bars, notes[r], split_times), r.tolist()) for r in rows]
    denominators = {s.denominator for layout, _ in voices for m in layout for s in m.symbols}
    writer = _StaffWriter(notes, lcm(*denominators), id_prefix, [end for _, end in fermatas])
    keys, onsets = bars.fifths.tolist(), bars.onset.tolist()
    fragments = ["<part>"]
    for bar, (key, clef) in enumerate(zip(keys, clefs, strict=True)):
        attributes = signs.format_key(key) if bar == 0 or key != keys[bar - 1] else ""
        if bar == 0 or clef != clefs[bar - 1]:
            attributes += signs.format_clef(*clef)
        if bar == 0 and instrument.octaves_below_written:
            attributes += signs.format_transposition(-12 * instrument.octaves_below_written)
        attributes = signs.format_attributes(attributes, divisions=0 if bar else writer.divisions)
        fragments += "<measure>", attributes or "<attributes/>"
        layouts = [(layout[bar], voice_rows) for layout, voice_rows in voices]
        fragments += writer.format_measure(layouts, onsets[bar], key, clef)
        fragments.append("</measure>")
    return etree.fromstring("".join([*fragments, "</part>"]))


def set_attribute(measure: Element, sign: Element) -> None:
    """Insert `sign` into the opening `<attributes>` of `measure`, in schema order."""
    opening = measure.xpath("attributes[not(preceding-sibling::note)]")
    if not opening:
        opening = [etree.Element("attributes")]
        measure.insert(len(measure.xpath("print | barline[@location='left']")), opening[0])
    preceding_tags = ATTRIBUTE_ORDER[: ATTRIBUTE_ORDER.index(str(sign.tag))]
    opening[0].insert(sum(child.tag in preceding_tags for child in opening[0]), sign)


class _StaffWriter:
    """Writes consecutive measures, tracking accidentals and ties."""

    def __init__(
        self, notes: Notes, divisions: int, id_prefix: str, fermatas: Sequence[int]
    ) -> None:
        self.onset: list[int] = notes.onset.tolist()
        self.end: list[int] = notes.end.tolist()
        self.tpc: list[int] = notes.tpc.tolist()
        self.steps: list[int] = get_staff_step(notes.midi, notes.tpc).tolist()
        self.divisions = divisions
        self.id_prefix = id_prefix
        self.fermatas = sorted(fermatas)
        self.segment_counts = [0] * len(notes)  # tied segments written so far, per note
        self.altered_steps: set[int] = set()  # chromatic at the end of the previous measure
        self.previous_spellings: dict[int, int] = {}  # tpc by letter, in the previous measure
        self.accidental_rows: set[int] = set()  # notes that need one in this measure

    def format_measure(
        self, voices: list[tuple[MeasureLayout, list[int]]], onset: int, key: int, clef: Clef
    ) -> Iterator[str]:
        chords = [
            [[voice_rows[n] for n in rows] for rows in m.sounding] for m, voice_rows in voices
        ]
        rows_by_voice = [{row for rows in voice for row in rows} for voice in chords]
        self._choose_accidentals(sorted(set().union(*rows_by_voice)), onset, key)
        active = [index for index, rows in enumerate(rows_by_voice) if rows] or [0]
        mean_steps = {
            v: np.mean([self.steps[r] for r in rows_by_voice[v]]) for v in active if active[1:]
        }
        for voice in active:
            symbols = voices[voice][0].symbols
            if voice != active[0]:
                yield note_elements.format_cursor_move(-sum(map(self._compute_duration, symbols)))
            stem = ""
            for index, symbol in enumerate(symbols):
                rows = chords[voice][symbol.segment]
                if rows and mean_steps:
                    stem = "up" if voice == max(mean_steps, key=mean_steps.__getitem__) else "down"
                elif rows and index == symbol.beam_group.start:
                    beamed = [chords[voice][symbols[i].segment] for i in symbol.beam_group]
                    steps = [self.steps[row] for chord in beamed for row in chord]
                    stem = "up" if min(steps) + max(steps) < 2 * clef.middle else "down"
                if rows or voice == active[0]:
                    yield from self._format_chord(symbol, rows, onset, voice + 1, stem)
                else:
                    duration = self._compute_duration(symbol)
                    yield note_elements.format_cursor_move(duration, voice=voice + 1)

    def _choose_accidentals(self, rows: list[int], onset: int, key: int) -> None:
        """Set `accidental_rows`. An accidental applies to its measure and octave.

        A letter whose spelling changes in any octave, within a measure or the next, gets a courtesy
        accidental.
        """
        tpc_by_step: dict[int, int | None] = dict.fromkeys(self.altered_steps)
        self.accidental_rows = set()
        in_key_by_step: dict[int, bool] = {}
        spellings: dict[int, int] = {}
        for row in sorted(rows, key=self.onset.__getitem__):
            step, tpc = self.steps[row], self.tpc[row]
            in_key_by_step[step] = in_key = key - 1 <= tpc <= key + 5
            if self.onset[row] >= onset:
                if tpc_by_step.get(step, tpc if in_key else None) != tpc:
                    self.accidental_rows.add(row)
                if (self.previous_spellings | spellings).get(step % 7, tpc) != tpc:
                    self.accidental_rows.add(row)
                tpc_by_step[step] = tpc
            spellings[step % 7] = tpc
        self.previous_spellings = spellings
        self.altered_steps = {step for step, in_key in in_key_by_step.items() if not in_key}

    def _compute_duration(self, symbol: RhythmSymbol) -> int:
        return symbol.numerator * self.divisions // symbol.denominator

    def _format_chord(
        self, symbol: RhythmSymbol, rows: list[int], onset: int, voice: int, stem: str
    ) -> Iterator[str]:
        start, end = onset + symbol.start, onset + symbol.end
        duration, ratio = self._compute_duration(symbol), symbol.time_modification
        beams, marks = symbol.beams, symbol.tuplets
        if voice == 1 and self.fermatas and self.fermatas[0] <= end:
            marks += signs.MARK_XML["fermata"]
            self.fermatas = [time for time in self.fermatas if time > end]
        if not rows:
            rest = note_elements.REST if symbol.type else note_elements.WHOLE_BAR_REST
            yield note_elements.format_note(
                rest, duration, voice, symbol.type, time_modification=ratio, notations=marks
            )
        for row in rows:
            segment, tpc = self.segment_counts[row], self.tpc[row]
            self.segment_counts[row] += 1
            tie = {"stop": self.onset[row] < start, "start": self.end[row] > end}
            has_accidental = row in self.accidental_rows and not tie["stop"]
            yield note_elements.format_note(
                note_elements.format_pitch(tpc, self.steps[row] // 7),
                duration,
                voice,
                symbol.type,
                note_id=f"{self.id_prefix}{row}" + (f"-t{segment}" if segment else ""),
                in_chord=row != rows[0],
                ties=note_elements.format_ties("tie", **tie),
                accidental=ACCIDENTALS.get(get_alter(tpc), "other") if has_accidental else "",
                time_modification=ratio,
                stem=stem if symbol.has_stem else "",
                beams=beams,
                notations=note_elements.format_ties("tied", **tie) + marks,
            )
            beams = marks = ""
