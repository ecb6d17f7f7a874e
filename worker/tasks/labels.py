"""Attaching an analyst's label file to a piece, directly or in the `attach` job."""

from collections.abc import Sequence

from sqlalchemy import Connection

from analysis.harmony.annotations.files import parse_analyst_name, read_labels
from analysis.score.table import Score
from store.queries import analyses
from store.queries.analyses import LabelLayer
from store.queries.piece_versions import get_imported_labels, update_version
from store.queries.pieces import (
    Piece,
    get_current_piece_id,
    get_piece,
    lock_piece_version,
    require_current_version,
)
from store.queries.sources import load_source, save_source
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_score
from worker.tasks.extraction import ExtractResult
from worker.versions.labels import save_label_layers

# Expert labels fit at least two thirds of a solo's notes; another piece's labels fit about half.
MIN_CHORD_TONE_FRACTION = 0.55
UNNAMED_ANALYST = "Unnamed"


class AttachLabelsPayload(Payload):
    kind = "attach"
    source: str  # the hash of the stored label file
    replace: bool  # whether to replace the analyst's existing labels


class AttachLabelsResult(Result):
    job_kind = AttachLabelsPayload.kind
    outcome: str  # see `replace_labels`


def attach_labels(job: Job[AttachLabelsPayload]) -> SaveCallback[AttachLabelsResult]:
    """Attach the label file that came with a score, unless an earlier import has done so.

    A changed file takes the place of the earlier one, below the corrections attached since.
    """
    payload, piece_id = job.payload, job.get_parent_result(ExtractResult).piece_ids[0]
    with job.database.read() as connection:
        piece, content = get_piece(connection, piece_id), load_source(connection, payload.source)
        score = load_score(connection, piece)
    analyst = parse_analyst_name(content) or UNNAMED_ANALYST
    layer = LabelLayer(payload.source, piece.document)

    def save_result(connection: Connection) -> AttachLabelsResult:
        layers = _load_current_layers(connection, piece, analyst)
        is_current = lock_piece_version(connection, piece) == get_current_piece_id(
            connection, piece_id
        )
        imported = get_imported_labels(connection, piece_id)
        if not is_current or imported == payload.source:
            return AttachLabelsResult("unchanged")
        update_version(connection, piece_id, {"imported_labels": payload.source})
        states = [
            s for s in analyses.list_label_states(connection, piece_id) if s.analyst == analyst
        ]
        was_attached = any(old.source == layer.source for state in states for old in state.layers)
        if (was_attached and not imported) or (states and not payload.replace):
            return AttachLabelsResult("unchanged")
        # Raises if the file is invalid. Only a DCML table gives warnings.
        read_labels(content, score.bars, f"{piece.stem}.harmonies.tsv")
        layers = [layer if old.source == imported else old for old in layers]
        layers += [layer] * (layer not in layers)
        return AttachLabelsResult(replace_labels(connection, piece, score, analyst, layers))

    return save_result


def add_label_layer(
    connection: Connection, piece: Piece, score: Score, analyst: str, content: bytes
) -> str:
    """Put the label file `content` on top of the analyst's labels; see `replace_labels`."""
    layer = LabelLayer(save_source(connection, content), piece.document)
    layers = [old for old in _load_current_layers(connection, piece, analyst) if old != layer]
    return replace_labels(connection, piece, score, analyst, [*layers, layer])


def replace_labels(
    connection: Connection, piece: Piece, score: Score, analyst: str, layers: Sequence[LabelLayer]
) -> str:
    """Make `layers` the analyst's labels; return "attached", "superseded" or "unchanged"."""
    require_current_version(connection, lock_piece_version(connection, piece))
    if _load_current_layers(connection, piece, analyst) == list(layers):
        return "unchanged"
    if existing := analyses.load_current_analyses(connection, piece.id).get(analyst):
        analyses.retire_analysis(connection, existing)
    save_label_layers(connection, piece, score, analyst, layers)
    return "superseded" if existing else "attached"


def _load_current_layers(connection: Connection, piece: Piece, analyst: str) -> list[LabelLayer]:
    lock_piece_version(connection, piece)
    stored = analyses.lock_analyses(connection, piece.id).get(analyst)
    return (
        list(analyses.load_label_layers(connection, stored.id)) if stored and stored.source else []
    )
