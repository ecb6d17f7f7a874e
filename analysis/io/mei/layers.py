"""Read the notes and rests of MEI layers, with the staff definitions that apply to them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count

from lxml import etree

from analysis.io.draft import (
    WHOLE,
    Draft,
    NoteGroup,
    Notehead,
    StaffBar,
    Time,
    compute_bar_length,
    get_signature_alter,
    scale_time,
)
from analysis.io.mei.durations import (
    TIMED_TAGS,
    compute_tuplet_span_ratios,
    infer_marked_tuplet_ratios,
    parse_tuplet_ratio,
    parse_written_length,
)
from analysis.io.mei.markup import ID, extract_text
from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element
from analysis.score.limits import MAX_CONVERTED_NOTES, check_limit, validate_metre
from analysis.theory.pitch import LETTERS

ALTERS = frozendict(
    {
        **{"n": 0, "s": 1, "f": -1, "ss": 2, "x": 2, "ff": -2, "ns": 1, "nf": -1},
        **{"xs": 3, "sx": 3, "ts": 3, "tf": -3},
    }
)
ARTICULATIONS = frozendict(
    {
        **{"stacc": "staccato", "stacciss": "staccatissimo", "ten": "tenuto", "acc": "accent"},
        **{"marc": "strong-accent", "spicc": "spiccato", "upbow": "up-bow", "dnbow": "down-bow"},
        "harm": "harmonic",
    }
)
BAR_REPEAT_LENGTHS = frozendict({"mRpt": 1, "mRpt2": 2, "multiRpt": 0})
ATTRIBUTE_PREFIXES = frozendict(clef="clef.", keySig="key.", meterSig="meter.")
CLEF_SIGNS = frozendict(G="G", GG="G", F="F", C="C", perc="percussion", percussion="percussion")


@dataclass
class StaffState:
    """The state of a staff after the definitions read so far."""

    key_alters: dict[str, int] = field(default_factory=dict)  # alteration by letter
    transposes: bool = False
    is_ossia: bool = False
    defaults: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class LocatedEvent:
    """A note, chord or rest with its bar index and staff."""

    bar: int
    staff: str
    chord: NoteGroup
    heads: list[Notehead]


@dataclass(slots=True)
class PendingSpelling:
    """Inputs to a note's alteration, which is resolved after all ties are read."""

    head: Notehead
    start: Time
    octave: int  # as written
    has_accidental: bool
    key_alters: dict[str, int]
    has_sounding_octave: bool  # the note has `oct.ges`
    sounding_letter: str = ""  # `pname.ges`, if it differs from `pname`, as in a scordatura
    sounding_alter: int | None = None  # `accid.ges` of `sounding_letter`

    def apply_sounding_pitch(self) -> None:
        """Replace the written pitch. The octave defaults to the nearest, the sign to the key."""
        head, letter = self.head, self.sounding_letter
        if not self.has_sounding_octave:
            head.octave += round(("CDEFGAB".index(head.letter) - "CDEFGAB".index(letter)) / 7)
        head.letter, head.show_accidental, head.shape = letter, False, ""
        alter = self.sounding_alter
        head.alter = self.key_alters.get(letter, 0) if alter is None else alter


