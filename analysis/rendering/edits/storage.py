"""Splitting an edited duet into a stored solo and a voice, and restoring it on export.

A voice is stored as notes and marks in its piece's key, so that it can be measured, figured and
rewritten. If the user's file has more than those, the voice gets its own copy of the solo. That
carries the file in a `<miscellaneous-field>`, from which an export restores the user's key, part
names and remaining notation.
"""

import zlib
from bisect import bisect_right
from copy import deepcopy
from dataclasses import replace

import msgspec
from lxml import etree

from analysis.errors import ScoreParseError
from analysis.generation.engine import Voice
from analysis.io.load import parse_document
from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element, Event, parse_transposition
from analysis.io.musicxml.headings import HEADER_TAGS, set_headings
from analysis.io.musicxml.notation.staff import set_attribute
from analysis.io.musicxml.reader import read_score
from analysis.io.musicxml.transposition import (
    FINGERING_TAGS,
    adapt_part_to_instrument,
    transpose_part,
)
from analysis.io.musicxml.writer import add_part
from analysis.rendering import instrumentation
from analysis.rendering.duet_extraction import copy_first_parts, get_part_entry
from analysis.rendering.edits.overlay import overlay_notation
from analysis.rendering.edits.signs import list_signs, subtract_signs
from analysis.rendering.numerals import transpose_key_labels
from analysis.rendering.options import NO_TRANSCRIPTION, Transcription
from analysis.score.instruments import INSTRUMENTS, Instrument
from analysis.score.limits import MAX_FILE_BYTES
from analysis.score.table import Bars

FIELD_NAME = "edited-duet"
FIELD_PATH = f"identification/miscellaneous/miscellaneous-field[@name='{FIELD_NAME}']"
NAME_TAGS = ("part-name", "part-name-display", "part-abbreviation", "part-abbreviation-display")
STYLED_WORDS_PATH = (
    ".//words[@font-style or @font-weight or @enclosure or ../../@placement='below']"
)
TRANSPOSE_PATH = "measure/attributes/transpose"


class KeyShift(msgspec.Struct, frozen=True):
    """The transposition from a stored piece to an edited duet."""

    semitones: int = 0
    fifths: int = 0
    # (onset, semitones) wherever the second voice, which may change octave, gets a new interval.
    voice_semitones: tuple[tuple[int, int], ...] = ()

    @property
    def is_identity(self) -> bool:
        return not (self.semitones or self.fifths)

    def get_voice_semitones(self, tick: int) -> int:
        index = max(bisect_right(self.voice_semitones, tick, key=lambda pair: pair[0]) - 1, 0)
        return self.voice_semitones[index][1] if self.voice_semitones else self.semitones

    def invert(self) -> KeyShift:
        voice_semitones = tuple((tick, -semitones) for tick, semitones in self.voice_semitones)
        return KeyShift(-self.semitones, -self.fifths, voice_semitones)


class _StoredEdit(msgspec.Struct):
    compressed_duet: bytes
    shift: KeyShift
    title: str | None  # None: the piece's, which the user may change later
    composer: str | None


def transpose_to_piece(
    duet: Element, piece: Element, shift: KeyShift, instrument: Instrument
) -> Element:
    """Return a copy of `duet` in the key of `piece`, with its voice written for `instrument`."""
    root, score, inverse = deepcopy(duet), read_score(piece), shift.invert()
    *solo_parts, voice_part = root.findall("part")
    octave_change = signs.format_transposition(-12 * instrument.octaves_below_written)
    transpose = etree.fromstring(octave_change) if instrument.octaves_below_written else None
    _transpose_staff(voice_part, score.bars, inverse, transpose)
    for index, part in enumerate(solo_parts if not shift.is_identity else ()):
        _transpose_staff(part, score.bars, KeyShift(inverse.semitones, inverse.fifths), None)
        etree.strip_elements(part, *FINGERING_TAGS)
        if index < len(score.parts):
            _copy_part_entry(get_part_entry(root, index), get_part_entry(piece, index))
            if (score.select_part(index).notes.staff == 1).all():
                name = instrumentation.infer_part_instrument(piece, score, index)
                adapt_part_to_instrument(part, replace(INSTRUMENTS[name], octaves_below_written=0))
    return root


def has_extra_notation(duet: Element, voice: Voice, instrument: Instrument) -> bool:
    """Return whether the last part of `duet` has signs that `voice` alone would not reproduce."""
    score, part = read_score(duet), duet.findall("part")[-1]
    solo = copy_first_parts(duet, len(score.parts) - 1)
    written = add_part(solo, score, voice.notes, instrument=instrument, marks=voice.marks)
    part_signs, written_signs = list_signs(part, score.bars), list_signs(written, score.bars)
    return bool(
        subtract_signs(part_signs, written_signs)
        or subtract_signs(written_signs, part_signs)
        or part.xpath(STYLED_WORDS_PATH)
    )


