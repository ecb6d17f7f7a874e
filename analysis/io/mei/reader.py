"""Reader for MEI 3 to 5 in common notation: sections, measures and control events."""

import re
from fractions import Fraction
from itertools import count, product

from lxml import etree

from analysis.errors import ScoreParseError
from analysis.io.draft import WHOLE, Draft, Time, scale_time
from analysis.io.mei.layers import LayerReader, LocatedEvent
from analysis.io.mei.markup import (
    ID,
    build_mei_error,
    extract_text,
    parse_references,
    read_mei_headings,
    resolve_markup,
)
from analysis.io.mei.movements import join_movements
from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element, compute_note_quarters
from analysis.score.limits import MAX_BARS, check_limit

BAR_STYLES = frozendict(dbl="light-light", end="light-heavy", invis="none", dashed="dashed")
JUMPS = frozendict({"daCapo": "D.C.", "dalSegno": "D.S.", "fine": "Fine"})
JUMP_GLYPHS = frozendict({"𝄋": "segno", "\ue047": "segno", "𝄌": "coda", "\ue048": "coda"})
JUMP_GLYPH_WORDS = str.maketrans({"𝄊": "D.C.", "\ue046": "D.C.", "𝄉": "D.S.", "\ue045": "D.S."})
NOTE_MARKS = frozendict(
    trill="trill-mark", mordent="mordent", turn="turn", fermata="fermata", arpeg="arpeggiate"
)
NOTE_TYPES_BY_UNIT = frozendict(
    {"1": "whole", "2": "half", "4": "quarter", "8": "eighth", "16": "16th"}
)
PARSE_ERRORS = (ValueError, KeyError, ArithmeticError)


def read_mei(root: Element) -> list[Draft]:
    """Return a draft for each work, with its movements in sequence.

    `root` must have its namespaces stripped.
    """
    etree.strip_elements(root, etree.Comment, etree.ProcessingInstruction, with_tail=False)
    if root.tag not in ("mei", "meiCorpus", "music"):
        raise ScoreParseError("not readable as MEI: it is some other kind of XML")
    check_limit(sum(1 for _ in root.iter("measure")), MAX_BARS, "bars")
    for line_break in root.iter("lb"):
        line_break.text = " "
    drafts = []
    for document in root.findall("mei") or [root]:
        metadata = read_mei_headings(document)
        etree.strip_elements(document, "meiHead")
        resolve_markup(document)
        scores = [
            m.find("parts" if m.find("score") is None else "score") for m in document.iter("mdiv")
        ]
        movements = [s for s in scores if s is not None and s.find(".//note") is not None]
        if movements:
            titles = [_read_movement_title(score) for score in movements]
            drafts.append(join_movements([_MeiReader(s).read() for s in movements], titles))
            drafts[-1].headings = metadata
    return drafts


def _read_movement_title(score: Element) -> str:
    """Return the label of the `<mdiv>` that contains `score`, else its printed heading, or ""."""
    label = next(score.iterancestors()).get("label", "").strip()
    headings = score.xpath("head | section/head | scoreDef/pgHead//*[@type='subtitle']")
    return label or extract_text(next(iter(headings), None))


def _format_error_cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the attribute {error} is missing"
    is_reader_error = type(error) is ValueError and not re.match(
        "invalid literal|could not|cannot conv|Exceeds", str(error)
    )
    return str(error) if is_reader_error else "a value that should be a number is not one"


