"""Expand MusicXML shorthand so that the notes in the tree are the sounding notes.

Each normalization step modifies the tree in place and returns whether it changed anything.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

from lxml import etree

from analysis.errors import ScoreParseError
from analysis.io.musicxml.events import Element, Event, iter_part_events, parse_written_pitch
from analysis.io.musicxml.note_elements import format_cursor_move, format_pitch
from analysis.io.musicxml.signs import format_figure_stack
from analysis.score.limits import MAX_NOTES, check_limit
from analysis.score.table import QUARTER
from analysis.theory.pitch import get_octave

# Semitones from the stopped note to the touched node: (semitones, fifths) to the sounding note.
HARMONIC_INTERVALS = frozendict(
    {3: (31, 1), 4: (28, 4), 5: (24, 0), 7: (19, 1), 9: (28, 4), 12: (12, 0)}
)
# Values of <staff-type> for a staff that shows an alternative, a duplicate or another's part.
SILENT_STAFF_TYPES = ("ossia", "cue", "editorial", "alternate")
OSSIA_NAME_PATTERN = re.compile(r"\W*ossia\b|.*\(ossia\)", re.IGNORECASE)
MAX_TUNING_SEMITONES = 0.2  # a smaller deviation of <alter> is intonation, and is rounded


def normalize_musicxml(root: Element) -> bool:
    parts = root.findall("part")
    steps = _expand_measure_repeats, _silence_slashes, _resolve_harmonics
    changed = [step(part) for part in parts for step in steps]
    score_steps = _silence_tablature, _split_at_repeat_signs, _convert_lyric_figures
    changed += [step(parts) for step in (_silence_ossias, *score_steps)]
    for part in parts:
        _reject_microtones(part)
    return any(changed)


def _build_bar_error(element: Element, cause: str) -> ScoreParseError:
    number = next(element.iterancestors("measure")).get("number", "")
    return ScoreParseError(f"bar {number[:16]} has {cause}")


def _has_tag(part: Element, tag: str) -> bool:
    return next(part.iter(tag), None) is not None


def _silence_note(note: Element) -> None:
    """Turn `note` into a full-size cue note, which is printed but does not sound."""
    if note.find("cue") is None:
        note.insert(len(note.findall("grace")), etree.Element("cue"))
    etree.strip_elements(note, "tie")
    for note_type in note.iterchildren("type"):
        note_type.set("size", "full")


def _reject_microtones(part: Element) -> None:
    for sign in part.iter("alter", "accidental"):
        if sign.tag == "accidental":
            is_microtone = "quarter" in (sign.text or "")
        else:
            alter = float(sign.text or 0)
            is_microtone = abs(alter - round(alter)) > MAX_TUNING_SEMITONES
        if is_microtone and sign.xpath("ancestor::note[not(cue)]/parent::measure"):
            value = f"{sign.tag!s} {(sign.text or '').strip()[:30]}"
            raise _build_bar_error(sign, f"a microtone ({value}); only whole semitones are read")


def _silence_ossias(parts: list[Element]) -> bool:
    """Silence the staves of `SILENT_STAFF_TYPES` and parts called "Ossia", unless all are such."""
    notes: list[Element] = []
    for part in parts:
        name = part.xpath(
            "string(../part-list/score-part[@id=$id]/part-name)", id=part.get("id", "")
        )
        is_ossia = bool(OSSIA_NAME_PATTERN.match(name))
        staff_types: dict[str, str] = {}
        has_alternatives = is_ossia or _has_tag(part, "staff-type")
        for element in part.iter("staff-details", "note") if has_alternatives else ():
            if element.tag == "staff-details":
                if staff_type := element.findtext("staff-type"):
                    staff_types[element.get("number", "1")] = staff_type.strip()
            elif element.find("pitch") is not None and element.find("cue") is None:
                staff = element.findtext("staff", "1").strip()
                notes += [element] * (is_ossia or staff_types.get(staff) in SILENT_STAFF_TYPES)
    if not notes or len(notes) == sum(p.xpath("count(*/note[pitch][not(cue)])") for p in parts):
        return False
    for note in notes:
        _silence_note(note)
    return True


def _expand_measure_repeats(part: Element) -> bool:
    """Copy the notes into measure-repeat bars, where some programs write only a rest."""
    if not (_has_tag(part, "measure-repeat") or _has_tag(part, "beat-repeat")):
        return False
    measures, changed, copied_count = part.findall("measure"), False, 0
    spans: dict[tuple[object, str | None], int] = {}  # bars to go back, by (tag, staff)
    for row, measure in enumerate(measures):
        for sign in measure.iter("measure-repeat", "beat-repeat"):
            key = sign.tag, next(sign.iterancestors()).get("number")
            spans[key] = int((sign.text or "").strip() or 1) if sign.get("type") == "start" else 0
        for (tag, staff), span in spans.items():
            notes = [
                n for n in measure.iterchildren("note") if staff in (None, n.findtext("staff", "1"))
            ]
            if tag == "beat-repeat" and span and any(n.find("rest") is not None for n in notes):
                cause = "a sign for a repeated beat in place of its notes; write them out"
                raise _build_bar_error(notes[0], cause)
            if tag == "beat-repeat" or not span or any(n.find("pitch") is not None for n in notes):
                continue
            if not 0 < span <= row:
                raise ScoreParseError(f"bar {row + 1} repeats a bar before the first")
            copied_count += _copy_notes(measures[row - span], measure, staff)
            check_limit(copied_count, MAX_NOTES, "notes")
            changed = True
    if changed:
        for style in part.findall("measure/attributes/measure-style[measure-repeat]"):
            next(style.iterancestors()).remove(style)
    return changed


def _copy_notes(source: Element, measure: Element, staff: str | None) -> int:
    """Replace the rests of `staff` (None for all) in `measure` with the notes of `source`."""
    copies = [deepcopy(e) for e in source if e.tag in ("note", "backup", "forward")]
    for element in copies:
        for node in element.iter(etree.Element):
            if node.tag not in ("instrument", "play"):  # their ids refer to the part list
                node.attrib.pop("id", "")
        etree.strip_elements(element, "lyric")
    if staff is None:
        etree.strip_elements(measure, "note", "backup", "forward")
    else:
        for notes, is_kept in ((measure.findall("note"), False), (copies, True)):
            for note in notes:
                if note.tag == "note" and (note.findtext("staff", "1") == staff) != is_kept:
                    has_duration = note.find("chord") is None and note.find("grace") is None
                    length = note.findtext("duration") if has_duration else "0"
                    note[:], note.tag = [], "forward"
                    etree.SubElement(note, "duration").text = length
                    note.attrib.clear()
        copies.insert(0, etree.fromstring(format_cursor_move(-_compute_end_position(measure))))
    end = len(measure) - len(measure.xpath("barline[not(@location='left')]"))
    measure[end:end] = [e for e in copies if e.tag == "note" or e.findtext("duration") != "0"]
    return len(copies)


def _compute_end_position(measure: Element) -> float:
    """Return the cursor position at the end of `measure`, in divisions."""
    moves = measure.xpath("note[not(chord)] | forward | backup")
    return sum(float(e.findtext("duration") or 0) * (-1 if e.tag == "backup" else 1) for e in moves)


def _silence_slashes(part: Element) -> bool:
    """Silence slash noteheads, which mark a beat and have no pitch."""
    if not _has_tag(part, "notehead"):
        return False
    slashes = part.xpath("measure/note[notehead='slash'][pitch][not(cue)]")
    for note in slashes:
        _silence_note(note)
    return bool(slashes)


def _iter_chords(part: Element) -> Iterator[list[Element]]:
    chord: list[Element] = []
    for note in part.iterfind("measure/note[pitch]"):
        if chord and note.find("chord") is None:
            yield chord
            chord = []
        if note.find("cue") is None:
            chord.append(note)
    yield chord


def _resolve_harmonics(part: Element) -> bool:
    """Silence the stopped and touched notes of each harmonic; add a hidden sounding note."""
    if not (_has_tag(part, "harmonic") or _has_tag(part, "notehead")):
        return False
    changed = False
    for chord in _iter_chords(part):
        roles = {
            role: [note for note in chord if note.find(f".//harmonic/{role}-pitch") is not None]
            for role in ("base", "touching", "sounding")
        }
        diamonds = [note for note in chord if note.findtext("notehead") == "diamond"]
        touched = roles["touching"] or (diamonds if len(diamonds) == 1 and len(chord) > 1 else [])
        pitches = {note: parse_written_pitch(note) for note in chord}
        others = sorted((note for note in chord if note not in touched), key=pitches.__getitem__)
        lowest = [note for note in others[:1] if touched and pitches[note] < pitches[touched[0]]]
        stopped = roles["base"] or lowest
        if not (touched or (stopped and roles["sounding"])):
            continue
        if not roles["sounding"]:
            midi, tpc = pitches[stopped[0]] if stopped else (0, 0)
            if (interval := pitches[touched[0]][0] - midi) not in HARMONIC_INTERVALS:
                if not roles["touching"]:
                    continue  # a diamond notehead has other meanings too
                cause = "a harmonic that gives only the touching pitch; add its sounding note"
                raise _build_bar_error(touched[0], cause)
            semitones, fifths = HARMONIC_INTERVALS[interval]
            midi, tpc = midi + semitones, tpc + fifths
            if all(pitches[note][0] != midi for note in chord):
                chord[-1].addnext(_build_hidden_note(stopped[0], midi, tpc))
        for note in (*touched, *stopped):
            _silence_note(note)
        changed = True
    return changed


def _build_hidden_note(template: Element, midi: int, tpc: int) -> Element:
    note = deepcopy(template)
    note.attrib.clear()
    note.set("print-object", "no")
    etree.strip_elements(note, "chord", "accidental", "notehead", "beam", "notations", "lyric")
    pitch = note.findall("pitch")[0]
    sounding_pitch = format_pitch(tpc, get_octave(midi, tpc), write_zero_alter=True)
    pitch[:] = list(etree.fromstring(sounding_pitch))
    pitch.addprevious(etree.Element("chord"))
    return note


def _silence_tablature(parts: list[Element]) -> bool:
    """Silence tablature notes that duplicate those of a standard staff."""
    tablature = {
        (part, clef.get("number", "1"))
        for part in parts
        for clef in part.iterfind("measure/attributes/clef[sign='TAB']")
    }
    staves: defaultdict[tuple[Element, str], dict[Element, object]] = defaultdict(dict)
    for part in parts if tablature else ():
        for event in iter_part_events(part):
            if "pitch" in event.children and "cue" not in event.children:
                note = event.element
                signature = event.bar, event.start, parse_written_pitch(note)[0] % 12
                staves[part, note.findtext("staff", "1")][note] = signature
    duplicates = []
    for part, staff in tablature:
        notes = staves.get((part, staff), {})
        for staff_key, other_notes in staves.items():
            other_events = set(other_notes.values())
            is_same_music = staff_key[0] is part or other_events >= set(notes.values())
            if is_same_music and staff_key not in tablature:
                duplicates += [note for note in notes if notes[note] in other_events]
    for note in duplicates:
        _silence_note(note)
    return bool(duplicates)


def _split_at_repeat_signs(parts: list[Element]) -> bool:
    """Split each bar that contains a repeat sign or ending into measures, in every part."""
    note_follows = "following-sibling::*[self::note or self::backup][1][self::note]"
    is_mid_bar = f"@location='middle' or preceding-sibling::note and {note_follows}"
    path = f"measure/barline[repeat or ending][{is_mid_bar}]"
    split_times: defaultdict[int, set[int]] = defaultdict(set)
    for part in parts:
        if signs := set(part.xpath(path)):
            for event in iter_part_events(part):
                if event.element in signs:
                    split_times[event.bar].add(event.start)
    for part in parts if split_times else ():
        events = defaultdict(list)
        for event in iter_part_events(part):
            events[event.bar].append(event)
        for bar, times in split_times.items():
            if events[bar]:
                _split_measure(events[bar], sorted(times))
    return bool(split_times)


def _split_measure(events: list[Event], times: list[int]) -> None:
    measure = next(events[0].element.iterancestors())
    end = max(event.start + event.duration for event in events if event.element.tag != "backup")
    starts = [0, *(time for time in times if 0 < time < end)]
    measures = [measure]
    for _ in starts[1:]:
        measures.append(etree.Element("measure", number=measure.get("number", ""), implicit="yes"))
        measures[-2].addnext(measures[-1])
    measure[:] = []
    cursors = list(starts)
    for event in (segment for original in events for segment in _split_event(original, starts)):
        element, index = event.element, bisect_right(starts, event.start) - 1
        if element.tag == "barline" and event.start in times:
            opens = element.xpath("repeat[@direction='forward'] | ending[@type='start']")
            element.set("location", "left" if opens else "right")
            index -= not opens and event.start in starts[1:]
        elif element.tag in ("backup", "forward"):
            continue
        elif element.tag != "barline" and "chord" not in event.children:
            if gap := (event.start - cursors[index]) * event.divisions / QUARTER:
                measures[index].append(etree.fromstring(format_cursor_move(gap)))
            cursors[index] = event.start + event.duration * (element.tag == "note")
        measures[index].append(element)


def _split_event(event: Event, times: list[int]) -> Iterator[Event]:
    """Yield `event` split at `times`, with ties between the segments of a note."""
    end = event.start + event.duration
    inner_times = [time for time in times if event.start < time < end]
    if event.element.tag != "note" or not inner_times:
        yield event
        return
    for start, stop in pairwise([event.start, *inner_times, end]):
        note = deepcopy(event.element)
        note.attrib.pop("id", "")
        etree.strip_elements(note, "type", "dot", "beam", "time-modification")
        length = note.findall("duration")[0]
        length.text = f"{(stop - start) * event.divisions / QUARTER:.12g}"
        for kind in ["start"] * (stop < end) + ["stop"] * (start > event.start):
            if "pitch" in event.children:
                length.addnext(etree.Element("tie", type=kind))
        yield replace(event, start=start, duration=stop - start, element=note)


def _convert_lyric_figures(parts: list[Element]) -> bool:
    """Convert bass lyrics that are all figures, a common workaround, to `<figured-bass>`."""
    changed = False
    for part in parts:
        if not _has_tag(part, "lyric") or _has_tag(part, "figured-bass"):
            continue
        if part is not parts[-1] and part.find("measure/attributes/clef[sign='F']") is None:
            continue
        texts = {
            note: " ".join(t.text or "" for t in note.iterfind("lyric/text")).replace("-", "_")
            for note in part.iterfind("measure/note[lyric]")
        }
        stacks = {note: format_figure_stack(text) for note, text in texts.items()}
        all_text = "".join(texts.values())
        # Exclude fingerings (at most 4) and beat counts (starting at 1), which are numeric too.
        if None in stacks.values() or not set(all_text) & set("56789#♯♭♮") or "1" in texts.values():
            continue
        for note, stack in stacks.items():
            etree.strip_elements(note, "lyric")
            while note.find("chord") is not None and (previous := note.getprevious()) is not None:
                note = previous
            if stack:
                note.addprevious(etree.fromstring(f"<figured-bass>{stack}</figured-bass>"))
        changed = True
    return changed
