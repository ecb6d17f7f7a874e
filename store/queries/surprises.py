"""The held-out surprisal of each slice under a next-chord model, from cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sqlalchemy import Connection

from analysis.models.transitions.next_chord.scoring import HeldOutResult
from analysis.models.transitions.passages import Passage
from store.bulk import build_insert_or_ignore, insert_columns
from store.tables.slices import component_folds, fold_surprises


def build_surprise_columns(
    passages: Mapping[int, Passage], held_out: HeldOutResult
) -> dict[str, Any]:
    positions = [np.flatnonzero(passage.follows) for passage in passages.values()]
    return {
        "piece_id": np.repeat(list(passages), list(map(len, positions))),
        "position": np.concatenate(positions),
        "bits": held_out.bits,
        "expected": [" ".join(map(str, voicing)) or None for voicing in held_out.expected],
        "hit": held_out.hit,
    }


def save_surprises(connection: Connection, job_id: int, columns: dict[str, Any]) -> None:
    insert_columns(connection, fold_surprises, {"job_id": job_id, **columns})


def link_folds(connection: Connection, component: str, job_ids: Mapping[int, int]) -> None:
    """Link `component` to the job of each fold (`job_ids`, by fold). Existing links are kept."""
    rows = [{"component": component, "fold": fold, "job_id": job_ids[fold]} for fold in job_ids]
    connection.execute(build_insert_or_ignore(connection, component_folds), rows)