class _MeiReader:
    def __init__(self, score: Element) -> None:
        self.score, self.draft = score, Draft()
        self.current_element = score  # for error locations
        self.bar_index = 0  # index of the next bar
        self.staff_prefix = ""  # distinguishes the staves of each `<part>`
        self.staff_ids: list[str] = []  # the staves that a `<scoreDef>` applies to
        self.section_ranges: dict[str, range] = {}  # bars of each section and ending, by id
        self.controls: list[tuple[int, str, int, Element]] = []  # bar, prefix, beat unit
        self.slur_ids = count()

    def read(self) -> Draft:
        try:
            self.layers = LayerReader(self.draft, self.score)
            for number, part in enumerate(self.score.findall("part") or [self.score]):
                self.bar_index, self.staff_prefix, self.staff_ids = 0, f"{number}:", []
                self._read_section(part)
            del self.draft.bars[self.bar_index :]
            for index, prefix, unit, control in self.controls:
                self.staff_prefix, self.current_element = prefix, control
                self._read_control(control, index, unit)
            self.layers.resolve_accidentals()
            self.layers.expand_repeat_signs()
        except PARSE_ERRORS as error:
            raise build_mei_error(self.current_element, _format_error_cause(error)) from error
        if not self.draft.bars:
            raise ScoreParseError(
                "the MEI has no bars: mensural notation and neumes cannot be read"
            )
        self._read_expansion()
        return self.draft

    def _read_section(self, section: Element) -> None:
        first_bar = self.bar_index
        for element in section:
            self.current_element, self.layers.bar_index = element, self.bar_index
            if element.tag == "measure":
                self._read_measure(element)
            elif element.tag in ("scoreDef", "staffDef"):
                self._read_definition(element)
            elif element.tag in ("section", "ending"):
                self._read_section(element)
            elif next(element.iter("note"), None) is not None:
                raise ValueError("notes outside a bar, as in mensural notation, cannot be read")
        self.section_ranges[section.get(ID, "")] = range(first_bar, self.bar_index)
        if section.tag == "ending":
            labels = (section.get(name, "") for name in ("n", "label", "type"))
            label = next((text for text in labels if re.search(r"\d", text)), "")
            previous_ending = self.draft.bars[first_bar - 1].ending if first_bar else ""
            previous_pass = int(("0", *re.findall(r"\d+", previous_ending))[-1])
            passes = re.findall(r"\d+(?:-\d+)?", label) or [str(previous_pass + 1)]
            for bar in self.draft.bars[first_bar : self.bar_index]:
                bar.ending = ", ".join(passes)

    def _read_definition(self, definition: Element) -> None:
        staves = {self._register_staff(s.get("n", "1")): s for s in definition.iter("staffDef")}
        if definition.tag == "scoreDef":
            self.layers.apply_definition(definition, self.staff_ids)
        for staff_id, staff in staves.items():
            if staff.get("notationtype", "").startswith(("mensural", "neume", "tab")):
                raise ValueError(f"{staff.get('notationtype', '')[:20]} notation cannot be read")
            self.layers.apply_definition(staff, [staff_id])
            group = next(staff.iterancestors())
            is_braced = group.xpath("(. | grpSym)[@symbol='brace']")
            if is_braced and len(group.xpath("staffDef[@label or label]")) < 2:
                self.draft.braces.setdefault(staff_id, group)
            for labelled in (staff, *staff.iterancestors("staffGrp")):
                label = labelled.get("label") or extract_text(labelled.find("label"))
                self.draft.staves[staff_id] = self.draft.staves[staff_id] or label
        if bpm := float(definition.get("midi.bpm", 0)):
            for staff_id in self.staff_ids[:1]:
                content = self.draft.ensure_bar(self.bar_index).staves[staff_id]
                content.signs.append((0, signs.format_tempo(bpm)))

    def _register_staff(self, number: str) -> str:
        if (staff_id := self.staff_prefix + number) not in self.draft.staves:
            self.draft.staves[staff_id] = ""
            self.staff_ids.append(staff_id)
        return staff_id

    def _read_measure(self, measure: Element) -> None:
        index = self.bar_index
        bar = self.draft.ensure_bar(index)
        bar.number = measure.get("n", "")
        for position, element in enumerate(measure, start=1):
            self.layers.bar_index = index
            if element.tag in ("scoreDef", "staffDef"):
                self._read_definition(element)
            elif element.tag == "staff":
                staff_id = self._register_staff(element.get("n", str(position)))
                for definition in element.iterchildren("staffDef"):
                    self.layers.apply_definition(definition, [staff_id])
                for voice, layer in enumerate(element.iter("layer"), start=1):
                    self.layers.read(layer, index, staff_id, voice)
            else:
                _, unit = self.layers.metre or (4, 4)
                self.controls.append((index, self.staff_prefix, unit, element))
        self.bar_index += self._count_bars(measure)
        last_bar = self.draft.ensure_bar(self.bar_index - 1)
        left, right = measure.get("left"), measure.get("right", "")
        bar.repeat_start |= left in ("rptstart", "rptboth")
        if left in ("rptend", "rptboth") and index:
            self.draft.bars[index - 1].repeat_times = 2
        if right in ("rptend", "rptboth"):
            last_bar.repeat_times = 2
        if right in ("rptstart", "rptboth"):
            self.draft.ensure_bar(self.bar_index).repeat_start = True
        last_bar.style = BAR_STYLES.get(right, last_bar.style)

    def _count_bars(self, measure: Element) -> int:
        """Return how many bars `measure` represents: several for a multi-bar rest or repeat."""
        if (sign := next(measure.iter("multiRest", "multiRpt", "mRpt2"), None)) is None:
            return 1
        bar_count = max(int(sign.get("num", 2 if sign.tag == "mRpt2" else 1)), 1)
        check_limit(bar_count, MAX_BARS, "bars")
        next_measure = next(measure.itersiblings("measure"), None)
        path = f"staff[@n='{int(next(sign.iterancestors('staff'), measure).get('n', 1))}']/layer/*"
        is_continued = next_measure is not None and all(
            e.tag == "mSpace" for e in next_measure.iterfind(path)
        )
        has_notes = measure.find(".//note") is not None
        return 1 if has_notes or (is_continued and sign.tag != "multiRest") else bar_count

    def _read_expansion(self) -> None:
        if (expansion := self.score.find(".//expansion")) is None:
            return
        ids = parse_references(expansion, "plist")
        if not all(name in self.section_ranges for name in ids):
            cause = "an <expansion> lists something that is no section or ending"
            raise build_mei_error(expansion, cause)
        section = next(expansion.iterancestors())
        section_range = self.section_ranges.get(section.get(ID, ""), range(self.bar_index))
        ranges = [self.section_ranges[name] for name in ids]
        before, after = range(section_range.start), range(section_range.stop, self.bar_index)
        self.draft.playback_order = [before, *ranges, after]
        # If no section is listed twice, the repeat signs still apply.
        if len(set(ids)) == len(ids):
            self.draft.repeating_sections = set(self.draft.playback_order)

    def _locate_control(
        self, control: Element, index: int, unit: int, *, end: bool
    ) -> tuple[int, str, Time]:
        """Return the bar index, staff id and time of the start, or the `end`, of `control`."""
        if note := self._find_referenced_event(control, "endid" if end else "startid"):
            return note.bar, note.staff, note.chord.start
        staff = self.staff_prefix + (control.get("staff", "").split() or [""])[0]
        bar_offset, _, beat = control.get("tstamp2" if end else "tstamp", "1").rpartition("+")
        beats = Fraction(max(float(beat) - 1, 0)).limit_denominator(48)
        index = min(index + int(bar_offset.strip("m ") or 0), len(self.draft.bars) - 1)
        staff = staff if staff in self.draft.staves else str(next(iter(self.draft.staves), ""))
        return index, staff, scale_time(WHOLE, beats.numerator, beats.denominator * unit)

    def _find_referenced_event(self, control: Element, attribute: str) -> LocatedEvent | None:
        ids = parse_references(control, attribute)
        return self.layers.events_by_id.get(ids[0]) if ids else None

    def _find_target_event(
        self, control: Element, index: int, unit: int, *, end: bool = False
    ) -> LocatedEvent | None:
        if referenced := self._find_referenced_event(control, "endid" if end else "startid"):
            return referenced
        if not control.get("tstamp2" if end else "tstamp"):
            return None if end else self._find_referenced_event(control, "plist")
        bar, staff, time = self._locate_control(control, index, unit, end=end)
        layer = control.get("layer", "")
        chords = [chord for chord in self.draft.bars[bar].staves[staff].chords if chord.length]
        nearest = min(
            chords, key=lambda c: (abs(c.start - time), str(c.voice) != layer), default=None
        )
        return LocatedEvent(bar, staff, nearest, nearest.heads) if nearest else None

    def _read_control(self, control: Element, index: int, unit: int) -> None:
        tag = str(control.tag)
        if tag in ("tie", "slur"):
            first = self._find_target_event(control, index, unit)
            last = self._find_target_event(control, index, unit, end=True)
            if first and last and tag == "slur":
                number = next(self.slur_ids)
                first.chord.marks += (signs.format_slur("start", number),)
                last.chord.marks += (signs.format_slur("stop", number),)
            elif first and last:
                for left, right in product(first.heads, last.heads):
                    if (left.letter, left.octave) == (right.letter, right.octave):
                        left.tie_start = right.tie_stop = True
        elif tag in NOTE_MARKS:
            inverted_forms = {"mordent": ("upper", "inv"), "turn": ("lower", "inv")}.get(tag, ())
            if note := self._find_target_event(control, index, unit):
                inverted = "inverted-" * (control.get("form") in inverted_forms)
                note.chord.marks += (signs.MARK_XML[inverted + NOTE_MARKS[tag]],)
        elif tag == "octave":
            self._shift_octave(control, index, unit)
        elif tag in ("harm", "dir", "tempo", "reh", "repeatMark", "dynam", "hairpin"):
            bar, staff, time = self._locate_control(control, index, unit, end=False)
            content = self.draft.bars[bar].staves[staff]
            texts = (extract_text(f) or "_" * ("extender" in f.attrib) for f in control.iter("f"))
            stack = " ".join(texts).replace("-", "_") or extract_text(control)
            if tag == "harm" and (figures := signs.format_figure_stack(stack)):
                content.figures[time] = figures
                return
            content.signs += [(time, sign) for sign in _format_directions(control, unit)]
            if tag == "hairpin":
                bar, _, time = self._locate_control(control, index, unit, end=True)
                content = self.draft.bars[bar].staves[staff]
                content.signs.append((time, signs.format_hairpin("stop")))

    def _shift_octave(self, control: Element, index: int, unit: int) -> None:
        if "endid" not in control.attrib and "tstamp2" not in control.attrib:
            raise ValueError("an octave line has no end")
        first, staff, start = self._locate_control(control, index, unit, end=False)
        last, _, end = self._locate_control(control, index, unit, end=True)
        direction = -1 if control.get("dis.place") == "below" else 1
        octaves = int(control.get("dis", 8)) // 7 * direction
        for bar in range(first, last + 1):
            for note in self.layers.spellings[staff].get(bar, ()):
                is_in_span = (first, start) <= (bar, note.start) <= (last, end)
                if is_in_span and not note.has_sounding_octave:
                    note.head.octave += octaves


