"""A voice as table columns, built before the write transaction begins."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray
from analysis.generation.engine import Voice
from analysis.score.metre import build_beat_grid
from analysis.score.slices import build_slices
from analysis.score.table import Score
from store.queries.columns import Columns, build_note_columns, build_time_columns, format_note_names

DECIMAL_PLACES = 4


class VoiceContentRows(NamedTuple):
    notes: Columns
    beats: Columns


def build_voice_content_rows(solo: Score, voice: Voice, by_hand: BoolArray) -> VoiceContentRows:
    notes = voice.notes
    anchors = [*format_note_names(solo.notes), None]
    costs = _columns_to_records(voice.costs, len(notes))
    nonzero_costs = [{term: cost for term, cost in terms.items() if cost} for terms in costs]
    columns = {
        **build_note_columns(solo.bars, notes),
        "tpc": notes.tpc,
        "anchor": [anchors[row] for row in build_slices(solo.notes, notes.onset).highest],
        "cost": [round(sum(terms.values()), DECIMAL_PLACES) if terms else None for terms in costs],
        "costs": list(map(_encode_json, nonzero_costs)),
        "details": list(map(_encode_json, _columns_to_records(voice.details, len(notes)))),
        "by_hand": by_hand,
    }
    # An upbeat shorter than a beat also gets a row.
    beat_onsets = np.union1d(0, build_beat_grid(solo.bars).onset)
    return VoiceContentRows(columns, build_time_columns(solo.bars, beat_onsets))


def _columns_to_records(
    columns: Mapping[str, NDArray[Any]], note_count: int
) -> list[dict[str, Any]]:
    lists = [
        (c.round(DECIMAL_PLACES) if c.dtype.kind == "f" else c).tolist() for c in columns.values()
    ]
    rows = zip(*lists, strict=True) if lists else [()] * note_count
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _encode_json(values: dict[str, Any]) -> str:
    return msgspec.json.encode(values).decode()