def build_stored_solo(
    duet: Element, in_piece_key: Element, piece: Element, shift: KeyShift
) -> Element:
    """Return `in_piece_key` without its last part, and with `duet` embedded for `restore_edit`."""
    root = copy_first_parts(in_piece_key, len(duet.findall("part")) - 1)
    edited, stored = read_score(duet), read_score(piece)
    edit = _StoredEdit(
        zlib.compress(etree.tostring(duet)),
        shift,
        edited.title if edited.title not in ("", stored.title) else None,
        edited.composer if edited.composer not in ("", stored.composer) else None,
    )
    _remove_field(root)
    if (identification := root.find("identification")) is None:
        identification = etree.Element("identification")
        root.insert(sum(child.tag in HEADER_TAGS for child in root), identification)
    if (miscellaneous := identification.find("miscellaneous")) is None:
        miscellaneous = etree.SubElement(identification, "miscellaneous")
    field = etree.SubElement(miscellaneous, "miscellaneous-field", name=FIELD_NAME)
    field.text = msgspec.json.encode(edit).decode()
    return root


def restore_edit(
    root: Element, transcription: Transcription = NO_TRANSCRIPTION, *, keep_key: bool = False
) -> Transcription:
    """Restore the user's notation in `root`, a stored solo with its voice as the last part.

    Return `transcription` with `transpose`, which counts from the piece's key, counted from the
    restored key. With `keep_key`, a transposed duet stays as it is stored.
    """
    if (text := _remove_field(root)) is None:
        return transcription
    try:
        edit = msgspec.json.decode(text, type=_StoredEdit)
        content = zlib.decompressobj().decompress(edit.compressed_duet, 4 * MAX_FILE_BYTES)
    except (msgspec.DecodeError, zlib.error) as error:
        raise ScoreParseError(f"broken MusicXML: the field {FIELD_NAME!r}: {error}") from error
    shift = edit.shift
    set_headings(root, title=edit.title, composer=edit.composer)
    if keep_key and not shift.is_identity:
        return transcription
    duet, bars = parse_document(content), read_score(root).bars
    *source_solos, source_voice = duet.findall("part")
    *parts, voice_part = root.findall("part")
    if not shift.is_identity:
        for index, (part, source) in enumerate(zip(parts, source_solos, strict=False)):
            for measure, source_measure in zip(part, source.findall("measure"), strict=False):
                measure[:] = list(source_measure)
            _copy_part_entry(get_part_entry(root, index), get_part_entry(duet, index))
        # A continuo part stays near its register.
        continuo_shift = KeyShift((shift.semitones + 2) % 12 - 2, shift.fifths)
        for part in parts[len(source_solos) :]:
            _transpose_staff(part, bars, continuo_shift, None)
        transpose_key_labels(root, shift.fifths)
    _transpose_staff(voice_part, bars, shift, source_voice.find(TRANSPOSE_PATH))
    overlay_notation(voice_part, source_voice, bars)
    _copy_part_entry(get_part_entry(root, -1), get_part_entry(duet, -1))
    if len(parts) == len(source_solos):
        for part_list in root.findall("part-list")[:1]:
            for index, entry in enumerate(duet.findall("part-list/*")):
                if entry.tag == "part-group":
                    part_list.insert(index, entry)
    if transcription.transpose is None:
        return transcription
    return replace(transcription, transpose=transcription.transpose - shift.semitones)


def _remove_field(root: Element) -> str | None:
    """Remove the embedded edit from `root`; return its text, or None if there is none."""
    if (field := root.find(FIELD_PATH)) is None:
        return None
    next(field.iterancestors()).remove(field)
    return field.text


def _transpose_staff(part: Element, bars: Bars, shift: KeyShift, transpose: Element | None) -> None:
    """Move the sounding pitch of `part` by `shift`, and write it under the `transpose` element."""
    old, new = parse_transposition(part.find(TRANSPOSE_PATH)), parse_transposition(transpose)
    if shift.is_identity and old == new:
        return

    def get_semitones(event: Event) -> int:
        return shift.get_voice_semitones(int(bars.onset[event.bar]) + event.start) + old[0] - new[0]

    # `transpose_part` removes fingerings, but these are already for the user's key.
    fingerings = [(element, element.tag) for element in part.iter(*FINGERING_TAGS)]
    for element, _ in fingerings:
        element.tag = "other-technical"
    transpose_part(part, shift.fifths + old[1] - new[1], get_semitones)
    for element, tag in fingerings:
        element.tag = tag
    etree.strip_elements(part, "transpose")
    if transpose is not None:
        set_attribute(part.findall("measure")[0], deepcopy(transpose))


def _copy_part_entry(entry: Element, source: Element) -> None:
    """Copy the names and the MIDI program of the `<score-part>` `source` to `entry`."""
    if source.find("part-name") is not None:
        etree.strip_elements(entry, *NAME_TAGS)
        index = len(entry.xpath("identification | part-link"))
        entry[index:index] = [deepcopy(name) for name in source.iterchildren(*NAME_TAGS)]
    program = (source.findtext("midi-instrument/midi-program") or "").strip()
    if program.isdecimal():
        etree.strip_elements(entry, "instrument-sound")
        instrumentation.set_midi_program(entry, int(program))
        for name in entry.iterfind("score-instrument/instrument-name"):
            name.text = source.findtext("score-instrument/instrument-name") or name.text
