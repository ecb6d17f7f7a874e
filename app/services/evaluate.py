"""Metrics of stored voices, including those that need expert labels or an arrangement."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from analysis.components import Json
from analysis.errors import UserError
from analysis.evaluation import reference_metrics
from analysis.harmony.annotations.files import read_labels
from analysis.harmony.tables import Analysis
from analysis.io.load import SCORE_SUFFIXES, load_score, read_file
from analysis.ml.ratios import Ratio, sum_metrics
from analysis.score.note_comparison import select_main_notes
from analysis.score.table import Notes, Score
from app.services.corpus import list_input_files
from app.services.export import VoiceEntry
from app.services.labels import LabelFiles
from store.database import Database
from store.names import normalize_unicode
from store.queries import analyses, pieces, voices
from store.queries.analyses import StoredAnalysis
from store.queries.sources import compute_sha256
from worker import scores

type VoiceMetrics = dict[str, Ratio]

log = logging.getLogger(__name__)


class EvaluationReferences:
    """Reference data for evaluation: files, or else the labels attached to the pieces.

    Labels are matched to a piece by name, and arrangements by their notes.
    """

    def __init__(self, labels: Sequence[Path] = (), arrangements: Sequence[Path] = ()) -> None:
        """An item of `labels` that is not an existing path is treated as an analyst's name."""
        self.analysts = [normalize_unicode(str(name)) for name in labels if not name.exists()]
        self.label_files = LabelFiles(path for path in labels if path.exists())
        self.arrangements: dict[str, Score] = {}
        for path in [*list_input_files(item, SCORE_SUFFIXES) for item in arrangements]:
            try:
                self.arrangements[compute_sha256(read_file(path))] = load_score(path)
            except UserError as error:
                raise UserError(f"{path}: {error}") from error

    def find_attached_labels(
        self, connection: Connection, piece: pieces.Piece
    ) -> StoredAnalysis | None:
        """Return the latest labels by a named analyst, or by anyone if no labels were given."""
        current = analyses.load_current_analyses(connection, piece.id).values()
        usable = [stored for stored in current if stored.source and not stored.problem]
        if self.analysts or self.label_files.paths:
            usable = [stored for stored in usable if stored.analyst in self.analysts]
        return max(usable, default=None, key=lambda stored: stored.id)

    def extract_basses(self, solo: Score) -> Iterator[tuple[str, Notes]]:
        for file_hash, arrangement in self.arrangements.items():
            with suppress(reference_metrics.MisalignedError):
                yield file_hash, reference_metrics.extract_arranged_bass(solo, arrangement)


def evaluate_voices(
    database: Database,
    entries: Sequence[VoiceEntry],
    references: EvaluationReferences | None = None,
) -> dict[int, VoiceMetrics]:
    """Return each voice's metrics by voice id. Reference-based metrics replace stored ones."""
    references = references or EvaluationReferences()
    unique_pieces = list(dict.fromkeys(entry.piece for entry in entries))
    with database.read() as connection:
        metrics = {
            entry.voice.id: voices.load_metrics(connection, entry.voice) for entry in entries
        }
        label_paths = references.label_files.match_pieces(unique_pieces)
        attached = {p: references.find_attached_labels(connection, p) for p in unique_pieces}
        _validate_label_usage(references, label_paths, attached)
        labels = {piece: label_paths.get(piece) or attached[piece] for piece in unique_pieces}
        computed = list(_compute_reference_metrics(connection, entries, references, labels))
    expected = {"chord_tones"} if references.label_files.paths else set()
    expected |= {"bachs_bass"} if references.arrangements else set()
    if expected and not any(expected & new_metrics.keys() for *_, new_metrics in computed):
        raise UserError(
            "no reference fits any piece: labels must share its name, or its BWV and movement "
            "numbers, and an arrangement must hold its notes under the same bar numbers"
        )
    if computed:
        with database.write() as connection:
            for voice, reference, new_metrics in computed:
                voices.save_metrics(connection, voice.line_id, new_metrics, reference=reference)
                metrics[voice.id] |= new_metrics
    return metrics


def _validate_label_usage(
    references: EvaluationReferences,
    label_paths: dict[pieces.Piece, Path],
    attached: dict[pieces.Piece, StoredAnalysis | None],
) -> None:
    """Raise UserError for a named analyst that is unused, and warn about an unused file."""
    used_analysts = {stored.analyst for stored in attached.values() if stored}
    if unknown := [name for name in references.analysts if name not in used_analysts]:
        raise UserError(f"{unknown[0]}: no such file, and no analyst of these pieces")
    for path in sorted(references.label_files.explicit_paths):
        if label_paths and path not in label_paths.values():
            log.warning("%s was not used: no piece has its name.", path)


def build_metric_rows(
    entries: Sequence[VoiceEntry], metrics: dict[int, VoiceMetrics], *, by_piece: bool
) -> list[Json]:
    """Return rows of metric counts, pooled over seeds, and over pieces unless `by_piece`."""
    groups: dict[tuple[str, pieces.Piece | None], list[VoiceMetrics]] = defaultdict(list)
    for entry in entries:
        groups[entry.params, entry.piece if by_piece else None].append(metrics[entry.voice.id])
    return [
        ({"piece": piece.name} if piece else {})
        | {"params": params, "measure": name, "percent": ratio.percent and round(ratio.percent, 2)}
        | ratio._asdict()
        for (params, piece), group in groups.items()
        for name, ratio in sum_metrics(group).items()
    ]


def _compute_reference_metrics(
    connection: Connection,
    entries: Sequence[VoiceEntry],
    references: EvaluationReferences,
    labels: dict[pieces.Piece, Path | StoredAnalysis | None],
) -> Iterator[tuple[voices.StoredVoice, str, VoiceMetrics]]:
    groups: dict[tuple[pieces.Piece, int], list[voices.StoredVoice]] = defaultdict(list)
    for entry in entries:
        if labels[entry.piece] or references.arrangements:
            groups[entry.piece, entry.voice.part].append(entry.voice)
    for (piece, part), group in groups.items():
        solo = scores.load_score(connection, piece).select_part(part - 1)
        basses = list(references.extract_basses(solo))
        expert_labels = _load_reference_labels(connection, labels[piece], solo)
        if len(basses) > 1:
            raise UserError(f"{piece.name}: several references fit it; give only one")
        for voice in group:
            notes = select_main_notes(voices.load_voice_notes(connection, voice))
            if expert_labels:
                file_hash, expected = expert_labels
                stored = voices.get_voice_analysis(connection, voice)
                followed = analyses.load_completed_analysis(connection, stored)
                metrics = reference_metrics.evaluate_against_labels(solo, notes, followed, expected)
                yield voice, file_hash, metrics
            for file_hash, bass in basses:
                yield voice, file_hash, reference_metrics.evaluate_against_bass(solo, notes, bass)


def _load_reference_labels(
    connection: Connection, source: Path | StoredAnalysis | None, solo: Score
) -> tuple[str, Analysis] | None:
    """Return the SHA-256 of the label file and its analysis, or None if `source` is None."""
    if not isinstance(source, Path):
        return (source.source or "", analyses.load_analysis(connection, source)) if source else None
    try:
        content = read_file(source)
        return compute_sha256(content), read_labels(content, solo.bars, str(source))
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
