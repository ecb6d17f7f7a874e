"""An analyst's labels as layers of files, each read against the version it was attached to."""

from collections.abc import Sequence

from sqlalchemy import Connection

from analysis.algorithm_versions import COMBINED_ANALYSIS
from analysis.errors import UserError
from analysis.harmony.annotations.files import read_labels
from analysis.harmony.label_layers import merge_label_layers
from analysis.harmony.tables import Analysis
from analysis.score.alignment import Span, align_scores
from analysis.score.table import Score
from store.queries import analyses
from store.queries.analyses import LabelLayer
from store.queries.analysis_rows import build_analysis_rows
from store.queries.pieces import Piece
from store.queries.sources import load_source
from worker.scores import load_document_score


def read_label_layers(
    connection: Connection, layers: Sequence[LabelLayer], piece: Piece, score: Score
) -> Analysis:
    """Return the labels that `layers` give on `score`, which is that of `piece`."""
    mapped = []
    for source, document in layers:
        is_current = document == piece.document
        origin = score if is_current else load_document_score(connection, document)
        analysis = read_labels(load_source(connection, source), origin.bars)
        if is_current and len(layers) == 1:
            return analysis
        spans = [Span(0, score.length, 0)] if is_current else align_scores(origin, score).spans
        mapped.append((analysis, spans))
    return merge_label_layers(mapped)


def save_label_layers(
    connection: Connection,
    piece: Piece,
    score: Score,
    analyst: str,
    layers: Sequence[LabelLayer],
    *,
    current: bool = True,
) -> int:
    """Save `layers` as an analysis of `piece`, and return its id. Keep them even if none fits."""
    record = {
        "piece_id": piece.id,
        "analyst": analyst,
        "current": current or None,
        "source": layers[-1].source,
        "layers": None
        if [layer.document for layer in layers] == [piece.document]
        else list(layers),
        "revision": COMBINED_ANALYSIS,
    }
    try:
        rows = build_analysis_rows(score.bars, read_label_layers(connection, layers, piece, score))
    except UserError as error:
        return analyses.save_analysis(connection, None, record | {"problem": str(error)})
    return analyses.save_analysis(connection, rows, record)
