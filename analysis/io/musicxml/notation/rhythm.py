"""Notate any rhythm as note values with dots, tuplets and the ties that the metre requires.

Times are in quarter notes, as fractions. A bar is a tree of evenly divided spans.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor, lcm

MIN_TUPLET_SPAN = Fraction(1, 8)  # the search for a tuplet's extent stops at a 32nd note
MAX_NESTED_DIVISION = 99  # finer divisions come from corrupt files and are too slow to nest
DOTS_BY_ODD_PART = frozendict({1: 0, 3: 1, 7: 2})  # keyed by the odd part of a length's numerator


@dataclass(frozen=True, slots=True)
class Tuplet:
    """`actual` notes of length `unit` in the time of `normal`."""

    start: Fraction
    actual: int
    normal: int
    unit: Fraction


@dataclass(frozen=True, slots=True)
class NoteValue:
    """One notated note or rest."""

    start: Fraction
    length: Fraction
    written_length: Fraction  # length without tuplet scaling
    tuplets: tuple[Tuplet, ...] = ()  # outermost first

    @property
    def dots(self) -> int:
        return DOTS_BY_ODD_PART[compute_odd_part(self.written_length.numerator)]

    @property
    def flags(self) -> int:
        return count_flags(self.written_length)


def count_flags(written: Fraction) -> int:
    """Return 1 for an eighth (dotted or not), 0 for a quarter, -1 for a half, and so on."""
    return written.denominator.bit_length() - written.numerator.bit_length()


@dataclass(frozen=True, slots=True)
class _Span:
    start: Fraction
    length: Fraction
    factors: tuple[int, ...]  # subdivisions at each level; 2 at all deeper levels

    @property
    def end(self) -> Fraction:
        return self.start + self.length

    @property
    def child_count(self) -> int:
        return self.factors[0] if self.factors else 2

    def get_child(self, index: int) -> _Span:
        unit = self.length / self.child_count
        return _Span(self.start + index * unit, unit, self.factors[1:])


@dataclass(frozen=True, slots=True)
class _Rhythm:
    cuts: Sequence[Fraction]  # boundaries of notes and rests, ascending
    is_rest: Sequence[bool]  # for each interval between consecutive cuts

    def clip(self, start: Fraction, end: Fraction) -> _Rhythm:
        """Return the rhythm from `start` to `end`, padded with rests."""
        first_index = sum(cut <= start for cut in self.cuts)
        inner_cuts = [cut for cut in self.cuts[first_index:] if cut < end]
        is_rest = [True, *self.is_rest, True][first_index : first_index + len(inner_cuts) + 1]
        return _Rhythm([start, *inner_cuts, end], is_rest)


def notate_bar(
    beats: int, beat_type: int, cuts: Sequence[Fraction], is_rest: Sequence[bool]
) -> list[NoteValue]:
    """Return the note values from `cuts[0]` to `cuts[-1]`, timed from the downbeat."""
    length, factors = Fraction(4 * beats, beat_type), _compute_metre_factors(beats)
    rhythm = _Rhythm(cuts, is_rest)
    values: list[NoteValue] = []
    for index in range(ceil(cuts[-1] / length)):  # more than one if the measure is overfull
        bar = _Span(index * length, length, factors)
        values += _notate_span(bar, rhythm.clip(bar.start, bar.end), depth=0)
    return [value for value in values if cuts[0] <= value.start < cuts[-1]]


def _compute_metre_factors(beats: int) -> tuple[int, ...]:
    odd = compute_odd_part(beats)
    halvings = (2,) * ((beats // odd).bit_length() - 1)
    if odd == 1:
        return ()
    return (*halvings, odd // 3, 3) if odd > 3 and odd % 3 == 0 else (*halvings, odd)


def compute_odd_part(number: int) -> int:
    """Return the largest odd divisor of `number`, which must not be 0."""
    return number // (number & -number)


def _notate_span(span: _Span, rhythm: _Rhythm, *, depth: int) -> list[NoteValue]:
    values: list[NoteValue] = []
    time = span.start
    for group in _find_tuplet_groups(span, rhythm, depth=depth):
        values += _notate_without_tuplets(span, rhythm.clip(time, group[0].start)) + group
        time = group[-1].start + group[-1].length
    return values + _notate_without_tuplets(span, rhythm.clip(time, span.end) if values else rhythm)


def _notate_without_tuplets(span: _Span, rhythm: _Rhythm) -> list[NoteValue]:
    return [
        NoteValue(first, last - first, last - first)
        for (start, end), is_rest in zip(pairwise(rhythm.cuts), rhythm.is_rest, strict=True)
        if start < end
        for first, last in pairwise([start, *_iter_tie_points(span, start, end, is_rest=is_rest)])
    ]


def _iter_tie_points(
    span: _Span, start: Fraction, end: Fraction, *, is_rest: bool
) -> Iterator[Fraction]:
    """Yield the end of each tied value that notates a note from `start` to `end`."""
    if end - start == span.length and _is_single_value(span.length):
        yield end
        return
    unit = span.length / span.child_count
    first, last = (start - span.start) / unit, (end - span.start) / unit
    if ceil(last) - floor(first) == 1:
        yield from _iter_tie_points(span.get_child(floor(first)), start, end, is_rest=is_rest)
    elif _is_single_value(end - start) and _can_cross_division(span, first, last, is_rest=is_rest):
        yield end
    else:
        if first.denominator > 1:
            cut = ceil(first)
        elif last.denominator > 1:
            cut = floor(last)
        else:
            cut = floor(first) + (1 << (int(last - first) - 1).bit_length() - 1)
        yield from _iter_tie_points(span, start, span.start + cut * unit, is_rest=is_rest)
        yield from _iter_tie_points(span, span.start + cut * unit, end, is_rest=is_rest)


def _can_cross_division(span: _Span, first: Fraction, last: Fraction, *, is_rest: bool) -> bool:
    """Return whether one value may last from `first` to `last`, in children of `span`."""
    if is_rest and (first > 0 or span.length >= 2):
        return False
    if first.denominator == last.denominator == 1:
        return True
    if len(span.factors) > 1:  # never obscure a compound beat
        return False
    if first.denominator == 1:
        return last - first == 1.5 or (last - first == 1.75 and span.length <= 2 and not is_rest)
    bisects_triple_bar = span.child_count == 3 and first == last - first and span.length >= 3
    return first.denominator == 2 and last - first in (1, 1.5) and not bisects_triple_bar


def _is_single_value(length: Fraction) -> bool:
    return compute_odd_part(length.numerator) in DOTS_BY_ODD_PART and length < 16


def _find_tuplet_groups(span: _Span, rhythm: _Rhythm, *, depth: int) -> list[list[NoteValue]]:
    """Return the tuplets that notate every cut off the binary grid with the fewest ties."""
    inner_cuts = [cut - span.start for cut in rhythm.cuts if span.start < cut < span.end]
    odd = compute_odd_part(lcm(*(cut.denominator for cut in inner_cuts)))
    if odd == 1:
        return []
    unit = span.length / span.child_count
    candidates = []
    can_halve = span.length > MIN_TUPLET_SPAN and any((c / unit).numerator % 2 for c in inner_cuts)
    if span.factors or span.length > 1 or can_halve:
        children = [span.get_child(index) for index in sorted({cut // unit for cut in inner_cuts})]
        divided = [g for child in children for g in _find_tuplet_groups(child, rhythm, depth=depth)]
        if _count_ties(divided, rhythm) == 0 or span.factors not in ((), (3,)) or span.length > 4:
            return divided
        candidates.append(divided)
    # Try nesting up to two levels; the innermost tuplet takes the remaining factor.
    can_nest = depth < 2 and odd <= MAX_NESTED_DIVISION
    counts = [n for n in (3, 5, 7, 11, 13) if can_nest and n < odd and odd % n == 0]
    for count in (*counts, odd):
        if count != span.child_count:
            candidates.append([_notate_tuplet(span, rhythm, count, depth=depth)])
    return min(
        candidates, key=lambda groups: (_count_ties(groups, rhythm), _compute_tuplet_cost(groups))
    )


def _count_ties(groups: list[list[NoteValue]], rhythm: _Rhythm) -> int:
    edges = {t for group in groups for v in group for t in (v.start, v.start + v.length)}
    return len(edges.difference(rhythm.cuts))


def _compute_tuplet_cost(groups: list[list[NoteValue]]) -> tuple[int, int]:
    """Return (unfilled slots, depth): 5 notes prefer nested triplets, 9 prefer a 9-tuplet."""
    values = [value for group in groups for value in group]
    sizes = Counter(tuplet for value in values for tuplet in value.tuplets)
    unfilled = sum(max(0, tuplet.actual - size) for tuplet, size in sizes.items())
    return unfilled, max(len(value.tuplets) for value in values)


def _notate_tuplet(span: _Span, rhythm: _Rhythm, actual: int, *, depth: int) -> list[NoteValue]:
    base = 3 if span.child_count == 3 else 1
    normal = base << (actual // base).bit_length() - 1
    tuplet = Tuplet(span.start, actual, normal, span.length / normal)
    stretch = Fraction(actual, normal)
    clipped = rhythm.clip(span.start, span.end)
    inner = _Rhythm([(cut - span.start) * stretch for cut in clipped.cuts], clipped.is_rest)
    values = _notate_span(_Span(Fraction(0), inner.cuts[-1], (actual,)), inner, depth=depth + 1)
    return [
        replace(
            value,
            start=span.start + value.start / stretch,
            length=value.length / stretch,
            tuplets=(tuplet, *value.tuplets),
        )
        for value in values
    ]