class LayerReader:
    def __init__(self, draft: Draft, score: Element) -> None:
        self.draft = draft
        self.staves: defaultdict[str, StaffState] = defaultdict(StaffState)
        self.metre: tuple[int, int] | None = None
        self.events_by_id: dict[str, LocatedEvent] = {}
        self.spellings: defaultdict[str, defaultdict[int, list[PendingSpelling]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self.tuplet_ratios = compute_tuplet_span_ratios(score)
        self.beam_ids = count(1)
        self.repeats: list[tuple[int, str, int, Time, Time | None, int]] = []
        self.bar_index, self.staff_id, self.voice = 0, "", 1
        self.cursor: Time = 0
        self.note_count = 0
        self.open_rests: list[tuple[int, Time]] = []  # rests with no `dur`: chord index, start

    @property
    def content(self) -> StaffBar:
        return self.draft.ensure_bar(self.bar_index).staves[self.staff_id]

    def apply_definition(self, element: Element, staff_ids: list[str]) -> None:
        """Apply a `<scoreDef>`, `<staffDef>`, clef, key or metre `element` to `staff_ids`."""
        attributes = dict(element.attrib)
        for sign in (element, *element, *element.iterfind("meterSigGrp/meterSig[1]")):
            if prefix := ATTRIBUTE_PREFIXES.get(str(sign.tag)):
                attributes |= {prefix + name: value for name, value in sign.items()}
        self._apply_metre(attributes)
        accidentals = element.findall("keyAccid") or element.findall("keySig/keyAccid")
        key_text = attributes.get("keysig", attributes.get("key.sig", ""))
        signature = re.fullmatch(r"(1[0-2]|\d)([sf]?)", key_text)
        if key_text == "mixed" and not accidentals:
            raise ValueError("a mixed key signature does not list its <keyAccid>s")
        for name in staff_ids:
            staff, content = self.staves[name], self.draft.ensure_bar(self.bar_index).staves[name]
            staff.is_ossia |= element.tag == "staffDef" and "ossia" in element.get("type", "")
            for attribute in ("dur", "oct"):
                if (default := attributes.get(f"{attribute}.default")) is not None:
                    staff.defaults[attribute] = default
            if accidentals:
                staff.key_alters = {
                    a.attrib["pname"].upper(): _parse_alter(a.attrib["accid"]) for a in accidentals
                }
            elif signature:
                fifths = int(signature[1]) * (-1 if signature[2] == "f" else 1)
                staff.key_alters = {step: get_signature_alter(step, fifths) for step in LETTERS}
            if accidentals or signature:
                content.keys.append((self.cursor, sum(staff.key_alters.values())))
            if (shape := attributes.get("clef.shape", "")) in CLEF_SIGNS:
                octaves = int(attributes.get("clef.dis", 0)) // 7 + (shape == "GG")
                octaves *= 1 if attributes.get("clef.dis.place") == "above" else -1
                line = int(attributes.get("clef.line", 3))
                clef = signs.format_clef(CLEF_SIGNS[shape], line, octaves)
                content.signs.append((self.cursor, clef))
            if "trans.semi" in attributes:
                semitones, steps = int(attributes["trans.semi"]), attributes.get("trans.diat")
                staff.transposes = bool(semitones)
                sign = signs.format_transposition(semitones, None if steps is None else int(steps))
                content.signs.append((self.cursor, sign))

    def _apply_metre(self, attributes: dict[str, str]) -> None:
        symbol = attributes.get("meter.sym", "")
        if "meter.count" in attributes:
            unit = attributes.get("meter.unit") or (self.metre or (4, 4))[1]
            beats = sum(map(int, attributes["meter.count"].split("+")))
            self.metre = validate_metre(beats, int(unit))
        elif symbol in ("common", "cut"):
            self.metre = (4, 4) if symbol == "common" else (2, 2)
        else:
            return
        bar = self.draft.ensure_bar(self.bar_index + bool(self.cursor))
        bar.metre, bar.metre_symbol = self.metre, symbol if symbol in ("common", "cut") else ""

    def read(self, layer: Element, bar_index: int, staff_id: str, voice: int) -> None:
        self.bar_index, self.staff_id, self.voice, self.cursor = bar_index, staff_id, voice, 0
        infer_marked_tuplet_ratios(layer, self.tuplet_ratios)
        self.open_rests, first_spelling = [], len(self.spellings[staff_id][bar_index])
        self._read_children(layer, Fraction(1), 0, "")
        if self.open_rests and self.cursor:  # a rest alone is an empty bar, like <mRest>
            self._fill_open_rest(self.spellings[staff_id][bar_index][first_spelling:])
        self.cursor = 0

    def _fill_open_rest(self, spellings: list[PendingSpelling]) -> None:
        """Give the layer's rest with no `dur` the time that its other events leave in the bar."""
        (index, start), *other_rests = self.open_rests
        length = compute_bar_length(self.metre) - self.cursor
        if other_rests or length <= 0:
            raise ValueError("a rest has no dur, and the time signature does not imply one")
        later_chords = self.content.chords[index:]
        later_heads = {id(head) for chord in later_chords for head in chord.heads}
        for chord in later_chords:
            chord.start += length
        for spelling in spellings:
            spelling.start += length * (id(spelling.head) in later_heads)
        self.content.chords.insert(index, NoteGroup(start, length, length, [], self.voice))

    def _read_children(self, parent: Element, ratio: Fraction, beam: int, grace: str) -> None:
        for element in parent:
            tag = element.tag
            if tag in TIMED_TAGS:
                self._read_chord(element, ratio, beam, grace)
            elif tag == "beam":
                self._read_children(element, ratio, beam or next(self.beam_ids), grace)
            elif tag == "tuplet":
                self._read_children(element, ratio * parse_tuplet_ratio(element), beam, grace)
            elif tag == "graceGrp":
                self._read_children(element, ratio, beam, element.get("grace", "unknown"))
            elif tag in ("bTrem", "ligature"):
                self._read_children(element, ratio, beam, grace)
            elif tag == "fTrem":  # each of its two notes is written with the total length
                self._read_children(element, ratio / 2, beam, grace)
            elif tag in ("clef", "keySig", "meterSig"):
                self.apply_definition(element, [self.staff_id])
            elif tag == "barLine" and "rpt" in (form := element.get("form", "")):
                sign = signs.format_middle_repeat(closes=form != "rptstart", opens=form != "rptend")
                self.content.signs.append((self.cursor, sign))
            elif tag in ("beatRpt", "halfmRpt"):
                length = self._compute_repeat_length(element)
                self.repeats.append(
                    (self.bar_index, self.staff_id, self.voice, self.cursor, length, 0)
                )
                self.cursor += length
            elif tag in BAR_REPEAT_LENGTHS:
                bar_count = BAR_REPEAT_LENGTHS[str(tag)] or int(element.attrib["num"])
                self.repeats.append((self.bar_index, self.staff_id, self.voice, 0, None, bar_count))
            elif next(element.iter(*TIMED_TAGS), None) is not None:
                raise ValueError(f"notes within <{tag!s}> cannot be read")

    def _compute_repeat_length(self, sign: Element) -> Time:
        beats, unit = self.metre or (4, 4)
        if sign.tag == "halfmRpt":
            return scale_time(compute_bar_length(self.metre), 1, 2)
        default_units = 3 if beats % 3 == 0 and beats > 3 else 1
        units = Fraction(f"{float(sign.get('beatdef', sign.get('beatDef', default_units))):.4f}")
        return scale_time(WHOLE, units.numerator, unit * units.denominator)

    def _read_chord(self, element: Element, ratio: Fraction, beam: int, grace: str) -> None:
        notes = list(element.iter("note"))
        self.note_count += len(notes) or 1
        check_limit(self.note_count, MAX_CONVERTED_NOTES, "notes in MEI")
        attributes = {**(notes[0].attrib if notes else {}), **element.attrib}
        grace = attributes.get("grace", grace)
        default_value = self.staves[self.staff_id].defaults.get("dur") or ("8" if grace else "")
        note_value = attributes.get("dur") or default_value
        if not note_value and element.tag == "space":
            return
        if not note_value and element.tag == "rest":
            self.open_rests.append((len(self.content.chords), self.cursor))
            return
        dots = int(attributes.get("dots", len(element.findall("dot"))))
        written = parse_written_length(note_value, dots)
        if element in self.tuplet_ratios:
            ratio *= self.tuplet_ratios[element]
        length = 0 if grace else scale_time(written, ratio.numerator, ratio.denominator)
        chord = NoteGroup(self.cursor, length, written, [], self.voice, beam)
        chord.slashed = grace == "unacc"
        chord.hidden = element.tag == "space" or attributes.get("visible") == "false"
        chord.stem = attributes["stem.dir"] if attributes.get("stem.dir") in ("up", "down") else ""
        names = [n for e in element.iter() for n in e.get("artic", "").split()]
        marks = [ARTICULATIONS[name] for name in names if name in ARTICULATIONS]
        marks += ["fermata"] * ("fermata" in attributes)
        chord.marks = tuple(signs.MARK_XML[mark] for mark in marks)
        for mark in sorted(attributes.get("slur", "").split(), reverse=True):
            if mark[0] in "it":
                kind = "start" if mark[0] == "i" else "stop"
                chord.marks += (signs.format_slur(kind, int(mark[1:] or 1)),)
        chord.lyrics = "".join(_iter_lyrics(element))
        self.content.chords.append(chord)
        is_stopped_harmonic = len(notes) > 1 and any(map(_has_diamond_head, notes))
        for note in notes:
            if is_stopped_harmonic:  # its sounding pitch is derived from the written interval
                etree.strip_attributes(note, *(f"{n}.ges" for n in ("pname", "oct") if note.get(n)))
            note_group = chord
            if not grace and "dur" in note.attrib:
                dots = int(note.get("dots", element.get("dots", 0)))
                note_length = parse_written_length(note.attrib["dur"], dots)
                if note_length != written:  # its duration differs from the rest of the chord
                    scaled = scale_time(note_length, *ratio.as_integer_ratio())
                    note_group = NoteGroup(self.cursor, scaled, note_length, [], self.voice + 4)
                    self.content.chords.append(note_group)
            if head := self._build_notehead(note, note.get("tie", element.get("tie", ""))):
                note_group.heads.append(head)
                self._register_event(note, note_group, [head])
        self._register_event(element, chord, chord.heads)
        self.cursor += length

    def _register_event(self, element: Element, chord: NoteGroup, heads: list[Notehead]) -> None:
        event = LocatedEvent(self.bar_index, self.staff_id, chord, heads)
        self.events_by_id[element.get(ID, "")] = event

    def _build_notehead(self, note: Element, tie: str) -> Notehead | None:
        """Return the notehead of `note`, or None if it is unpitched, as on a drum staff."""
        staff = self.staves[self.staff_id]
        letter = note.get("pname", note.get("pname.ges", "")).upper()
        if not letter and "loc" in note.attrib:
            return None
        octave = note.get("oct") or note.get("oct.ges") or staff.defaults.get("oct")
        if len(letter) != 1 or letter not in LETTERS or not octave:
            raise ValueError("a note has no pitch name or no octave")
        attributes = dict(item for sign in note.iter("note", "accid") for item in sign.items())
        # On a transposing staff the transposition already yields the sounding pitch.
        is_transposed = staff.transposes and "pname.ges" in attributes
        sounding_accid = None if is_transposed else attributes.get("accid.ges")
        sounding_letter = letter if is_transposed else note.get("pname.ges", letter).upper()
        is_retuned = sounding_letter != letter and sounding_letter in set(LETTERS)
        accidental = (None if is_retuned else sounding_accid) or attributes.get("accid")
        has_sounding_octave = "oct.ges" in attributes and not staff.transposes
        sounding_octave = int(attributes["oct.ges"] if has_sounding_octave else octave)
        head = Notehead(letter, sounding_octave, _parse_alter(accidental or "n"))
        head.show_accidental = "accid" in attributes
        head.tie_start, head.tie_stop = "i" in tie or "m" in tie, "t" in tie or "m" in tie
        spelling = PendingSpelling(
            head, self.cursor, int(octave), bool(accidental), staff.key_alters, has_sounding_octave
        )
        if is_retuned:
            spelling.sounding_letter = sounding_letter
            spelling.sounding_alter = _parse_alter(sounding_accid) if sounding_accid else None
        head.shape = "diamond" * _has_diamond_head(note)
        head.is_cue = staff.is_ossia or _is_cue_note(note)
        self.spellings[self.staff_id][self.bar_index].append(spelling)
        return head

    def resolve_accidentals(self) -> None:
        """Set each unmarked note's alteration from its tie, else its bar, else the key."""
        for bars in self.spellings.values():
            tied_alters: dict[tuple[str, int], int] = {}
            for spellings in bars.values():
                bar_alters: dict[tuple[str, int], int] = {}
                for note in sorted(spellings, key=lambda spelling: spelling.start):
                    head, pitch_key = note.head, (note.head.letter, note.octave)
                    if note.has_accidental:
                        if head.show_accidental:
                            bar_alters[pitch_key] = head.alter
                    elif head.tie_stop and pitch_key in tied_alters:
                        head.alter = tied_alters[pitch_key]
                    else:
                        head.alter = bar_alters.get(pitch_key, note.key_alters.get(head.letter, 0))
                    if head.tie_start:
                        tied_alters[pitch_key] = head.alter
                    if note.sounding_letter:
                        note.apply_sounding_pitch()

    def expand_repeat_signs(self) -> None:
        """Replace each beat, half-bar, bar or multi-bar repeat sign with copies of the notes."""
        for index, staff_id, voice, start, length, bar_count in self.repeats:
            for row in range(index, index + max(bar_count, 1)):
                source, source_start = row - bar_count, start - (length or 0)
                if source_start < 0 and source > 0:
                    source -= 1
                    source_start += self.draft.bars[source].length
                if source < 0 or source_start < 0:
                    raise ValueError("a sign repeats what comes before the first note")
                chords = self.draft.bars[source].staves[staff_id].chords
                if length:
                    chords = [
                        c
                        for c in chords
                        if c.voice == voice and source_start <= c.start < source_start + length
                    ]
                content = self.draft.ensure_bar(row).staves[staff_id]
                used_voices = set() if length else {chord.voice for chord in content.chords}
                shift = start - source_start
                content.chords += [
                    replace(c, start=c.start + shift, heads=[replace(h) for h in c.heads])
                    for c in chords
                    if c.voice not in used_voices
                ]
                self.note_count += len(chords)
                check_limit(self.note_count, MAX_CONVERTED_NOTES, "notes in MEI")


def _has_diamond_head(note: Element) -> bool:
    return "diamond" in (note.get("head.shape") or note.get("glyph.name", "")).lower()


def _is_cue_note(note: Element) -> bool:
    """Return whether `note` has or inherits `cue`. On a grace note, that only gives the size."""
    lineage = [e for e in (note, *note.iterancestors()) if "cue" in e.attrib]
    if not lineage or lineage[0].get("cue") != "true":
        return False
    in_cue_layer = any(e.tag == "layer" and e.get("cue") == "true" for e in lineage)
    return in_cue_layer or not note.xpath("ancestor-or-self::*[@grace or self::graceGrp]")


def _parse_alter(accidental: str) -> int:
    if accidental not in ALTERS:
        raise ValueError(f"the accidental {accidental[:10]!r} is not a whole number of semitones")
    return ALTERS[accidental]


def _iter_lyrics(note: Element) -> Iterator[str]:
    for verse_number, verse in enumerate(note.findall(".//verse") or [note], start=1):
        if (syllable := verse.find("syl")) is not None:
            position = syllable.get("wordpos")
            joins = {"joins_last": position in ("m", "t"), "joins_next": position in ("i", "m")}
            yield signs.format_lyric(extract_text(syllable), verse_number, **joins)
