"""Tokenize one ABC tune into fields and symbols, and dispatch them to its voices."""

import re
from fractions import Fraction

from analysis.io.abc import fields as abc_fields
from analysis.io.abc.fields import KeyField, decode_text
from analysis.io.abc.voice import NOTE_PATTERN, TuneVoice
from analysis.io.draft import Draft
from analysis.io.musicxml import signs
from analysis.score.jumps import parse_jump_mark
from analysis.score.limits import MAX_CONVERTED_BYTES, MAX_CONVERTED_NOTES, MAX_PARTS, check_limit

FIELD_PATTERN = re.compile(r"([A-Za-z+]):(?![|:])(.*)")
SYMBOL_PATTERN = re.compile(
    r"""(?P<note>(?:\^\^?|__?|=)?[A-Ga-g][,']*\d*/*\d*)
    |(?P<space>\s+)
    |(?P<field>\[[A-Za-z]:[^\]]*\])
    |(?P<ending>(?:\[|(?<=\|)\ ?)\d(?:[-,]\d)*\.?)
    |(?P<bar>\.\||\[\|\]|:*(?:\[\|+|\|+\]?|\]\|?)(?:\[\|)?:*|::+|^:)
    |(?P<chord>(?:\[[^\[\]|]*\]|\+(?!f+\+)(?:[_^=]*[A-Ga-g][,'\d/]*\ ?){2,}\+)\d*/*\d*)
    |(?P<rest>[zx]\d*/*\d*)
    |(?P<bars>[ZX]\d{0,9})
    |(?P<text>"(?:\\.|[^"\\])*\\?")
    |(?P<decoration>!(?:[^!\s|\[\]:]+|D\.[CS]\.[^!|]*)!|\+[^+\s|\[\]:]+\+)
    |(?P<tuplet>\(\d\d?(?::\d{0,2}){0,2})
    |(?P<slur>\.?\((?!&)[,']?|\))
    |(?P<tie>\.?-)
    |(?P<broken>>{1,3}|<{1,3})
    |(?P<grace>\{/?|\})
    |(?P<overlay>&)
    |(?P<layout>[`$\\!*]|y\d*)
    |(?P<shorthand>[.~H-Wh-w])
    |(?P<other>.)""",
    re.VERBOSE,
)
SHORTHAND = frozendict(
    {
        **{".": "staccato", "~": "roll"},
        **{"H": "fermata", "L": "accent", "M": "mordent", "O": "coda"},
        **{"P": "pralltriller", "S": "segno", "T": "trill", "u": "upbow", "v": "downbow"},
    }
)
DECORATIONS = frozendict(
    {
        **{"trill": "trill-mark", "roll": "turn", "lowermordent": "mordent", ">": "accent"},
        **{"uppermordent": "inverted-mordent", "pralltriller": "inverted-mordent"},
        **{"invertedturn": "inverted-turn", "emphasis": "accent", "wedge": "staccatissimo"},
        **{"upbow": "up-bow", "downbow": "down-bow"},
        **{"breath": "breath-mark", "marcato": "strong-accent"},
        **{"invertedfermata": "fermata", "arpeggio": "arpeggiate", "open": "harmonic"},
    }
)
# Decorations that are written as the MusicXML mark of the same name.
NOTE_MARKS = frozenset((*DECORATIONS.values(), "staccato", "tenuto", "spiccato"))
JUMP_WORDS = frozendict({"fine": "Fine", "dacapo": "Da Capo", "dacoda": "To Coda"})


