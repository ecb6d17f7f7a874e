"""Transpose a `<part>` in place, preserving the rest of its notation."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from lxml import etree

from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element, Event, iter_part_events, parse_written_pitch
from analysis.io.musicxml.notation.clefs import choose_clefs
from analysis.io.musicxml.notation.staff import ACCIDENTALS, set_attribute
from analysis.io.musicxml.note_elements import format_pitch
from analysis.score.instruments import Instrument
from analysis.theory.pitch import compute_tpc, get_alter, get_letter, get_octave, get_staff_step

ALTERS = {name: alter for alter, name in ACCIDENTALS.items()} | {"sharp-sharp": 2}
# These are valid only for one pitch on one instrument.
FINGERING_TAGS = ("fingering", "string", "fret", "open-string", "harmonic", "thumb-position")
CHORD_SYMBOL_PITCHES = ("root", "bass")


def choose_transposition_fifths(semitones: int, signatures: list[int]) -> int:
    """Return the shift in fifths for `semitones` that gives `signatures` fewest accidentals."""
    sharpward = semitones * 7 % 12
    if not sharpward:
        return 0
    return min(
        (sharpward - 12, sharpward), key=lambda shift: max(abs(key + shift) for key in signatures)
    )


def transpose_part(part: Element, fifths: int, get_semitones: Callable[[Event], int]) -> None:
    """Transpose notes, keys, figures and chord symbols. `get_semitones` may vary by octave."""
    key = 0
    figures: list[Element] = []
    if fifths and part.find("measure[1]/attributes/key") is None and len(part):
        set_attribute(part.findall("measure")[0], etree.fromstring(signs.format_key(0)))
    for event in list(iter_part_events(part)):
        element = event.element
        for signature in element.iterfind("key/fifths") if "key" in event.children else ():
            key = int(signature.text or 0)
            signature.text = str(key + fifths)
            etree.strip_elements(element, "cancel", "key-octave")
        if element.tag == "figured-bass":
            figures += element.findall("figure")
        elif element.tag == "harmony":
            _transpose_chord_symbol(element, fifths)
        elif "pitch" in event.children and (semitones := get_semitones(event)):
            tpc = _transpose_note(element, fifths, semitones)
            for figure in figures:
                number = figure.findtext("figure-number", "").strip()
                steps = int(number) - 1 if number.isdecimal() else 2
                for sign in figure.iterchildren("prefix", "suffix"):
                    _transpose_accidental(sign, tpc, steps, key, fifths)
            for mark in element.iterfind("notations/ornaments/accidental-mark"):
                is_below = mark.get("placement") == "below" or element.xpath(".//mordent")
                _transpose_accidental(mark, tpc, -1 if is_below else 1, key, fifths)
            figures = []


def _transpose_note(note: Element, fifths: int, semitones: int) -> int:
    """Transpose `note` in place and return its original tonal pitch class."""
    midi, tpc = parse_written_pitch(note)
    midi, tpc = midi + semitones, tpc + fifths
    note.findall("pitch")[0][:] = list(etree.fromstring(format_pitch(tpc, get_octave(midi, tpc))))
    for accidental in note.iterchildren("accidental"):
        accidental.text = ACCIDENTALS.get(get_alter(tpc), "other")
    etree.strip_elements(note, *FINGERING_TAGS)
    return tpc - fifths


def _transpose_accidental(sign: Element, tpc: int, steps: int, key: int, fifths: int) -> None:
    """Respell the accidental of the note `steps` from `tpc`, keeping its offset from the key."""
    if sign.text in ALTERS:
        diatonic_tpc = key - 1 + (tpc + 2 * steps - key + 1) % 7
        change = int(np.sign(ALTERS[sign.text] - get_alter(diatonic_tpc)))
        sign.text = ACCIDENTALS.get(get_alter(diatonic_tpc + fifths) + change, sign.text)


def _transpose_chord_symbol(harmony: Element, fifths: int) -> None:
    for pitch in harmony.iterchildren(*CHORD_SYMBOL_PITCHES):
        kind = str(pitch.tag)
        letter, alter = (pitch.findtext(f"{kind}-{tag}") for tag in ("step", "alter"))
        if letter in set("ABCDEFG"):
            tpc = compute_tpc(letter, round(float(alter or 0))) + fifths
            pitch[:] = []
            etree.SubElement(pitch, f"{kind}-step").text = get_letter(tpc)
            etree.SubElement(pitch, f"{kind}-alter").text = str(get_alter(tpc))


def adapt_part_to_instrument(part: Element, instrument: Instrument) -> None:
    """Reset the clefs and stems of a one-staff `part` to suit `instrument`."""
    measures = part.findall("measure")
    bar, steps, voices = [], [], defaultdict(set)
    for row, measure in enumerate(measures):
        for note in measure.xpath("note[pitch]"):
            bar.append(row)
            steps.append(get_staff_step(*parse_written_pitch(note)))
            voices[row].add(note.findtext("voice"))
    etree.strip_elements(
        part, "clef", "transpose", "display-step", "display-octave", "staff-tuning"
    )
    for direction in part.xpath("measure/direction[*/octave-shift]"):
        direction.getparent().remove(direction)
    etree.strip_attributes(part, "default-x", "default-y", "bezier-x", "bezier-y")
    clefs = choose_clefs(instrument.clefs, np.array(steps), np.array(bar), len(measures))
    for row, (measure, clef) in enumerate(zip(measures, clefs, strict=True)):
        if row == 0 or clef != clefs[row - 1]:
            set_attribute(measure, etree.fromstring(signs.format_clef(*clef)))
        # With two voices, stem and slur directions identify the voice; otherwise pitch sets them.
        if len(voices[row]) < 2:
            etree.strip_elements(measure, "stem")
            for mark in measure.iter("slur", "tied", "tuplet", "staccato"):
                etree.strip_attributes(mark, "placement", "orientation")
    if instrument.octaves_below_written:
        transpose = signs.format_transposition(-12 * instrument.octaves_below_written)
        set_attribute(measures[0], etree.fromstring(transpose))
    for empty in part.xpath("measure/attributes[not(*)]"):
        empty.getparent().remove(empty)
