"""Reader for Humdrum kern, including dynamics, lyrics and figured-bass spines."""

import html
import re
from dataclasses import dataclass, replace
from itertools import count, pairwise, starmap

from analysis.errors import ScoreParseError
from analysis.io.draft import Draft, NoteGroup, Notehead, StaffBar, Time, scale_time
from analysis.io.kern.notes import parse_note_token
from analysis.io.musicxml import signs
from analysis.score.limits import MAX_CONVERTED_NOTES, MAX_PARTS, check_limit, validate_metre

HEADINGS = {"OTL": "title", "OPR": "work", "OMV": "number", "COM": "composer", "YEC": "rights"}
INSTRUMENT_NAMES = frozendict(
    {
        **{"cello": "Violoncello", "violn": "Violin", "viola": "Viola", "cbass": "Contrabass"},
        **{"flt": "Flute", "oboe": "Oboe", "fagot": "Bassoon"},
        **{"clars": "Clarinet", "clar": "Clarinet"},
        **{"piano": "Piano", "cemba": "Harpsichord", "organ": "Organ", "guitr": "Guitar"},
        **{"soprn": "Soprano", "cant": "Soprano", "calto": "Contralto", "alto": "Alto"},
        **{"tenor": "Tenor", "bass": "Bass", "vox": "Voice"},
    }
)
HAIRPINS = frozendict({"<": "crescendo", ">": "diminuendo", "[": "stop", "]": "stop"})
BRACED_PART_PATTERN = re.compile(r"part\d+|I(piano|forte|cemba|hpsi|clavi|organ|harp)")
FIGURED_BASS_SPINES = ("**fb", "**fba", "**Bnum")


def read_kern(text: str) -> list[Draft]:
    """Return a draft for each set of spines in `text`; most files have one."""
    if "**kern" not in text:
        raise ScoreParseError("not readable as kern: it has no **kern spine")
    check_limit(text.count("\n") + text.count("\t"), 8 * MAX_CONVERTED_NOTES, "tokens in kern")
    readers = [_KernReader()]
    for line_number, line in enumerate(map(str.rstrip, text.split("\n")), start=1):
        if line.startswith(("**", "!!!!SEGMENT")) and readers[-1].has_ended:
            readers.append(_KernReader())
        try:
            readers[-1].read_line(line)
        except (ValueError, ZeroDivisionError) as error:
            location = f"bar {readers[-1].bar_number} (line {line_number})"
            raise ScoreParseError(f"not readable as kern in {location}: {error}") from error
    if readers[-1].spines:
        raise ScoreParseError("not readable as kern: it stops before the *- that ends its spines")
    return [reader.finalize_draft() for reader in readers if reader.draft.staves]


@dataclass
class _Spine:
    kind: str
    staff: int  # for a non-kern spine, the staff of the kern spine to its left
    voice: int = 1
    end_time: Time = 0  # end of the last note, from the start of the bar
    last_chord: NoteGroup | None = None
    beam: int = 0
    beam_depth: int = 0
    diamond_index: int | None = None  # of the note in the next chord that has a diamond head