class TuneReader:
    def __init__(self) -> None:
        self.draft = Draft()
        self.line_number = 0
        self.in_body = False
        # Holds the header's settings, which initialize each voice.
        self.default_voice = TuneVoice(Draft(), "", KeyField(0, {}), Fraction(0), None)
        self.key_field = self.tempo_field = self.metre_field = ""
        self.declared_voices: dict[str, str] = {}
        self.voices: dict[str, TuneVoice] = {}
        self.voice = self.default_voice
        self.shared_staves: dict[str, str] = {}
        self.shorthand = dict(SHORTHAND)
        self.part_order = ""
        self.part_starts: dict[str, int] = {}  # index of the first bar of each part
        self.note_count = 0

    @property
    def location(self) -> str:
        if not self.in_body:
            return f"line {self.line_number}"
        bars, index = self.draft.bars, self.voice.bar_index
        has_upbeat = bool(bars and bars[0].metre and index) and bars[0].is_short(bars[0].metre)
        return f"bar {index + 1 - has_upbeat} (line {self.line_number})"

    def read(self, lines: list[tuple[int, str]]) -> Draft:
        has_ended = False
        for self.line_number, raw_line in lines:
            if re.match(r"%abc-2\.[1-9]", raw_line):
                self.default_voice.accidental_scope = "pitch"
            line = "I:" + raw_line[2:] if raw_line.startswith("%%") else raw_line
            line = re.sub(r"(?<!\\)%.*", "", line).strip()
            field = FIELD_PATTERN.fullmatch(line)
            if has_ended:
                has_music = not field and line.count("|") > 1 and NOTE_PATTERN.search(line)
                if has_music and not self._is_prose(line.replace("|", "")):
                    raise ValueError(
                        "a blank line ends a tune, but more music follows; remove the blank line"
                    )
            elif not raw_line:
                has_ended = bool(self.note_count)
            elif field:
                self._read_field(field[1], field[2].strip())
            elif self.in_body and line:
                self._read_music(line)
        if not self.in_body:
            raise ValueError("the tune has no K: line")
        return self._finalize_draft()

    def _finalize_draft(self) -> Draft:
        draft = self.draft
        for voice in self.voices.values():
            voice.add_bar_line("|")
            if voice.middle_octaves and voice.semitones is None:
                draft.notices.append(
                    "middle= has no transpose=, so the notes are taken to sound as printed"
                )
        draft.remove_empty_content()
        for index, bar in enumerate(draft.bars[:-1]):
            if len({max(c.end for c in s.chords) for s in bar.staves.values() if s.chords}) > 1:
                draft.notices.append(
                    f"the voices differ in length in measure {index + 1}; each bar starts together"
                )
                break
        if self.part_order and set(self.part_order) <= self.part_starts.keys():
            boundaries = sorted({*self.part_starts.values(), len(draft.bars)})
            spans = {
                name: range(index, next((e for e in boundaries if e > index), index))
                for name, index in self.part_starts.items()
            }
            draft.playback_order = [range(boundaries[0]), *map(spans.__getitem__, self.part_order)]
            draft.repeating_sections = set(draft.playback_order)
        elif len(self.part_order) > 1:
            draft.notices.append(
                f"P:{self.part_order[:20]} names parts that are not marked; it is played as written"
            )
        return draft

    def _read_field(self, name: str, value: str) -> None:
        voice = self.voice
        if name == "K" and not self.in_body:
            self._begin_body(value)
        elif name == "K":
            if key := abc_fields.parse_key(value, voice.key):
                voice.set_key(key)
            voice.set_clef(value)
        elif name == "M":
            voice.metre = abc_fields.parse_metre(value)
            self.metre_field = value
            self._write_metre()
        elif name == "L":
            voice.unit_length = abc_fields.parse_unit_length(value)
        elif name == "Q":
            self.tempo_field = value
            self._write_tempo()
        elif name == "V" and value:
            label, _, settings = value.replace("\t", " ").partition(" ")
            if self.in_body:
                self._select_voice(label, settings)
            else:
                self.declared_voices[label] = settings
        elif name == "P":
            self._read_part(value)
        elif name == "I":
            self._read_instruction(value)
        elif name == "U" and (match := re.fullmatch(r"(\S) *= *[!+]?(.*?)[!+]?", value)):
            self.shorthand[match[1]] = match[2]
        elif name == "m" and not value.startswith(("~", *self.shorthand)):
            raise ValueError("macros (m:) cannot be read, other than for ornaments")
        elif name == "w":
            voice.add_lyrics(value)
        elif name == "T" and self.note_count:
            voice.add_sign(signs.format_words(decode_text(value)))
        elif (heading := {"T": "title", "C": "composer"}.get(name)) and value:
            self.draft.headings.setdefault(heading, decode_text(value))
        elif name == "Z" and value.startswith("abc-copyright"):
            self.draft.headings["rights"] = decode_text(value.removeprefix("abc-copyright"))

    def _read_part(self, value: str) -> None:
        if not self.in_body:
            self.part_order = abc_fields.expand_part_order(value)
            return
        if self.part_order and value in self.part_order:
            self.voice.add_bar_line("|")
            self.part_starts.setdefault(value, self.voice.bar_index)
        self.voice.add_sign(signs.format_rehearsal(decode_text(value)))

    def _read_instruction(self, value: str) -> None:
        name, _, argument = value.partition(" ")
        if name == "abc-include":
            raise ValueError(
                "abc-include cannot be followed; paste in the lines of the file that it names"
            )
        if name == "propagate-accidentals" and argument.strip() in ("not", "octave", "pitch"):
            for voice in (self.default_voice, *self.voices.values()):
                voice.accidental_scope = argument.strip()
        elif name in ("score", "staves"):
            for group in re.findall(r"\{([^{}]*)\}", argument):
                self.draft.braces |= dict.fromkeys(re.findall(r"\w+", group), group)
            for group in re.findall(r"\(([^()]*)\)", argument):
                labels = re.findall(r"\w+", group)
                self.shared_staves |= dict.fromkeys(labels[1:], "".join(labels[:1]))
        elif name == "MIDI" and (
            match := re.fullmatch(r"transpose +([-+]?\d\d?)", argument.strip())
        ):
            self.key_field += f" transpose={match[1]}" * (not self.in_body)
            self.voice.set_clef(f"transpose={match[1]}")
        elif name.startswith(("clef", "octave", "transpose=")):
            self.key_field += f" {value}" * (not self.in_body)
            self.voice.set_clef(value)
        elif name == "transpose" and argument.strip() != "0":
            raise ValueError(
                "%%transpose cannot be read; write the tune in the key that it should sound in"
            )

    def _begin_body(self, key_field: str) -> None:
        defaults = self.default_voice
        defaults.key = abc_fields.parse_key(key_field, defaults.key) or defaults.key
        is_short_metre = defaults.metre is not None and defaults.metre[0] / defaults.metre[1] < 0.75
        defaults.unit_length = defaults.unit_length or Fraction(1, 16 if is_short_metre else 8)
        self.key_field += f" {key_field}"
        self.in_body = True
        for label in [*self.declared_voices, next(iter(self.declared_voices), "1")]:
            self._select_voice(label, "")
        self._write_metre()
        self._write_tempo()

    def _select_voice(self, label: str, settings: str) -> None:
        if label not in self.voices:
            check_limit(len(self.voices) + 1, MAX_PARTS, "parts")
            is_empty = not (self.declared_voices or self.note_count or self.shared_staves)
            if is_empty and list(self.voices) == ["1"]:
                self.declared_voices[label] = ""  # relabel the implicit first voice
                self.voices = {label: self.voices["1"]}
            else:
                staff, defaults = self.shared_staves.get(label, label), self.default_voice
                number = 1 + sum(voice.staff == staff for voice in self.voices.values())
                voice = TuneVoice(
                    self.draft, staff, defaults.key, defaults.unit_length, defaults.metre, number
                )
                voice.accidental_scope = defaults.accidental_scope
                voice.beam = number * MAX_CONVERTED_BYTES
                self.voices[label] = voice
                self.draft.staves.setdefault(staff, "")
                voice.set_key(defaults.key)
                voice.set_clef(self.key_field)
                settings = f"{self.declared_voices.get(label, '')} {settings}"
        self.voice = self.voices[label]
        self.voice.set_clef(settings)
        parsed = abc_fields.parse_settings(settings)
        if name := parsed.get("name", parsed.get("nm")):
            self.draft.staves[self.voice.staff] = decode_text(name).replace("\\n", " ")

    def _write_metre(self) -> None:
        if self.in_body:
            self.voice.add_bar_line("|")
            bar = self.voice.bar
            bar.metre = self.voice.metre
            bar.metre_symbol = {"C": "common", "C|": "cut"}.get(self.metre_field, "")

    def _write_tempo(self) -> None:
        if not self.in_body:
            return
        for words in re.findall(r'"([^"]+)"', self.tempo_field):
            self.voice.add_sign(signs.format_words(decode_text(words)))
        if bpm := abc_fields.parse_tempo(self.tempo_field, self.voice.unit_length):
            self.voice.add_sign(signs.format_tempo(bpm))

    def _is_prose(self, line: str) -> bool:
        """Return whether `line` is text: no bar lines, and letters that are not music symbols."""
        if "|" in line or not re.match(r"\(?[A-Za-z]", line):
            return False
        symbols = [m[0] for m in SYMBOL_PATTERN.finditer(line) if m.lastgroup == "shorthand"]
        is_jump = bool(re.match(r"\W*D\. ?[CS]\.", line))
        return is_jump or any(s.islower() and s not in self.shorthand for s in symbols)

    def _read_music(self, line: str) -> None:
        if self._is_prose(line):
            self._write_words(signs.format_words(decode_text(line)), line)
            self.draft.notices.append(f"line {self.line_number} is taken as words, not as notes")
            return
        self.voice.beam += 1
        for match in SYMBOL_PATTERN.finditer(line):
            self._read_symbol(str(match.lastgroup), match[0])

    def _read_symbol(self, kind: str, symbol: str) -> None:
        voice = self.voice
        self.note_count += kind in ("note", "chord", "rest", "bars")
        check_limit(self.note_count, MAX_CONVERTED_NOTES, "notes in ABC")
        match kind:
            case "note":
                voice.add_notes(symbol, "")
            case "space":
                voice.beam += 1
            case "bar":
                voice.add_bar_line(symbol)
            case "chord":
                self._read_chord(symbol)
            case "rest":
                voice.add_rest(symbol[1:], hidden=symbol[0] == "x")
            case "bars":
                voice.add_multi_bar_rest(int(symbol[1:] or 1))
            case "ending":
                voice.begin_ending(symbol.strip("[ ."))
            case "field":
                self._read_field(symbol[1], symbol[3:-1].strip())
            case "text":
                self._read_text(decode_text(symbol[1:-1]))
            case "decoration":
                self._apply_decoration(symbol[1:-1])
            case "shorthand" if symbol in self.shorthand or symbol.isupper() or symbol == "k":
                self._apply_decoration(self.shorthand.get(symbol, ""))
            case "tuplet":
                voice.begin_tuplet(symbol)
            case "slur":
                voice.add_slur_mark(symbol)
            case "tie":
                voice.start_tie()
            case "broken" if not voice.grace_brace:
                voice.apply_broken_rhythm(symbol)
            case "grace":
                voice.grace_brace = symbol.strip("}")
            case "overlay":
                voice.begin_overlay()
            case "shorthand" | "other":
                raise ValueError(f"{symbol!r} means nothing here")

    def _read_chord(self, symbol: str) -> None:
        body, length = re.split(r"[\]+](?=[\d/]*$)", symbol[1:])
        notes: list[str] = []
        diamond_indices = []
        for match in SYMBOL_PATTERN.finditer(body):
            if match.lastgroup in ("note", "tie"):
                notes.append(match[0])
            elif match[0] == "!style=harmonic!":
                diamond_indices.append(len(NOTE_PATTERN.findall("".join(notes))))
            elif match.lastgroup in ("decoration", "shorthand", "slur", "text", "other"):
                self._read_symbol(str(match.lastgroup), match[0])
            elif match.lastgroup not in ("space", "rest", "layout"):
                raise ValueError(f"{match[0][:10]!r} cannot be read within a chord")
        if not NOTE_PATTERN.search("".join(notes)):
            raise ValueError(f"the chord {symbol[:20]} has no notes")
        self.note_count += len(notes) - 1
        self.voice.add_notes("".join(notes), length)
        for index, head in enumerate(self.voice.content.chords[-1].heads):
            head.shape = "diamond" * (index in diamond_indices)

    def _read_text(self, text: str) -> None:
        if text.startswith(tuple("^_<>@")):
            placement = "below" if text[0] == "_" else "above"
            self._write_words(signs.format_words(text[1:], placement), text[1:])
        elif text.strip():
            self._write_words(signs.format_chord_symbol(text.strip()), text)

    def _write_words(self, sign: str, text: str) -> None:
        """Add `sign`; a jump right after a double bar or repeat sign goes in the previous bar."""
        voice = self.voice
        if voice.bar_index and not voice.cursor and parse_jump_mark(text) not in ("", "coda"):
            previous_bar = self.draft.bars[voice.bar_index - 1]
            if previous_bar.repeat_times or previous_bar.style:
                previous_bar.staves[voice.staff].signs.append((previous_bar.length, sign))
                return
        voice.add_sign(sign)

    def _apply_decoration(self, name: str) -> None:
        """Apply the decoration `name`. Unknown ones are ignored, as the standard requires."""
        voice = self.voice
        if (kind := DECORATIONS.get(name, name)) in NOTE_MARKS:
            voice.pending_marks += (signs.MARK_XML[kind],)
        elif name in ("segno", "coda"):
            voice.add_sign(signs.format_jump_sign(name))
        elif name in JUMP_WORDS or name.startswith(("D.C.", "D.S.")):
            words = JUMP_WORDS.get(name, name)
            words = words.replace("alfine", " al Fine").replace("alcoda", " al Coda")
            self._write_words(signs.format_words(words), words)
        elif signs.DYNAMIC_PATTERN.fullmatch(name):
            voice.add_sign(signs.format_dynamic(name))
        elif match := re.fullmatch(r"(?:(<|crescendo)|>|diminuendo)([()])", name):
            kind = "crescendo" if match[1] else "diminuendo"
            voice.add_sign(signs.format_hairpin(kind if match[2] == "(" else "stop"))
        elif name.isdecimal():
            voice.pending_marks += (f"<technical><fingering>{name[0]}</fingering></technical>",)
