"""Columns shared by all note tables, in musical units (bars, beats and quarter notes)."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import IntArray
from analysis.score.metre import compute_beat_numbers
from analysis.score.table import QUARTER, Bars, Notes
from analysis.theory.pitch import format_note_name

type Columns = dict[str, Any]  # column name to a list, an array or a scalar to broadcast

_format_cached_note_name = cache(format_note_name)


def build_time_columns(bars: Bars, onset: IntArray) -> Columns:
    """Return the columns `bar` (as printed), `beat` (from 1) and `onset` (in quarter notes)."""
    return {
        "bar": bars.number[bars.find_rows(onset)],
        "beat": compute_beat_numbers(bars, onset),
        "onset": onset / QUARTER,
    }


def build_note_columns(bars: Bars, notes: Notes) -> Columns:
    return {
        "position": np.arange(len(notes)),
        **build_time_columns(bars, notes.onset),
        "duration": notes.duration / QUARTER,
        "midi": notes.midi,
        "name": format_note_names(notes),
    }


def transpose_records(record_type: type[NamedTuple], records: Sequence[NamedTuple]) -> Columns:
    return dict(zip(record_type._fields, map(list, zip(*records, strict=True)), strict=True))


def format_note_names(notes: Notes) -> list[str]:
    pitches, tpcs = notes.midi.tolist(), notes.tpc.tolist()
    return list(map(_format_cached_note_name, pitches, tpcs, strict=False))


def quarters_to_ticks(quarters: ArrayLike) -> IntArray:
    """Convert stored quarter notes to exact ticks."""
    return np.rint(np.asarray(quarters, dtype=np.float64) * QUARTER).astype(np.int64)


def convert_to_utc(time: datetime) -> datetime:
    """Return a stored timestamp in UTC. SQLite returns it with no time zone."""
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
