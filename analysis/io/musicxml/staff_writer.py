"""Lay out the notes and signs of one staff of a `Draft`, measure by measure."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import groupby, pairwise
from operator import attrgetter, itemgetter

from analysis.io.draft import WHOLE, NoteGroup, StaffBar, Time, get_signature_alter
from analysis.io.musicxml import note_elements, signs
from analysis.io.musicxml.notation.beams import compute_beam_types
from analysis.io.musicxml.notation.layout import get_note_type_name
from analysis.io.musicxml.notation.rhythm import DOTS_BY_ODD_PART, NoteValue, compute_odd_part
from analysis.io.musicxml.notation.staff import ACCIDENTALS
from analysis.score.table import QUARTER
from analysis.theory.pitch import compute_tpc

MIN_VALUE_TICKS = QUARTER // 128  # divides every note value outside tuplets
MAX_VALUE_TICKS = 4 * WHOLE


def split_into_note_values(chord: NoteGroup) -> Iterator[NoteGroup]:
    """Yield `chord`, split into tied chords if no single value fits, as for five eighths."""
    while chord.length and not _format_note_value(chord.written_length):
        exponent = int(chord.written_length // MIN_VALUE_TICKS).bit_length()
        if chord.written_length % MIN_VALUE_TICKS:  # a tuplet specified only by its length
            yield replace(chord, written_length=min(MIN_VALUE_TICKS << exponent, MAX_VALUE_TICKS))
            return
        written = min(MIN_VALUE_TICKS << exponent - 1, MAX_VALUE_TICKS)
        length = Fraction(chord.length * written, chord.written_length)
        heads = [replace(head, tie_start=True) for head in chord.heads]
        yield replace(chord, length=length, written_length=written, heads=heads)
        heads = [replace(head, tie_stop=True, show_accidental=False) for head in chord.heads]
        remainder = chord.length - length, chord.written_length - written
        chord = NoteGroup(chord.start + length, *remainder, heads, chord.voice, hidden=chord.hidden)
    yield chord


@lru_cache(maxsize=256)
def _format_note_value(written: Time) -> str:
    """Return `<type>` and `<dot>` elements, or "" if no single value has this length."""
    quarters = Fraction(written, QUARTER)
    dots = DOTS_BY_ODD_PART.get(compute_odd_part(quarters.numerator)) if written else None
    if dots is None or quarters.denominator.bit_count() > 1 or written >= 2 * MAX_VALUE_TICKS:
        return ""
    return note_elements.format_note_type(get_note_type_name(quarters), dots)


@lru_cache(maxsize=256)
def _format_tuplet_ratio(written: Time, length: Time) -> str:
    if length in (0, written):
        return ""
    return note_elements.format_time_modification(*Fraction(written, length).as_integer_ratio())


@lru_cache(maxsize=4096)
def _format_beam_group(rhythm: tuple[tuple[Time, Time], ...]) -> list[str]:
    values = [
        NoteValue(Fraction(s, QUARTER), Fraction(w, QUARTER), Fraction(w, QUARTER))
        for s, w in rhythm
    ]
    return list(map(note_elements.format_beams, compute_beam_types(values)))


def _format_voice_beams(voice: list[NoteGroup]) -> dict[int, str]:
    """Return the `<beam>` elements of each chord, by its index in `voice`."""
    groups = defaultdict(list)
    for index, chord in enumerate(voice):
        if chord.beam and chord.heads and 0 < chord.written_length < QUARTER:
            groups[chord.beam, not chord.length].append(index)
    beams: dict[int, str] = {}
    for indices in groups.values():
        rhythm = tuple((voice[index].start, voice[index].written_length) for index in indices)
        beams.update(zip(indices, _format_beam_group(rhythm), strict=True))
    return beams


def _add_tuplet_brackets(voice: list[NoteGroup]) -> None:
    """Mark tuplet starts and stops; a tuplet ends once its notes sum to a plain value."""
    timed = (chord for chord in voice if chord.length)
    for ratio, run in groupby(timed, lambda c: _format_tuplet_ratio(c.written_length, c.length)):
        chords, first = list(run), None
        for chord in chords if ratio else ():
            if first is None and chord is not chords[-1]:
                first = chord
                chord.marks += ('<tuplet type="start"/>',)
            elif first and (
                chord is chords[-1] or (chord.end - first.start) % MIN_VALUE_TICKS == 0
            ):
                first = None
                chord.marks += ('<tuplet type="stop"/>',)


class StaffWriter:
    def __init__(self, division: Time, number: int) -> None:
        """`number` is the 1-based staff number, or 0 if the part has only one staff."""
        self.division, self.number = division, number
        self.fifths: int | None = None
        self.cursor: Time = 0

    def pop_opening_attributes(self, content: StaffBar) -> tuple[str, str, str]:
        """Return the opening key, clef and transposition, removing them from `content.signs`."""
        key = dict(content.keys).get(0, self.fifths or 0)
        attributes = [signs.format_key(key) if key != self.fifths else ""]
        self.fifths = key
        for tag in ("<clef>", "<transpose>"):
            opening_signs = [sign for sign in content.signs if sign[0] == 0 and tag in sign[1]]
            content.signs = [sign for sign in content.signs if sign not in opening_signs]
            attributes.append(self._add_staff_number(opening_signs[-1][1]) if opening_signs else "")
        return attributes[0], attributes[1], attributes[2]

    def _add_staff_number(self, sign: str) -> str:
        if not self.number:
            return sign
        sign = re.sub("<(clef|transpose)>", rf'<\1 number="{self.number}">', sign)
        return sign.replace("</direction>", f"<staff>{self.number}</staff></direction>")

    def _format_sign(self, sign: str) -> str:
        """Return `sign` as a child of `<measure>`."""
        is_attribute = sign.startswith(("<key>", "<clef>", "<transpose>"))
        return self._add_staff_number(signs.format_attributes(sign) if is_attribute else sign)

    def format_measure(self, content: StaffBar, length: Time, cursor: Time) -> Iterator[str]:
        """Yield one measure, with its signs interleaved with the first voice's notes.

        `cursor` is the time at which the previous staff ended.
        """
        keys = dict(content.keys)
        key_changes = [(time, signs.format_key(key)) for time, key in keys.items() if time]
        pending = sorted(content.signs + key_changes, key=itemgetter(0))[::-1]
        self._mark_accidentals(content.chords, keys)
        bar_rest = NoteGroup(0, length, length, [])
        chords = sorted(content.chords, key=attrgetter("voice")) or [bar_rest]
        figures = self._format_figures(chords, content.figures)
        for _, run in groupby(chords, key=attrgetter("voice")):
            voice = list(run)
            beams = _format_voice_beams(voice)
            _add_tuplet_brackets(voice)
            for index, chord in enumerate(voice):
                if chord.start != cursor:
                    yield note_elements.format_cursor_move((chord.start - cursor) // self.division)
                while pending and pending[-1][0] <= chord.start:
                    yield self._format_sign(pending.pop()[1])
                yield figures.get(id(chord), "")
                yield from self._format_chord(chord, beams.get(index, ""), bar_length=length)
                self.cursor = cursor = chord.end
            while pending:
                yield self._format_sign(pending.pop()[1])

    def _mark_accidentals(self, chords: list[NoteGroup], keys: dict[Time, int]) -> None:
        bar_alters: dict[tuple[str, int], int] = {}
        changes = sorted(keys.items(), reverse=True)
        for chord in sorted(chords, key=attrgetter("start")):
            while changes and changes[-1][0] <= chord.start:
                self.fifths, bar_alters = changes.pop()[1], {}
            for head in chord.heads:
                if not head.tie_stop:
                    pitch_key = head.letter, head.octave
                    key_alter = get_signature_alter(head.letter, self.fifths or 0)
                    head.show_accidental |= head.alter != bar_alters.get(pitch_key, key_alter)
                    bar_alters[pitch_key] = head.alter
        self.fifths = changes[0][1] if changes else self.fifths

    def _format_figures(self, chords: list[NoteGroup], figures: dict[Time, str]) -> dict[int, str]:
        """Return `<figured-bass>` elements by `id` of the latest chord sounding at their time."""
        stacks_by_chord: dict[int, dict[Time, str]] = {}
        for time, stack in sorted(figures.items()):
            candidates = [chord for chord in chords if chord.length and chord.start <= time]
            anchor = max(candidates or chords, key=lambda c: (c.end > time, c.start, c.voice))
            initial_stacks = {anchor.start: "<figure/>", max(anchor.end, time): ""}
            stacks_by_chord.setdefault(id(anchor), initial_stacks)[time] = stack
        elements = dict.fromkeys(stacks_by_chord, "")
        for chord_id, stacks in stacks_by_chord.items():
            for start, end in pairwise(sorted(stacks)):
                duration = note_elements.format_duration((end - start) // self.division)
                children = stacks[start] + (duration if len(stacks) > 2 else "")
                elements[chord_id] += f"<figured-bass>{children}</figured-bass>"
        return elements

    def _format_chord(self, chord: NoteGroup, beams: str, *, bar_length: Time) -> Iterator[str]:
        format_note = partial(
            note_elements.format_note,
            duration=chord.length // self.division if chord.length else None,
            voice=chord.voice + 8 * max(self.number - 1, 0),
            note_type=(note_type := _format_note_value(chord.written_length)),
            time_modification=_format_tuplet_ratio(chord.written_length, chord.length),
            hidden=chord.hidden,
            slashed=chord.slashed,
            staff=self.number,
        )
        marks, lyrics = "".join(chord.marks), chord.lyrics
        if not chord.heads:
            if chord.length == bar_length and (
                chord.written_length >= 3 * QUARTER or not note_type
            ):
                rest = note_elements.WHOLE_BAR_REST
                yield format_note(rest, note_type="", time_modification="", notations=marks)
            else:
                yield format_note(note_elements.REST, notations=marks)
        for index, head in enumerate(chord.heads):
            tie = {"stop": head.tie_stop, "start": head.tie_start}
            yield format_note(
                note_elements.format_pitch(compute_tpc(head.letter, head.alter), head.octave),
                is_cue=head.is_cue,
                in_chord=index > 0,
                ties=note_elements.format_ties("tie", **tie),
                accidental=ACCIDENTALS[head.alter] if head.show_accidental else "",
                stem=chord.stem,
                notehead=head.shape,
                beams=beams,
                notations=marks + note_elements.format_ties("tied", **tie),
                lyrics=lyrics,
            )
            beams = marks = lyrics = ""
