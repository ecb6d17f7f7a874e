"""Transcription of a finished score for another solo instrument or into another key.

All parts are transposed to the same key. The solo moves by exactly the requested interval; a part
with a named instrument is also shifted by octaves to fit that instrument's range.
"""

import re

import numpy as np
from lxml import etree

from analysis.arrays import IntArray
from analysis.errors import UserError
from analysis.io.musicxml import transposition
from analysis.io.musicxml.events import Event, parse_transposition
from analysis.io.musicxml.reader import Element, read_score
from analysis.io.musicxml.writer import set_part_name
from analysis.ml.viterbi import decode_viterbi
from analysis.rendering import instrumentation
from analysis.rendering.instrumentation import INSTRUMENTS_BY_PROGRAM
from analysis.rendering.numerals import transpose_key_labels
from analysis.rendering.options import Transcription
from analysis.rendering.roles import get_solo_index
from analysis.score.bar_positions import format_bar_names
from analysis.score.instruments import INSTRUMENTS, Instrument
from analysis.score.slices import build_slices
from analysis.score.table import Notes, Score

OCTAVE_SHIFTS = np.arange(-4, 5)
# Costs for choosing the octave shifts of an accompanying part.
OUT_OF_RANGE_COST = 1000.0  # per semitone
ABOVE_SOLO_COST = 1.0  # per note shifted above the solo's lowest sounding note
HIGH_POSITION_COST = 0.5  # per note shifted up beyond first position
DISPLACEMENT_COST = 0.005  # per note and semitone from the default shift
OCTAVE_CHANGE_COST, CHANGE_AFTER_REST_COST = 3.0, 1.0
WIDER_LEAP_COST = 0.4  # per semitone that an octave change adds to a leap


def transcribe_document(document: Element, transcription: Transcription) -> list[str]:
    """Transcribe `document` in place. Return a warning for each part with out-of-range notes."""
    score, solo = read_score(document), get_solo_index(document)
    last_part = len(score.parts) - 1
    programs = [instrumentation.find_program_by_name(score, part) for part in range(last_part + 1)]
    if not programs[solo]:
        programs[solo] = instrumentation.read_declared_program(document, score.parts[solo].id)
    originals = [INSTRUMENTS_BY_PROGRAM.get(program) for program in programs]
    requested = {last_part: transcription.second, solo: transcription.solo}
    replacements = {part: INSTRUMENTS[name] for part, name in requested.items() if name}
    semitones = transcription.transpose
    if semitones is None:
        source = INSTRUMENTS[instrumentation.infer_part_instrument(document, score, solo)]
        semitones = _compute_instrument_interval(source, replacements.get(solo, source))
    lowest, highest = score.notes.midi.min() + semitones, score.notes.midi.max() + semitones
    if lowest < 0 or highest > 127:
        raise UserError(
            f"{semitones:+} semitones is beyond every instrument: "
            f"the MIDI pitches would be {lowest} to {highest}; the range is 0 to 127"
        )
    fifths = transposition.choose_transposition_fifths(semitones, score.bars.fifths.tolist())
    melody, warnings = score.select_part(solo).notes.drop_grace_notes(), []
    for index, part in enumerate(document.findall("part")):
        notes = score.select_part(index).notes
        instrument = replacements.get(index, originals[index])
        shifts = np.full(len(notes), semitones)
        if index != solo and instrument and len(notes):
            default_shift = _compute_instrument_interval(originals[index] or instrument, instrument)
            shifts = _choose_octave_shifts(notes, melody, semitones, instrument, default_shift)
        elif index != solo and transcription.solo:
            program = instrumentation.infer_midi_program(document, score, index)
            if program in instrumentation.KEYBOARD_PROGRAMS:
                # Keep a keyboard near its original register, above the bass.
                shifts = (shifts + 2) % 12 - 2
        if shifts.any() or fifths or instrument != originals[index]:
            _transcribe_part(part, score, notes, fifths, shifts, instrument)
        if instrument:
            warnings += _list_range_warnings(score, notes, notes.midi + shifts, instrument)
    # The second voice is named "II" only if the solo has the same instrument.
    second, second_name = originals[last_part], score.parts[last_part].name
    if replacements and second and re.fullmatch(f"{second.name}( I+)?", second_name):
        replacements.setdefault(last_part, second)
    _set_part_instruments(document, {score.parts[p].id: i for p, i in replacements.items()})
    transpose_key_labels(document, fifths)
    return warnings