class _KernReader:
    def __init__(self) -> None:
        self.draft = Draft()
        self.spines: list[_Spine] = []
        self.has_ended = False
        self.bar = self.draft.ensure_bar(0)
        self.bar_number = "1"
        self.cursor: Time = 0
        self.last_onset: Time = 0
        self.pending_lines: list[list[tuple[_Spine, str]]] = []  # no note starts on these
        self.open_slurs: dict[tuple[int, int], list[int]] = {}  # by staff and voice
        self.id_counter = count(1)
        self.note_count = 0
        self.section_starts: dict[str, int] = {}  # bar indices, by section name
        self.expansion: list[str] = []
        self.tempo_words = ""

    def read_line(self, line: str) -> None:
        if not line or line.startswith("!!"):
            self._read_comment(line)
            return
        tokens = [token.strip() for token in line.split("\t") if token]
        if not self.spines:
            self._open_spines(tokens)
        elif len(tokens) != len(self.spines) and line[0] != "!":
            raise ValueError(f"{len(tokens)} columns for {len(self.spines)} tab-separated spines")
        elif line[0] == "!":
            for spine, token in zip(self.spines, tokens, strict=False):
                self._read_layout(token, spine.staff)
                if match := re.match(r"!LO:N(?=.*:head=diamond).*:n=(\d)", token):
                    spine.diamond_index = int(match[1]) - 1
        elif line[0] == "*":
            self._read_interpretations(tokens)
        elif line[0] == "=":
            self._read_bar_line(tokens[0])
        else:
            self._read_data(tokens)

    def finalize_draft(self) -> Draft:
        draft = self.draft
        draft.remove_empty_content()
        draft.headings.setdefault("title", self.tempo_words)
        draft.staves = dict(reversed(draft.staves.items()))
        starts = [*self.section_starts.values(), len(draft.bars)]
        spans = dict(zip(self.section_starts, starmap(range, pairwise(starts)), strict=True))
        if missing := [name for name in self.expansion if name not in spans]:
            raise ScoreParseError(
                f"the kern expansion list plays {missing[0]!r}, and no section is so named"
            )
        draft.playback_order = [spans[name] for name in self.expansion]
        for name, rows in spans.items():  # A1 and A2 are the endings of A
            if name[:-1] in spans and name[-1] in "123456789":
                for row in rows:
                    draft.bars[row].ending = name[-1]
        return draft

    def _open_spines(self, tokens: list[str]) -> None:
        if not all(re.fullmatch(r"\*\*\S+", token) for token in tokens):
            raise ValueError("text outside the spines, or spines that are not separated by tabs")
        check_limit(tokens.count("**kern"), MAX_PARTS, "parts")
        staff = tokens.index("**kern") if "**kern" in tokens else 0
        for index, kind in enumerate(tokens):
            if kind == "**kern":
                staff, self.draft.staves[index] = index, ""
            self.spines.append(_Spine(kind, staff))
        self._number_voices()
        if self.tempo_words:
            self._add_sign(self._top_staff, signs.format_words(self.tempo_words))

    @property
    def _top_staff(self) -> int:
        return self.spines[-1].staff

    def _add_sign(self, staff: int, sign: str) -> None:
        self.bar.staves[staff].signs.append((self.cursor, sign))

    def _read_comment(self, line: str) -> None:
        if record := re.match(r"!!!([A-Z]{3})\d?(?:@+\w+)?:\s*(.+)", line):
            key, text = record[1], html.unescape(record[2])
            if key in HEADINGS and ("@@" in line or HEADINGS[key] not in self.draft.headings):
                text = re.sub(r"\D", "", text) if key == "OMV" else text
                self.draft.headings[HEADINGS[key]] = text
            elif key == "OMD" and self.spines:
                self._add_sign(self._top_staff, signs.format_words(text))
            elif key == "OMD":
                self.tempo_words = text
        elif self.spines:
            self._read_layout(line[1:], self._top_staff)

    def _read_layout(self, comment: str, staff: int) -> None:
        if match := re.match(r"!LO:TX.*?:t=([^:]+)", comment):
            text = html.unescape(match[1]).replace("\\n", " ")
            if text in ("[segno]", "[coda]"):
                self._add_sign(staff, signs.format_jump_sign(text[1:-1]))
            elif ":problem" not in comment:
                placement = "below" if ":b:" in comment else "above"
                self._add_sign(staff, signs.format_words(text, placement))

    def _read_interpretations(self, tokens: list[str]) -> None:
        spines: list[_Spine] = []
        staff_by_token: dict[str, int] = {}
        for index, (spine, token) in enumerate(zip(self.spines, tokens, strict=True)):
            if token == "*^":
                spines += [spine, replace(spine, last_chord=None, beam_depth=0)]
            elif token == "*+":
                spines += [spine, _Spine("", spine.staff, end_time=self.cursor)]
            elif token == "*v" and index and tokens[index - 1] == "*v":
                spines[-1].end_time = max(spines[-1].end_time, spine.end_time)
            elif token == "*x" and "*x" in tokens[:index]:
                other_index = tokens.index("*x")
                spines.append(spines[other_index])
                spines[other_index] = spine
            elif token != "*-":
                spines.append(spine)
                if token.startswith("**"):
                    spine.kind = token
                    if token == "**kern":
                        spine.staff = -next(self.id_counter)
                        self.draft.staves[spine.staff] = ""
                elif re.fullmatch(r"\*staff\d+", token):
                    spine.staff = staff_by_token.setdefault(token, spine.staff)
                elif spine.kind == "**kern" and token != "*":
                    self._apply_interpretation(spine.staff, token[1:])
        check_limit(len(spines), 4 * MAX_PARTS, "spines in kern")
        if not spines:
            self._flush_pending_lines()
        self.spines, self.has_ended = spines, not spines
        self._number_voices()

    def _number_voices(self) -> None:
        voices: dict[tuple[int, str], int] = {}
        for spine in self.spines:
            key = spine.staff, spine.kind
            spine.voice = voices[key] = voices.get(key, 0) + 1

    def _apply_interpretation(self, staff: int, text: str) -> None:
        if match := re.fullmatch(r"clef([CFG])(v*)(\^*)(\d)", text):
            octaves = len(match[3]) - len(match[2])
            self._add_sign(staff, signs.format_clef(match[1], int(match[4]), octaves))
        elif text.startswith("clefX"):
            self._add_sign(staff, signs.format_clef("percussion", 3))
        elif text.startswith("k["):
            self.bar.staves[staff].keys.append((self.cursor, text.count("#") - text.count("-")))
        elif match := re.fullmatch(r"M(\d[\d+]*)/(\d+)(?:%(\d+))?", text):
            beats = sum(map(int, filter(None, match[1].split("+")))) * int(match[3] or 1)
            unit = int(match[2])
            self._begin_bar()
            self.bar.metre = validate_metre(beats * (1 if unit else 2 ** len(match[2])), unit or 1)
        elif text in ("met(c)", "met(c|)") and self.bar.metre in ((4, 4), (2, 2)):
            self.bar.metre_symbol = "cut" if "|" in text else "common"
        elif match := re.fullmatch(r"MM(\d+\.?\d*)", text):
            self._add_sign(staff, signs.format_tempo(float(match[1])))
        elif text.startswith('I"'):
            self.draft.staves[staff] = html.unescape(text[2:])
        elif re.fullmatch(r"part\d+|I.*", text):
            if BRACED_PART_PATTERN.fullmatch(text):
                self.draft.braces.setdefault(staff, text)
            if not self.draft.staves[staff]:
                self.draft.staves[staff] = INSTRUMENT_NAMES.get(text[1:], "")
        elif match := re.fullmatch(r">\[(.*)\]", text):
            self.expansion = [name.strip() for name in match[1].split(",")]
        elif text.startswith(">") and "[" not in text:
            self._begin_bar()
            index = len(self.draft.bars) - 1
            if self.section_starts.setdefault(text[1:], index) < index:
                self.section_starts[f"{text[1:]} at {index + 1}"] = index

    def _read_bar_line(self, token: str) -> None:
        self._begin_bar()
        number = re.match(r"=+(\d*)", token)
        if number and number[1]:
            self.bar_number = self.bar.number = number[1]
        self.bar.repeat_start |= bool(re.search(r"[|!]:", token))
        if len(self.draft.bars) > 1:
            previous_bar = self.draft.bars[-2]
            if re.search(r":[|!]", token):
                previous_bar.repeat_times = 2
            if "==" in token or re.search(r"\|!(?![|:])", token):
                previous_bar.style = "light-heavy"
            elif "||" in token:
                previous_bar.style = "light-light"

    def _begin_bar(self) -> None:
        """Start a new bar unless the current one is empty, tying notes that cross the bar line."""
        if not self.cursor:
            return
        self._flush_pending_lines()
        self.bar = self.draft.ensure_bar(len(self.draft.bars))
        for spine in self.spines:
            spine.end_time, spine.beam_depth = max(spine.end_time - self.cursor, 0), 0
            if spine.end_time and (held_chord := spine.last_chord):
                heads = [replace(h, tie_stop=True, show_accidental=False) for h in held_chord.heads]
                spine.last_chord = NoteGroup(0, spine.end_time, spine.end_time, heads, spine.voice)
                self.bar.staves[spine.staff].chords.append(spine.last_chord)
                held_chord.written_length = held_chord.length = self.cursor - held_chord.start
                for head in held_chord.heads:
                    head.tie_start = True
        self.cursor = self.last_onset = 0

    def _read_data(self, tokens: list[str]) -> None:
        other_tokens, has_notes, has_duration = [], False, False
        for spine, token in zip(self.spines, tokens, strict=True):
            if token == ".":
                continue
            if spine.kind != "**kern":
                other_tokens.append((spine, token))
                continue
            if not has_notes:
                self._flush_pending_lines()
            has_notes = True
            has_duration |= self._read_chord(spine, token)
        if not has_notes:
            self.pending_lines.append(other_tokens)
            return
        for spine, token in other_tokens:
            self._read_non_kern_token(spine, token, self.cursor)
        if has_duration:
            self.last_onset = self.cursor
            self.cursor = min(s.end_time for s in self.spines if s.end_time > self.cursor)

    def _flush_pending_lines(self) -> None:
        """Read `pending_lines` at evenly spaced times between the surrounding note onsets."""
        interval, step_count = self.cursor - self.last_onset, len(self.pending_lines) + 1
        for index, other_tokens in enumerate(self.pending_lines, start=1):
            time = self.last_onset + scale_time(interval, index, step_count)
            for spine, token in other_tokens:
                self._read_non_kern_token(spine, token, time)
        self.pending_lines = []

    def _read_chord(self, spine: _Spine, token: str) -> bool:
        """Add the note, chord or rest in `token`; return whether its duration is nonzero."""
        notes = [parse_note_token(part) for part in token.split()]
        self.note_count += len(notes)
        check_limit(self.note_count, MAX_CONVERTED_NOTES, "notes in kern")
        if not notes or (length := notes[0].length) is None:
            raise ValueError(f"{token[:20]!r} has no length")
        if spine.end_time > self.cursor and length:
            raise ValueError(
                f"{token[:20]!r} begins before the note above it in its spine has ended"
            )
        chord = NoteGroup(self.cursor, length, notes[0].written_length, [], spine.voice)
        chord.hidden = "yy" in token
        chords = self.bar.staves[spine.staff].chords
        chords.append(chord)
        for note in notes:
            chord.marks += tuple(mark for mark in note.marks if mark not in chord.marks)
            if note.head and (not length or note.length in (length, None)):
                chord.heads.append(Notehead(*note.head))
            elif note.head:  # its duration differs from the rest of the chord
                heads, voice = [Notehead(*note.head)], spine.voice + 4
                lengths = note.length or 0, note.written_length
                chords.append(NoteGroup(self.cursor, *lengths, heads, voice))
        for index, head in enumerate(chord.heads):
            head.shape = "diamond" * (index == spine.diamond_index)
        spine.diamond_index = None
        chord.slashed = "q" in token and "qq" not in token
        chord.stem = "up" if "/" in token else "down" if "\\" in token else ""
        if "(" in token or ")" in token:
            self._read_slurs(spine, chord, token)
        if "L" in token and not spine.beam_depth:
            spine.beam = next(self.id_counter)
        if spine.beam_depth or "L" in token:
            chord.beam = spine.beam
            spine.beam_depth = max(spine.beam_depth + token.count("L") - token.count("J"), 0)
        if length:
            spine.last_chord, spine.end_time = chord, chord.end
        return bool(length)

    def _read_slurs(self, spine: _Spine, chord: NoteGroup, token: str) -> None:
        open_slurs = self.open_slurs.setdefault((spine.staff, spine.voice), [])
        for _ in range(min(token.count(")"), len(open_slurs))):
            chord.marks += (signs.format_slur("stop", open_slurs.pop()),)
        for _ in range(token.count("(")):
            open_slurs.append(4 * (chord.voice - 1) + len(open_slurs))
            chord.marks += (signs.format_slur("start", open_slurs[-1]),)

    def _read_non_kern_token(self, spine: _Spine, token: str, time: Time) -> None:
        content: StaffBar = self.bar.staves[spine.staff]
        if spine.kind in FIGURED_BASS_SPINES:
            # Letters such as r, K and X only control how a figure is drawn.
            figure_text = re.sub(r"[rKkXiIjJy:;]", "", token).replace("-", "b").replace("/", "\\")
            figure_text = re.sub(r"(?<!\S)x(?!\S)", "", figure_text)
            if (stack := signs.format_figure_stack(figure_text)) is None:
                raise ValueError(f"{token[:20]!r} is not a figure")
            if stack:
                content.figures[time] = stack
        elif spine.kind == "**dynam":
            for word in re.findall(r"[a-z]+|[<>\[\]]", token):
                if word in HAIRPINS:
                    content.signs.append((time, signs.format_hairpin(HAIRPINS[word])))
                elif signs.DYNAMIC_PATTERN.fullmatch(word):
                    content.signs.append((time, signs.format_dynamic(word)))
        elif spine.kind in ("**text", "**silbe") and (text := html.unescape(token).strip("-|")):
            chord = next((c for c in reversed(content.chords) if c.start == time and c.heads), None)
            if chord:
                joins = {"joins_last": token[0] == "-", "joins_next": token[-1] == "-"}
                chord.lyrics += signs.format_lyric(text, spine.voice, **joins)
