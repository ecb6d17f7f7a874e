"""A piece's automatic analysis and streams, and the `analyse` job that redoes stale ones."""

from typing import NamedTuple

from sqlalchemy import Connection, Table

from analysis.algorithm_versions import COMBINED_ANALYSIS
from analysis.errors import UserError
from analysis.harmony import estimation, slice_table
from analysis.harmony.tables import Analysis
from analysis.implied_voices.separation import build_implied_voices, estimate_voices
from analysis.implied_voices.table import ImpliedVoices, StreamOverrides
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import Element, build_no_notes_error, read_score
from analysis.parameters.builtins import load_default_predictor
from analysis.score import staves
from analysis.score.table import Score
from store.queries import analyses, implied_voices
from store.queries.analysis_rows import AnalysisRows, build_analysis_rows
from store.queries.columns import Columns
from store.queries.notes import build_piece_note_columns
from store.queries.pieces import Piece, get_piece, uses_paper_slicing
from store.queries.slices import build_slice_columns
from store.queries.sources import load_source
from store.tables.analyses import AUTOMATIC_ANALYST
from store.tables.implied_voices import implied_notes
from store.tables.pieces import piece_notes
from store.tables.slices import piece_slices
from worker.job import Job, Payload, Result, SaveCallback
from worker.tasks.readings import prepare_stale_readings
from worker.versions.labels import read_label_layers


class AnalysePayload(Payload):
    kind = "analyse"
    piece_id: int


class StreamSeparation(NamedTuple):
    solo: Score
    analysis: Analysis
    estimated: ImpliedVoices  # before any move

    def apply_moves(self, moves: StreamOverrides) -> ImpliedVoices:
        if not moves:
            return self.estimated
        harmonies = self.analysis.harmonies
        return build_implied_voices(self.solo, harmonies, self.estimated.stream, moves)

    def build_columns(self, moves: StreamOverrides) -> Columns:
        return implied_voices.build_implied_voice_columns(self.apply_moves(moves), self.estimated)


class PreparedAnalysis(NamedTuple):
    """An analysis as rows, ready to be saved."""

    record: Columns
    rows: AnalysisRows | None
    tables: dict[Table, Columns]  # keyed by `piece_id`
    separation: StreamSeparation | None = None  # only for a solo

    def save(self, connection: Connection, piece_id: int, *, is_new: bool) -> None:
        current = {} if is_new else analyses.lock_analyses(connection, piece_id)
        existing = current.get(AUTOMATIC_ANALYST)
        if existing and existing.revision == COMBINED_ANALYSIS:
            return
        record: Columns = {
            "piece_id": piece_id,
            "analyst": AUTOMATIC_ANALYST,
            "revision": COMBINED_ANALYSIS,
        }
        record |= self.record
        overwrite_id = existing.id if existing else None
        analyses.save_analysis(connection, self.rows, record, overwrite_id=overwrite_id)
        tables: dict[Table, Columns] = self.tables | {implied_notes: {}}
        if self.separation:
            tables[implied_notes] = self.separation.build_columns(
                implied_voices.load_moves(connection, piece_id)
            )
        analyses.save_piece_rows(connection, piece_id, tables, replace=not is_new)


def reanalyse_piece(job: Job[AnalysePayload]) -> SaveCallback[Result]:
    """Recompute the analysis of a piece that an earlier release stored."""
    with job.database.read() as connection:
        save_analyses = prepare_reanalysis(connection, job.payload.piece_id)
        save_readings = prepare_stale_readings(connection, job.payload.piece_id)

    def save_result(connection: Connection) -> Result:
        save_readings(connection)
        return save_analyses(connection)

    return save_result


def load_separation(
    connection: Connection, piece_id: int, score: Score, part: int
) -> StreamSeparation:
    """Load the streams of a piece whose analysis is current.

    Streams are not stored for a multi-part piece, so those of `part` are estimated on demand.
    """
    automatic = analyses.find_analysis(connection, piece_id, None)
    analysis = analyses.load_analysis(connection, automatic)
    solo = score.select_part(part)
    if not staves.is_solo(solo.notes.drop_grace_notes()):
        raise UserError("it is written on several staves, so its voices are not hidden")
    stored = implied_voices.load_implied_voices(connection, piece_id, solo.notes)
    return StreamSeparation(solo, analysis, stored) if stored else _separate_streams(solo, analysis)


def prepare_analysis(root: Element, score: Score, *, paper_slicing: bool) -> PreparedAnalysis:
    """Analyse a piece. If it exceeds the estimator's limits, return its notes and the error."""
    notes = score.notes.drop_grace_notes()
    try:
        if not len(notes):
            raise build_no_notes_error()
        analysis = estimation.estimate_harmony(score, load_default_predictor())
    except UserError as error:
        note_columns = build_piece_note_columns(score, None)
        return PreparedAnalysis({"problem": str(error)}, None, {piece_notes: note_columns})
    harmonies = analysis.harmonies
    slices = slice_table.build_slice_table(score, root, harmonies, paper=paper_slicing)
    tables = {
        piece_notes: build_piece_note_columns(score, harmonies),
        piece_slices: build_slice_columns(score, slices, harmonies) if slices else {},
    }
    is_solo, rows = staves.is_solo(notes), build_analysis_rows(score.bars, analysis)
    streams = _separate_streams(score, analysis) if is_solo else None
    return PreparedAnalysis({"solo": is_solo}, rows, tables, streams)


def prepare_reanalysis(connection: Connection, piece_id: int) -> SaveCallback[Result]:
    """Return a callback that saves a piece's updated analyses; a no-op if they are up to date."""
    by_analyst = analyses.load_current_analyses(connection, piece_id)
    stale = [stored for stored in by_analyst.values() if stored.revision != COMBINED_ANALYSIS]
    if AUTOMATIC_ANALYST in by_analyst and not stale:
        return lambda _: Result()
    piece = get_piece(connection, piece_id)
    document = load_source(connection, piece.document)
    paper_slicing = uses_paper_slicing(connection, piece_id)
    label_ids = [entry.id for entry in stale if entry.source]
    try:
        root = parse_document(document)
        score = read_score(root)
    except UserError as error:  # an earlier release may have accepted this document
        prepared = PreparedAnalysis({"problem": str(error)}, None, {})
        labels = dict.fromkeys(label_ids, prepared)
    else:
        prepared = prepare_analysis(root, score, paper_slicing=paper_slicing)
        labels = {id_: _reparse_labels(connection, id_, piece, score) for id_ in label_ids}

    def save_analyses(connection: Connection) -> Result:
        prepared.save(connection, piece_id, is_new=False)
        for overwrite_id, (record, rows, *_) in labels.items():
            updated = record | {"revision": COMBINED_ANALYSIS}
            analyses.save_analysis(connection, rows, updated, overwrite_id=overwrite_id)
        return Result()

    return save_analyses


def _separate_streams(solo: Score, analysis: Analysis) -> StreamSeparation:
    streams = estimate_voices(solo, analysis.harmonies, load_default_predictor().predict(solo))
    return StreamSeparation(solo, analysis, streams)


def _reparse_labels(
    connection: Connection, analysis_id: int, piece: Piece, score: Score
) -> PreparedAnalysis:
    layers = analyses.load_label_layers(connection, analysis_id)
    try:
        rows = build_analysis_rows(score.bars, read_label_layers(connection, layers, piece, score))
    except UserError as error:
        problem = f"the labels no longer fit the piece: {error}"
        return PreparedAnalysis({"problem": problem}, None, {})
    return PreparedAnalysis({}, rows, {})