def _compute_instrument_interval(source: Instrument, target: Instrument) -> int:
    """Return the semitones between the lowest strings. A double bass counts as a cello."""
    cello_lowest = INSTRUMENTS["cello"].lowest
    return max(target.lowest, cello_lowest) - max(source.lowest, cello_lowest)


def _choose_octave_shifts(
    notes: Notes, solo: Notes, semitones: int, instrument: Instrument, default_shift: int
) -> IntArray:
    """Return each note's shift: `semitones` plus whole octaves. Overlapping notes share one.

    `default_shift` keeps a note at the same string and finger position.
    """
    starts = np.flatnonzero(notes.onset >= np.append(0, np.maximum.accumulate(notes.end)[:-1]))
    starts = starts[np.diff(notes.onset[starts], prepend=-1) > 0]
    shifts = semitones + 12 * OCTAVE_SHIFTS
    pitch = notes.midi[:, None] + shifts
    excess = np.maximum(instrument.lowest - pitch, pitch - instrument.highest).clip(0)
    # At the default shift, assume that high notes are playable, as they were in the source.
    excess[(shifts == default_shift) & (pitch >= instrument.lowest)] = 0
    solo_lowest = np.append(solo.midi, 128)[build_slices(solo, notes.onset).lowest]
    cost = (
        OUT_OF_RANGE_COST * excess
        + ABOVE_SOLO_COST * ((pitch > (solo_lowest + semitones)[:, None]) & (OCTAVE_SHIFTS > 0))
        + HIGH_POSITION_COST * ((pitch > instrument.easy_highest) & (shifts > default_shift))
        + DISPLACEMENT_COST * np.abs(shifts - default_shift)
    )
    leap = np.diff(notes.midi[starts])[:, None, None]
    change = shifts[None, :] - shifts[:, None]
    after_rest = notes.onset[starts[1:]] > np.maximum.accumulate(notes.end)[starts[1:] - 1]
    change_cost = np.where(after_rest, CHANGE_AFTER_REST_COST, OCTAVE_CHANGE_COST)[:, None, None]
    leap_increase = (np.abs(leap + change) - np.abs(leap)).clip(0)
    transition_cost = change_cost * (change != 0) + WIDER_LEAP_COST * leap_increase
    path = decode_viterbi(-np.add.reduceat(cost, starts), -transition_cost)
    return np.repeat(shifts[path], np.diff(starts, append=len(notes)))


def _transcribe_part(
    part: Element,
    score: Score,
    notes: Notes,
    fifths: int,
    shifts: IntArray,
    instrument: Instrument | None,
) -> None:
    """Transpose `part` in place. `shifts` has the semitones for each of its `notes`."""
    if not len(notes):
        transposition.transpose_part(part, fifths, lambda _: fifths * 7 % 12)
        return
    written_offset = 0
    if instrument and (notes.staff == 1).all():
        # Replace the part's written transposition with the instrument's.
        written_offset, part_fifths = parse_transposition(part.find("measure/attributes/transpose"))
        written_offset += 12 * instrument.octaves_below_written
        fifths += part_fifths

    def get_semitones(event: Event) -> int:
        time = score.bars.onset[event.bar] + event.start
        row = max(np.searchsorted(notes.onset, time, side="right") - 1, 0)
        return written_offset + int(shifts[row])

    transposition.transpose_part(part, fifths, get_semitones)
    if instrument and (notes.staff == 1).all():
        transposition.adapt_part_to_instrument(part, instrument)


def _list_range_warnings(
    score: Score, notes: Notes, midi: IntArray, instrument: Instrument
) -> list[str]:
    names, warnings = format_bar_names(score.bars), []
    masks = {"low": midi < instrument.lowest, "high": midi > instrument.solo_highest}
    for side, is_outside in masks.items():
        rows = score.bars.find_rows(notes.onset[is_outside])
        if bars := list(dict.fromkeys(names[row] for row in rows)):
            problem = f"out of range, too {side} for the {instrument.name.lower()}"
            warnings.append(f"{problem}: bar{'s' * (len(bars) > 1)} {', '.join(bars)}")
    return warnings


def _set_part_instruments(document: Element, instruments: dict[str, Instrument]) -> None:
    """Set each part's name and MIDI program from `instruments`, which is keyed by part id."""
    for entry in document.iterfind("part-list/score-part"):
        if instrument := instruments.get(entry.get("id", "")):
            etree.strip_elements(entry, "instrument-sound", "midi-name", "midi-bank")
            set_part_name(entry, instrument)
            instrumentation.set_midi_program(entry, instrument.midi_program)