def _format_directions(control: Element, unit: int) -> list[str]:
    text, function = extract_text(control).translate(JUMP_GLYPH_WORDS), control.get("func", "")
    glyphs = [symbol.get("glyph.name", "") for symbol in control.iter("symbol")]
    if control.tag == "hairpin":
        kind = "crescendo" if control.get("form") == "cres" else "diminuendo"
        return [signs.format_hairpin(kind)]
    if function in JUMPS:
        word = JUMPS[function]
        return [signs.format_words(text if text.lower().startswith(word.lower()) else word)]
    for sign in (function, JUMP_GLYPHS.get(text), *glyphs):
        if sign in ("segno", "coda") and not re.match(r"(?i)(to|al) |d\.", text):
            return [signs.format_jump_sign(str(sign))]
    beat_type = NOTE_TYPES_BY_UNIT.get(control.get("mm.unit", str(unit)))
    beat_quarters = compute_note_quarters(beat_type, int(control.get("mm.dots", 0)) % 4)
    bpm = float(control.get("midi.bpm", 0)) or float(control.get("mm", 0)) * beat_quarters
    formatters = {
        "dynam": signs.format_dynamic,
        "harm": signs.format_chord_symbol,
        "reh": signs.format_rehearsal,
    }
    if control.tag in formatters:
        return [formatters[str(control.tag)](text)] if text else []
    words = [signs.format_words(text, "below" if control.get("place") == "below" else "above")]
    return words * bool(text) + [signs.format_tempo(bpm)] * bool(bpm)
