"""Tempo estimation for every bar, in quarter notes per minute.

Without a tempo mark, the first part is played at the note rate of the movement's type, clamped to
that type's tempo range. The second voice is ignored, so that all versions of a piece have the same
duration.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.io.musicxml.reader import Element
from analysis.rendering.titles import read_movement_heading, split_title
from analysis.score.metre import compute_beat_lengths
from analysis.score.movements import list_movement_rows, split_movements
from analysis.score.table import QUARTER, Bars, Score


class TempoProfile(NamedTuple):
    note_rate: float  # notes per second
    min_tempo: float  # quarter notes per minute; half notes in 3/2
    max_tempo: float


TEMPO_PROFILES = frozendict(
    {
        r"saraband[ae]?": TempoProfile(2.2, 40, 52),
        r"allemand[ea]": TempoProfile(4.4, 30, 76),
        r"courante|corrente": TempoProfile(5.2, 60, 160),
        r"m[ei]nuet\w*": TempoProfile(3.8, 100, 126),
        r"bourr[eé]e|borea|rigaudon": TempoProfile(4.6, 120, 160),
        r"gavott[ea]": TempoProfile(4.2, 108, 144),
        r"gigue|giga|passepied": TempoProfile(5.0, 84, 190),
        r"loure|sicilian[aoe]|sicilienne": TempoProfile(2.4, 56, 84),
        r"ciaccona|chaconne|passacaglia": TempoProfile(3.6, 52, 72),
        r"grave|largo|adagio|lento": TempoProfile(2.6, 24, 56),
        r"andante|larghetto|aria|air": TempoProfile(3.0, 40, 80),
        r"presto|vivace": TempoProfile(7.0, 100, 180),
        r"allegro": TempoProfile(6.0, 80, 140),
        r"pr[eéä]e?lud\w+": TempoProfile(4.5, 52, 138),
    }
)
DEFAULT_PROFILE = TempoProfile(4.2, 40, 120)
HYMN_PROFILE = TempoProfile(1.5, 66, 92)
OVERTURE_PROFILE = TempoProfile(2.8, 40, 60)
MAX_THREE_TWO_TEMPO = 76
MAX_THREE_EIGHT_TEMPO = 112
# A metre change that lasts at least this many bars starts a section with its own tempo.
MIN_SECTION_BARS = 8


def compute_bar_tempos(document: Element, score: Score) -> FloatArray:
    """Return one tempo per measure. Each movement has its own marks and estimate."""
    movements, tempos = split_movements(score), []
    for rows, (_, movement) in zip(list_movement_rows(score.bars), movements, strict=True):
        path = f"part[1]/measure[{rows.start + 1}]/direction/direction-type/words"
        words = " ".join(word.text or "" for word in document.iterfind(path))
        title = split_title(score)[1]
        if len(movements) > 1:
            title = read_movement_heading(document, score.bars, rows.start)
        profile = _find_tempo_profile(words) or _find_tempo_profile(title)
        tempos.append(_compute_movement_tempos(movement, profile))
    return np.concatenate(tempos)


def choose_beat_unit(bars: Bars) -> float:
    """Return the quarter notes in the unit of a metronome mark over the first of `bars`."""
    return 1.5 if compute_beat_lengths(bars)[0] == 3 * QUARTER // 2 else 1


def _compute_movement_tempos(score: Score, profile: TempoProfile | None) -> FloatArray:
    marks = score.bars.tempo
    is_marked = np.isfinite(marks) & (marks > 0)
    last_marked = np.maximum.accumulate(np.where(is_marked, np.arange(len(marks)), -1))
    # A tempo mark on the first full bar also applies to its upbeat.
    if len(marks) > 1 and score.bars.offset[0] > 0 and last_marked[0] < 0:
        last_marked[0] = last_marked[1]
    return np.where(last_marked >= 0, marks[last_marked], _estimate_tempos(score, profile))


def format_metronome_mark(document: Element, score: Score, requested_tempo: float | None) -> str:
    """Return the mark for the first bar, or "" if the file has one. Estimates get "c."."""
    if document.xpath("part/measure[position() < 3]/direction/direction-type/metronome"):
        return ""
    tempo = requested_tempo or compute_bar_tempos(document, score)[0]
    prefix = "" if requested_tempo or score.bars.tempo[:2].any() else "c. "
    if choose_beat_unit(score.bars) > 1:
        return f"♩. = {prefix}{tempo / 1.5:.0f}"
    return f"♩ = {prefix}{tempo:.0f}"


def _estimate_tempos(score: Score, named_profile: TempoProfile | None) -> FloatArray:
    bars = score.bars
    notes = score.notes.drop_grace_notes()
    onsets = np.unique(notes.onset[notes.part == notes.part.min(initial=len(score.parts))])
    tempos = np.empty(len(bars))
    for first, stop in pairwise([*_find_section_starts(score), len(bars)]):
        is_in_section = (onsets >= bars.onset[first]) & (onsets < bars.end[stop - 1])
        density = _compute_note_density(onsets[is_in_section])
        is_hymn = density < 1.4 and bars.beat_type[first] == 4
        profile = named_profile or (HYMN_PROFILE if is_hymn else DEFAULT_PROFILE)
        if first == 0 and _is_overture(score, stop):
            profile = OVERTURE_PROFILE
        metre = int(bars.beats[first]), int(bars.beat_type[first])
        tempos[first:stop] = _compute_tempo(profile, density, metre)
    return tempos


def _compute_tempo(profile: TempoProfile, density: float, metre: tuple[int, int]) -> int:
    note_rate, min_tempo, max_tempo = profile
    if metre == (3, 2):
        min_tempo, max_tempo = 2 * min_tempo, 2 * min(max_tempo, MAX_THREE_TWO_TEMPO)
    elif metre == (3, 8):
        max_tempo = min(max_tempo, MAX_THREE_EIGHT_TEMPO)
    return round(min(max(60 * note_rate / density, min_tempo), max_tempo))


def _find_tempo_profile(text: str) -> TempoProfile | None:
    for pattern, profile in TEMPO_PROFILES.items():
        if re.search(rf"(?<![^\W\d_])({pattern})\b", text, re.IGNORECASE):
            return profile
    return None


def _find_section_starts(score: Score) -> list[int]:
    bars = score.bars
    changes = np.flatnonzero(np.diff(bars.beats) | np.diff(bars.beat_type)) + 1
    is_section = np.diff(changes, append=len(bars)) >= MIN_SECTION_BARS
    return [0, *changes[is_section].tolist()]


def _is_overture(score: Score, second_section: int) -> bool:
    """Return whether a duple-time opening is followed by a longer section in fast triple time."""
    bars = score.bars
    return bool(
        2 * second_section < len(bars)
        and bars.beats[0] in (2, 4)
        and bars.beats[second_section] % 3 == 0
        and bars.beat_type[second_section] >= 8
    )


def _compute_note_density(onsets: IntArray) -> float:
    """Return the notes per quarter note, capping each inter-onset interval at a half note."""
    if len(onsets) < 2:
        return 1.0
    return float(QUARTER / np.minimum(np.diff(onsets), 2 * QUARTER).mean())
