"""One voice of an ABC tune: its notes, rhythm and bar lines (standard 2.1, section 4)."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

from analysis.io.abc import fields as abc_fields
from analysis.io.abc.fields import ALTERS, KeyField
from analysis.io.draft import WHOLE, Bar, Draft, NoteGroup, Notehead, StaffBar, Time, scale_time
from analysis.io.musicxml import signs
from analysis.score.limits import MAX_NOTE_LENGTH_WHOLES

NOTE_PATTERN = re.compile(r"(\^\^?|__?|=)?([A-Ga-g])([,']*)(\d*/*\d*)(\.?-)?")
TUPLET_NORMAL_NOTES = frozendict({2: 3, 3: 2, 4: 3, 6: 2, 8: 3})


@dataclass
class TuneVoice:
    draft: Draft
    staff: str
    key: KeyField
    unit_length: Fraction
    metre: tuple[int, int] | None
    number: int = 1  # 1-based voice number within its staff
    accidental_scope: str = "octave"  # within a bar: "not", "octave" or "pitch"
    clef: tuple[str, int, int] = ("G", 2, 0)
    octave_shift: int = 0  # from `octave=`
    middle_octaves: int = 0
    semitones: int | None = None  # from `transpose=`
    bar_index: int = 0
    cursor: Time = 0
    bar_length: Time = 0  # before any overlay
    overlay: int = 0
    last_chord: NoteGroup | None = None  # excluding grace notes
    open_ties: list[Notehead] = field(default_factory=list)
    accidentals: dict[tuple[str, int], int] = field(default_factory=dict)
    tuplets: list[tuple[Fraction, int]] = field(default_factory=list)  # (ratio, notes left)
    broken_ratio: Fraction = Fraction(1)  # length factor that `>` or `<` sets for the next note
    grace_brace: str = ""  # opening brace of the current grace group, if any
    beam: int = 1
    pending_marks: tuple[str, ...] = ()  # attached to the next note
    slur_depth: int = 0
    ending: str = ""
    ending_bars_left: int = 0  # an ending is at most as long as the previous one
    # (bar index, chord) for the next w: line
    lyric_notes: list[tuple[int, NoteGroup]] = field(default_factory=list)
    verse: int = 0

    @property
    def bar(self) -> Bar:
        return self.draft.ensure_bar(self.bar_index)

    @property
    def content(self) -> StaffBar:
        return self.bar.staves[self.staff]

    def add_sign(self, sign: str) -> None:
        self.content.signs.append((self.cursor, sign))

    def set_key(self, key: KeyField) -> None:
        self.key, self.accidentals = key, {}
        self.content.keys.append((self.cursor, key.fifths))

    def set_clef(self, value: str) -> None:
        """Apply the clef and transposition settings in `value`, from a K: or V: field."""
        settings = abc_fields.parse_settings(value)
        if clef := abc_fields.parse_clef(value):
            self.clef, self.middle_octaves = clef, 0
            self.add_sign(signs.format_clef(*clef))
        if middle := settings.get("middle", settings.get("m")):
            self.middle_octaves = abc_fields.compute_middle_shift(middle, *self.clef[:2])
        for name in {"octave", "transpose", "t"} & settings.keys():
            if not re.fullmatch(r"[-+]?\d\d?", settings[name]):
                raise ValueError(f"{name}={settings[name][:10]} is not a number")
        if unsupported := {"shift", "sound", "instrument"} & settings.keys():
            raise ValueError(f"transposing by {min(unsupported)}= cannot be read; use transpose=")
        self.octave_shift = int(settings.get("octave", self.octave_shift))
        if semitones := settings.get("transpose", settings.get("t")):
            self.semitones = int(semitones)
        if self.semitones is not None and (semitones or middle or clef):
            self.add_sign(signs.format_transposition(self.semitones - 12 * self.middle_octaves))

    def add_notes(self, body: str, length: str) -> None:
        """Add the note or chord in `body`. The first note sets the chord's length."""
        notes = NOTE_PATTERN.findall(body)
        heads = [self._build_notehead(*note[:3]) for note in notes]
        multiplier = _parse_length_multiplier(notes[0][3]) * _parse_length_multiplier(length)
        chord = self._add_chord(heads, multiplier)
        if chord.length:
            self.open_ties = [head for head, note in zip(heads, notes, strict=True) if note[4]]
            if self.verse:
                self.lyric_notes, self.verse = [], 0
            self.lyric_notes.append((self.bar_index, chord))

    def add_rest(self, length: str, *, hidden: bool) -> None:
        self._add_chord([], _parse_length_multiplier(length)).hidden = hidden
        self.open_ties = []

    def add_multi_bar_rest(self, bar_count: int) -> None:
        beats, unit = self.metre or (4, 4)
        self.draft.ensure_bar(self.bar_index + bar_count - 1)
        for bar in range(bar_count):
            if bar:
                self.add_bar_line("|")
            self._add_chord([], Fraction(beats, unit) / self.unit_length)
        self.open_ties = []

    def _build_notehead(self, accidental: str, letter: str, octave_marks: str) -> Notehead:
        shift = self.octave_shift + self.middle_octaves + self.clef[2]
        octave = abc_fields.parse_octave(letter, octave_marks) + shift
        letter = letter.upper()
        pitch_key = letter, octave if self.accidental_scope == "octave" else 0
        alter = self.accidentals.get(pitch_key, self.key.alters.get(letter, 0))
        alter = ALTERS.get(accidental, alter)
        head = Notehead(letter, octave, alter, show_accidental=bool(accidental))
        if accidental and self.accidental_scope != "not":
            self.accidentals[pitch_key] = head.alter
        for tied_head in () if self.grace_brace else self.open_ties:
            is_same_pitch = (tied_head.letter, tied_head.octave) == (letter, octave)
            if is_same_pitch and (not accidental or tied_head.alter == head.alter):
                tied_head.tie_start = head.tie_stop = True
                head.alter = tied_head.alter
        return head

    def _add_chord(self, heads: list[Notehead], multiplier: Fraction) -> NoteGroup:
        if not 0 < (whole_notes := multiplier * self.unit_length) <= MAX_NOTE_LENGTH_WHOLES:
            raise ValueError(
                f"a note has no length, or an impossible one: {whole_notes} whole notes; "
                f"the limit is {MAX_NOTE_LENGTH_WHOLES}"
            )
        whole_notes = multiplier / 8 if self.grace_brace else whole_notes * self.broken_ratio
        written = scale_time(WHOLE, *whole_notes.as_integer_ratio())
        chord = NoteGroup(self.cursor, 0, written, heads, self.number + 4 * self.overlay, self.beam)
        chord.marks, self.pending_marks = self.pending_marks, ()
        self.content.chords.append(chord)
        if self.grace_brace:
            if whole_notes.numerator != 1 or whole_notes.denominator.bit_count() != 1:
                chord.written_length = WHOLE // 8
            chord.slashed = "/" in self.grace_brace
            return chord
        for ratio, _ in self.tuplets:
            whole_notes *= ratio
        self.tuplets = [(ratio, count - 1) for ratio, count in self.tuplets if count > 1]
        chord.length = scale_time(WHOLE, *whole_notes.as_integer_ratio())
        self.cursor, self.last_chord, self.broken_ratio = chord.end, chord, Fraction(1)
        self.beam += written >= WHOLE // 4
        return chord

    def start_tie(self) -> None:
        if self.last_chord:
            self.open_ties = self.last_chord.heads

    def apply_broken_rhythm(self, sign: str) -> None:
        if not (self.last_chord and self.cursor):
            raise ValueError(f"{sign} has no note before it in its bar")
        short_ratio = Fraction(1, 2 ** len(sign))
        first_ratio, self.broken_ratio = (
            (2 - short_ratio, short_ratio) if sign[0] == ">" else (short_ratio, 2 - short_ratio)
        )
        chord, ratio = self.last_chord, first_ratio.as_integer_ratio()
        chord.length = scale_time(chord.length, *ratio)
        chord.written_length = scale_time(chord.written_length, *ratio)
        self.cursor = chord.end

    def begin_tuplet(self, sign: str) -> None:
        actual, normal, note_count = (int(n or 0) for n in [*sign[1:].split(":"), "", ""][:3])
        if actual < 2:
            raise ValueError(f"{sign} is not a tuplet")
        is_compound = self.metre is not None and self.metre[0] in (6, 9, 12)
        normal = normal or TUPLET_NORMAL_NOTES.get(actual, 3 if is_compound else 2)
        self.tuplets.append((Fraction(normal, actual), note_count or actual))

    def add_slur_mark(self, sign: str) -> None:
        first_number = 4 * (self.number - 1)
        if sign != ")":
            self.pending_marks += (signs.format_slur("start", first_number + self.slur_depth),)
            self.slur_depth += 1
        elif self.slur_depth and self.last_chord:
            self.slur_depth -= 1
            self.last_chord.marks += (signs.format_slur("stop", first_number + self.slur_depth),)

    def begin_overlay(self) -> None:
        self.bar_length = max(self.bar_length, self.cursor)
        self.cursor, self.overlay, self.open_ties = 0, self.overlay + 1, []

    def add_bar_line(self, sign: str) -> None:
        """Close the current bar. If it is empty, merge `sign` into the previous bar line."""
        if self.grace_brace:
            raise ValueError("a { is never closed")
        if self.cursor or self.bar_length:
            self.bar.ending = self.bar.ending or self.ending
            self.ending_bars_left -= 1
            self.ending = self.ending if self.ending_bars_left else ""
            if self.last_chord and "fermata" in "".join(self.pending_marks):
                self.last_chord.marks += self.pending_marks
                self.pending_marks = ()
            self.bar_index += 1
            self.cursor = self.bar_length = self.overlay = 0
            self.accidentals, self.beam = {}, self.beam + 1
        style = sign.strip(":")
        repeat_count = len(sign) - len(sign.lstrip(":")) if style else int(len(sign) > 1)
        if self.bar_index and repeat_count:
            self.draft.bars[self.bar_index - 1].repeat_times = repeat_count + 1
        elif self.bar_index and style in ("||", "|]", "[|"):
            bar_style = "light-heavy" if "]" in style else "light-light"
            self.draft.bars[self.bar_index - 1].style = bar_style
        if sign.endswith(":"):
            self.bar.repeat_start = True
        if sign not in ("|", "[|]", ".|"):
            self.ending = ""

    def begin_ending(self, passes: str) -> None:
        self.add_bar_line("|")
        first_bar = self.bar_index
        while first_bar and self.draft.bars[first_bar - 1].ending:
            first_bar -= 1
        self.ending, self.ending_bars_left = passes.replace(",", ", "), self.bar_index - first_bar

    def add_lyrics(self, line: str) -> None:
        self.verse += 1
        notes, joins_last, bar = self.lyric_notes[::-1], False, -1
        for word in re.findall(r"(?:\\.|[^\s\-_*|])+-?|[-_*|]", line):
            if word == "|":
                while notes and notes[-1][0] == bar:
                    notes.pop()
            elif notes:
                bar, chord = notes.pop()
                if word not in ("-", "_", "*"):
                    text = abc_fields.decode_text(word.removesuffix("-"))
                    text = text.replace("~", " ").replace("\\-", "-")
                    chord.lyrics += signs.format_lyric(
                        text, self.verse, joins_last=joins_last, joins_next=word[-1] == "-"
                    )
                    joins_last = word[-1] == "-"


@lru_cache(maxsize=256)
def _parse_length_multiplier(length: str) -> Fraction:
    """Return the multiple of the unit length that `3`, `3/2`, `/` or `//` denotes."""
    if not (match := re.fullmatch(r"(\d{0,3})(?:(/{1,6})([1-9]\d{0,2})?)?", length)):
        raise ValueError(f"{length[:10]} is not a note length")
    numerator, slashes, denominator = match.groups()
    divisor = int(denominator or 2) << len(slashes) - 1 if slashes else 1
    return Fraction(int(numerator or 1), divisor)
