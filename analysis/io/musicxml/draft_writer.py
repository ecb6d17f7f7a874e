"""Write a `Draft` as partwise MusicXML, with one part per staff or braced group."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import groupby
from math import gcd, lcm
from typing import NamedTuple

from lxml import etree

from analysis.io.draft import Bar, Draft, StaffBar, Time, compute_bar_length, scale_time
from analysis.io.musicxml import signs
from analysis.io.musicxml.events import Element, iter_part_events
from analysis.io.musicxml.headings import create_score_root
from analysis.io.musicxml.notation.clefs import CLEFS
from analysis.io.musicxml.notation.rebeam import beam_events
from analysis.io.musicxml.reader import build_no_notes_error, read_score
from analysis.io.musicxml.signs import sanitize_text
from analysis.io.musicxml.staff_writer import StaffWriter, split_into_note_values
from analysis.score.limits import MAX_NOTES, MAX_PARTS, MAX_QUARTERS, check_limit
from analysis.score.repeats import compute_playback_order
from analysis.score.table import QUARTER


class _MeasureTemplate(NamedTuple):
    """The markup and length that a measure shares across all parts."""

    opening: str
    time: str
    length: Time
    closing: str


def write_draft(draft: Draft) -> Element:
    check_limit(len(draft.staves), MAX_PARTS, "parts")
    check_limit(len(draft.staves) * len(draft.bars), MAX_NOTES, "bars in all parts together")
    chords = [chord for bar in draft.bars for s in bar.staves.values() for chord in s.chords]
    if not any(chord.heads for chord in chords):
        raise build_no_notes_error()
    templates = list(_iter_measure_templates(draft.bars))
    check_limit(sum(f.length for f in templates) // QUARTER, MAX_QUARTERS, "quarters")
    root = create_score_root(**{name: sanitize_text(text) for name, text in draft.headings.items()})
    part_list = etree.SubElement(root, "part-list")
    parts = groupby(draft.staves, key=lambda staff: draft.braces.get(staff, (staff,)))
    for number, staves in enumerate((list(staves) for _, staves in parts), start=1):
        entry = etree.SubElement(part_list, "score-part", id=f"P{number}")
        etree.SubElement(entry, "part-name").text = sanitize_text(draft.staves[staves[0]])
        contents = [[bar.staves[staff] for bar in draft.bars] for staff in staves]
        measures = _format_part(contents, templates)
        root.append(etree.fromstring(f'<part id="P{number}">{measures}</part>'))
    if not any(c.beam for c in chords) and any(0 < c.written_length < QUARTER for c in chords):
        bars = read_score(root).bars
        for part in root.iterchildren("part"):
            beam_events(iter_part_events(part), bars)
    if draft.playback_order:
        write_playback_order(root, _expand_sections(root, draft))
    return root


def _iter_measure_templates(bars: list[Bar]) -> Iterator[_MeasureTemplate]:
    metre, number = None, 0
    shortfall: Time = 0  # ticks that the previous bar lacks
    endings = ["", *(bar.ending for bar in bars), ""]
    for index, bar in enumerate(bars):
        metre = bar.metre or metre
        full_length = compute_bar_length(metre)
        length = bar.length or full_length
        starts_later_ending = endings[index] and bar.ending not in ("", endings[index])
        is_upbeat = length <= shortfall and not starts_later_ending
        if index == 0 or bar.starts_movement:
            number, is_upbeat = 0, bool(metre) and length < full_length and index + 1 < len(bars)
        shortfall = 0 if is_upbeat or not metre else full_length - length
        number = int(bar.number[:9]) if bar.number.isdecimal() else number + (not is_upbeat)
        implicit = ' implicit="yes"' * is_upbeat
        opening = f'<measure number="{escape(sanitize_text(bar.number)) or number}"{implicit}>'
        left, right = signs.format_barlines(
            endings[index : index + 3],
            repeat_start=bar.repeat_start,
            repeat_times=bar.repeat_times,
            style=bar.style,
        )
        time = signs.format_time(*bar.metre, bar.metre_symbol) if bar.metre else ""
        yield _MeasureTemplate(opening + left, time, length, right + "</measure>")


def _expand_sections(root: Element, draft: Draft) -> list[int]:
    """Return the bar indices of `draft.playback_order`."""
    check_limit(sum(map(len, draft.playback_order)), MAX_NOTES, "bars as played")
    bars = read_score(root).bars
    order: list[int] = []
    for rows in filter(None, draft.playback_order):
        if rows in draft.repeating_sections:
            order += (rows.start + compute_playback_order(bars[rows.start : rows.stop])).tolist()
        else:
            order += rows
    return order


def write_playback_order(root: Element, order: list[int]) -> None:
    """Write each bar's positions in `order`, unless the score's signs imply that order."""
    if order == compute_playback_order(read_score(root).bars).tolist():
        return
    turns, measures = defaultdict(list), root.findall("part[1]/measure")
    for turn, row in enumerate(order, start=1):
        turns[row].append(str(turn))
    for row, row_turns in turns.items():
        play = f'<play><other-play type="turns">{" ".join(row_turns)}</other-play></play>'
        measures[row].findall("note")[0].addprevious(etree.fromstring(f"<sound>{play}</sound>"))


def _format_part(staves: list[list[StaffBar]], templates: list[_MeasureTemplate]) -> str:
    times: set[Time] = {QUARTER, *(template.length for template in templates)}
    for contents in staves:
        _normalize_signs(contents, templates)
        for content in contents:
            content.chords = [s for chord in content.chords for s in split_into_note_values(chord)]
            times.update(content.figures, *((c.start, c.length) for c in content.chords))
    denominator = lcm(*(time.denominator for time in times))
    division = scale_time(gcd(*(int(time * denominator) for time in times)), 1, denominator)
    numbers = range(1, len(staves) + 1) if staves[1:] else [0]
    writers = [StaffWriter(division, number) for number in numbers]
    fragments: list[str] = []
    for index, template in enumerate(templates):
        column = [(writer, staff[index]) for writer, staff in zip(writers, staves, strict=True)]
        openings = [writer.pop_opening_attributes(content) for writer, content in column]
        keys, clefs, transpositions = zip(*openings, strict=True)
        staff_count = f"<staves>{len(staves)}</staves>" * (index == 0 and len(staves) > 1)
        attributes = "".join([keys[0], template.time, staff_count, *clefs, *transpositions])
        divisions = 0 if index else QUARTER // division
        fragments += template.opening, signs.format_attributes(attributes, divisions=divisions)
        cursor: Time = 0
        for writer, content in column:
            fragments += writer.format_measure(content, template.length, cursor)
            cursor = writer.cursor
        fragments.append(template.closing)
    return "".join(fragments)


def _normalize_signs(contents: list[StaffBar], templates: list[_MeasureTemplate]) -> None:
    """Move a key or segno at the end of a bar to the next bar, and add a default clef."""
    for content, next_content, template in zip(contents, contents[1:], templates, strict=False):
        next_content.keys[:0] = [(0, key) for time, key in content.keys if time >= template.length]
        content.keys = [(time, key) for time, key in content.keys if time < template.length]
        for sign in [s for s in content.signs if s[0] >= template.length and "<segno/>" in s[1]]:
            content.signs.remove(sign)
            next_content.signs.append((0, sign[1]))
    octaves = [head.octave for content in contents for c in content.chords for head in c.heads]
    is_low = sum(octaves) < 3.5 * len(octaves)
    # overridden by any explicit clef
    contents[0].signs.insert(0, (0, signs.format_clef(*CLEFS["bass" if is_low else "treble"])))
