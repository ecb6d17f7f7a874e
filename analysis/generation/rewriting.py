"""Rewriting a range of bars of a voice with any engine, leaving the other bars unchanged."""

from dataclasses import replace

import numpy as np

from analysis.arrays import IntArray
from analysis.generation.constraints import Edit
from analysis.generation.engine import Engine, EngineInput, Voice
from analysis.generation.options import Pin
from analysis.io.musicxml.marks import DIRECTION_MARKS, Mark
from analysis.score.note_comparison import has_matching_note, is_main_note, select_main_notes
from analysis.score.table import Notes


def rewrite_span(
    engine: Engine, request: EngineInput, parent: Voice, span: range, *, must_differ: bool
) -> Voice:
    """Regenerate `span`, in ticks. Double stops are hidden from `engine` and restored after."""
    is_main = is_main_note(parent.notes)
    edit = Edit(parent.notes[is_main], span.start, span.stop, must_differ)
    generated = engine.generate(replace(request, edit=edit))
    double_stops = replace(edit, parent=parent.notes[~is_main]).kept_notes
    columns = np.hstack([_stack_note_columns(generated.notes), _stack_note_columns(double_stops)])
    order = np.lexsort((columns[2], columns[0]))
    notes = Notes.from_arrays(*columns[:, order])
    rows = order.clip(max=len(generated.notes) - 1)
    is_generated = order < len(generated.notes)
    return Voice(
        notes,
        costs={term: costs[rows] * is_generated for term, costs in generated.costs.items()},
        details={name: values[rows] for name, values in generated.details.items()},
        marks=_merge_marks(parent, replace(generated, notes=notes), span),
    )


def update_pins(
    pins: tuple[Pin, ...], added: tuple[Pin, ...], removed_onsets: set[int]
) -> tuple[Pin, ...]:
    """Return `pins` plus `added`, minus those at `removed_onsets` or overlapping an added pin."""

    def has_overlap(left: Pin, right: Pin) -> bool:
        first, second = sorted((left, right), key=lambda pin: pin.onset)
        return second.onset < first.onset + (first.duration or 1)

    remaining = [
        pin
        for pin in pins
        if pin.onset not in removed_onsets and not any(has_overlap(pin, new) for new in added)
    ]
    return tuple(sorted([*remaining, *added], key=lambda pin: pin.onset))


def filter_satisfied_pins(pins: tuple[Pin, ...], notes: Notes) -> tuple[Pin, ...]:
    """Return the `pins` that the edited `notes` still satisfy."""
    main_notes = select_main_notes(notes)

    def is_satisfied(pin: Pin) -> bool:
        if pin.midi is None:
            overlaps = (notes.onset < pin.onset + (pin.duration or 0)) & (notes.end > pin.onset)
            return not overlaps.any()
        matches = main_notes[(main_notes.onset == pin.onset) & (main_notes.midi == pin.midi)]
        return len(matches) > 0 and pin.duration in (None, matches.duration[0])

    return tuple(filter(is_satisfied, pins))


def _stack_note_columns(notes: Notes) -> IntArray:
    return np.array([notes.onset, notes.duration, notes.midi, notes.tpc])


def _merge_marks(parent: Voice, voice: Voice, span: range) -> tuple[Mark, ...]:
    """Keep the parent's directions and marks on unchanged notes; add new marks inside `span`."""
    unchanged = set(parent.notes.onset[has_matching_note(parent.notes, voice.notes)].tolist())

    def is_unchanged(time: int | None) -> bool:
        return time is None or time not in span or time in unchanged

    retained = [
        mark
        for mark in parent.marks
        if mark.kind in DIRECTION_MARKS or (is_unchanged(mark.onset) and is_unchanged(mark.end))
    ]

    def can_add(mark: Mark) -> bool:
        end = mark.end or mark.onset
        same_kind = (old for old in retained if old.kind == mark.kind)
        overlaps = any(
            old.onset <= end and mark.onset <= (old.end or old.onset) for old in same_kind
        )
        return mark.onset in span and end in span and not overlaps

    return tuple(sorted([*retained, *filter(can_add, voice.marks)], key=lambda mark: mark.onset))
