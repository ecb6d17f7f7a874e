"""Note levels from a score's dynamics and hairpins, relative to mezzo-forte (1.0)."""

import numpy as np

from analysis.arrays import FloatArray
from analysis.io.musicxml.reader import Element, iter_part_events
from analysis.score.table import Bars, Notes

DYNAMIC_LEVELS = frozendict(
    pppp=0.3, ppp=0.38, pp=0.5, p=0.66, mp=0.83, mf=1.0, f=1.14, ff=1.26, fff=1.35, ffff=1.38
)
# Spelled-out dynamics, as used by Bach and his copyists.
DYNAMIC_WORDS = frozendict(pianissimo="pp", piano="p", pian="p", forte="f", fortissimo="ff")
HAIRPIN_DIRECTIONS = frozendict({"crescendo": 1, "diminuendo": -1})
HAIRPIN_STEP = 0.2  # level change of a hairpin with no target dynamic


def compute_dynamic_levels(
    document: Element, bars: Bars, notes: Notes, solo_index: int
) -> FloatArray:
    """Return each note's level. A part without dynamics uses the solo's, to preserve echoes."""
    curves = [_build_level_curve(part, bars) for part in document.iterfind("part")]
    levels = np.ones(len(notes))
    for part, part_curve in enumerate(curves):
        if curve := part_curve or curves[solo_index]:
            rows = notes.part == part
            times, curve_levels = np.array(curve).T
            levels[rows] = np.interp(notes.onset[rows], times, curve_levels)
    return levels


def _build_level_curve(part: Element, bars: Bars) -> list[tuple[float, float]]:
    """Return the (tick, level) breakpoints of the part's piecewise linear level curve."""
    curve: list[tuple[float, float]] = []
    level, hairpin = 1.0, 0
    markings = _read_dynamic_markings(part, bars)
    for time, marking in sorted(markings, key=lambda item: (item[0], item[1] != "stop")):
        if marking == "stop":
            level += HAIRPIN_STEP * hairpin
            level = min(max(level, DYNAMIC_LEVELS["ppp"]), DYNAMIC_LEVELS["fff"])
        elif not hairpin:
            curve.append((time - 0.5, level))
        level = DYNAMIC_LEVELS.get(marking, level)
        while curve and curve[-1][0] > time - 0.5 and marking in DYNAMIC_LEVELS:
            curve.pop()
        curve.append((time, level))
        hairpin = HAIRPIN_DIRECTIONS.get(marking, 0)
    return sorted(curve, key=lambda point: point[0])


def _read_dynamic_markings(part: Element, bars: Bars) -> list[tuple[int, str]]:
    if next(part.iter("dynamics", "wedge", "words"), None) is None:
        return []
    markings = []
    for event in iter_part_events(part):
        for element in event.element.iter("dynamics", "wedge", "words"):
            if element.tag == "words":
                word = (element.text or "").strip(" .").lower()
                name = DYNAMIC_WORDS.get(word, word if word in DYNAMIC_LEVELS else "")
            else:
                name = element.get("type") or next((str(child.tag) for child in element), "")
            if name in DYNAMIC_LEVELS or name in HAIRPIN_DIRECTIONS or name == "stop":
                markings.append((int(bars.onset[event.bar]) + event.start, name))
    return markings
