"""Comparison of an edited duet with the export of a stored voice."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.duet_extraction import get_part_entry, remove_parts, select_voice_notes
from analysis.rendering.edits.headings import has_changed_headings, has_changed_name
from analysis.rendering.edits.signs import Sign, list_signs, remove_signs, subtract_signs
from analysis.score.note_comparison import has_same_notes
from analysis.score.table import Bars, Notes, Score

# MuseScore 3.2 cannot read a numeral, and writes a chord symbol with no text in its place.
BLANK_HARMONY_PATH = "measure/harmony[root][kind = 'none'][not(kind/@text != '')]"


class Duet(NamedTuple):
    root: Element
    score: Score

    @classmethod
    def from_root(cls, root: Element) -> Self:
        return cls(root, read_score(root))

    def list_signs(self, part: int) -> list[Sign]:
        return list_signs(self.root.findall("part")[part], self.score.bars)

    def select_notes(self, part: int) -> Notes:
        return self.score.select_part(part).notes.drop_grace_notes()


class Changes(NamedTuple):
    voice_ticks: list[int]
    solo_ticks: list[int]
    others: list[str]  # descriptions of changes that have no time, such as "changed the headings"

    @property
    def total_count(self) -> int:
        return len(self.voice_ticks) + len(self.solo_ticks) + len(self.others)


def remove_exported_annotations(
    edited: Duet, plain: Duet, annotated_exports: Iterable[Callable[[], Duet]]
) -> Duet:
    """Remove from `edited` the numerals, figures and continuo parts that export options added.

    Each of `annotated_exports` builds the `plain` export with one more option. Its signs of a
    kind are removed only if all are intact: once the user has corrected one, they are the user's.
    """
    for harmony in edited.root.findall("part")[-1].xpath(BLANK_HARMONY_PATH):
        harmony.getparent().remove(harmony)
    plain_signs = plain.list_signs(-1)
    first_extra = len(plain.score.parts) - 1
    extra_parts, exported_parts = range(first_extra, len(edited.score.parts) - 1), set()
    for build_export in annotated_exports:
        signs = subtract_signs(edited.list_signs(-1), plain_signs)
        if not (signs or extra_parts):
            break
        export = build_export()
        added_signs = subtract_signs(export.list_signs(-1), plain_signs)
        altered_kinds = {sign.kind for sign in subtract_signs(added_signs, signs)}
        user_elements = {sign.element for sign in subtract_signs(signs, added_signs)}
        remove_signs(
            [s for s in signs if s.kind not in altered_kinds and s.element not in user_elements]
        )
        exported_parts |= {
            part
            for part in extra_parts
            for other in range(first_extra, len(export.score.parts) - 1)
            if has_same_notes(edited.select_notes(part), export.select_notes(other))
        }
    remove_parts(edited.root, exported_parts)
    return Duet.from_root(edited.root) if exported_parts else edited


def find_changes(edited: Duet, exported: Duet, stored_solo: Duet, expected_voice: Notes) -> Changes:
    """Return what differs between `edited` and `exported`, whose voice is `expected_voice`.

    A sign that the export adds to `stored_solo`, such as a tempo, may be absent from `edited`.
    """
    solo_ticks = _find_changed_bar_ticks(edited.score.bars, exported.score.bars)
    solo_count = min(len(edited.score.parts), len(exported.score.parts)) - 1
    for part in range(solo_count):
        signs, exported_signs = edited.list_signs(part), exported.list_signs(part)
        stored = {(sign.onset, sign.kind) for sign in stored_solo.list_signs(part)}
        deleted = [s for s in subtract_signs(exported_signs, signs) if (s.onset, s.kind) in stored]
        solo_ticks |= {sign.onset for sign in deleted + subtract_signs(signs, exported_signs)}
        solo_ticks |= _find_changed_note_ticks(
            edited.select_notes(part), exported.select_notes(part)
        )
    signs, exported_signs = edited.list_signs(-1), exported.list_signs(-1)
    changed_signs = subtract_signs(signs, exported_signs) + subtract_signs(exported_signs, signs)
    voice_ticks = _find_changed_note_ticks(select_voice_notes(edited.score), expected_voice)
    voice_ticks |= {sign.onset for sign in changed_signs}
    is_renamed = any(
        has_changed_name(get_part_entry(edited.root, part), get_part_entry(exported.root, part))
        for part in (*range(solo_count), -1)
    )
    others = {
        "changed the headings": has_changed_headings(edited.root, exported.root),
        "renamed a part": is_renamed,
        "added a part": len(edited.score.parts) > len(exported.score.parts),
        "removed a part": len(edited.score.parts) < len(exported.score.parts),
    }

    def clip_ticks(ticks: set[int]) -> list[int]:
        return sorted({min(max(tick, 0), edited.score.length - 1) for tick in ticks})

    descriptions = [description for description, applies in others.items() if applies]
    return Changes(clip_ticks(voice_ticks), clip_ticks(solo_ticks), descriptions)


def _find_changed_note_ticks(first: Notes, second: Notes) -> set[int]:
    first_rows, second_rows = (
        set(map(tuple, np.column_stack([n.onset, n.duration, n.midi, n.tpc]).tolist()))
        for n in (first, second)
    )
    return {onset for onset, *_ in first_rows ^ second_rows}


def _find_changed_bar_ticks(first: Bars, second: Bars) -> set[int]:
    """Return the onsets of measures whose signatures, repeats, jumps or bar lines differ."""

    def stack_columns(bars: Bars) -> np.ndarray:
        # Notation programs add the final bar line, and the double bar of a repeat sign.
        has_double_bar = bars.double_bar & (bars.repeat_times == 0) & (bars.end < bars.end[-1])
        signatures = bars.beats, bars.beat_type, bars.fifths
        repeats = bars.repeat_start, bars.repeat_times, bars.ending
        return np.column_stack([*signatures, *repeats, has_double_bar])

    differs = (stack_columns(first) != stack_columns(second)).any(axis=1)
    return set(first.onset[differs | (first.marks != second.marks)].tolist())
