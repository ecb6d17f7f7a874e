"""Move labels, note moves and voices from a piece's earlier versions to its current one."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Connection

from analysis.components import compute_digest
from analysis.errors import UserError
from analysis.generation.engine import Voice
from analysis.implied_voices.table import StreamOverrides, build_note_keys
from analysis.score.alignment import Alignment, align_scores
from analysis.score.bar_positions import format_bar_ranges, parse_bar_range
from analysis.score.note_comparison import has_matching_note, has_same_notes
from analysis.score.table import Score
from store.queries import analyses, voices
from store.queries.implied_voices import load_moves, save_moves
from store.queries.piece_versions import PieceVersion, load_piece_versions
from store.queries.pieces import Piece, get_piece
from store.tables.implied_voices import implied_notes
from worker.scores import load_document_score
from worker.tasks.analysis import load_separation
from worker.tasks.metrics import prepare_voice_content
from worker.versions.labels import save_label_layers


def transfer_user_data(connection: Connection, piece_id: int, score: Score) -> list[str]:
    """Move user data to the new current version `score`; return a clause on each outcome.

    Moves and voices with no counterpart stay on their version, and are tried again at the next.
    """
    _, previous, *older = load_piece_versions(connection, piece_id)
    transfer = _Transfer(connection, get_piece(connection, piece_id), score)
    transfer.moves = load_moves(connection, piece_id)
    alignment = _align_version(connection, previous, score)
    if alignment:
        transfer.report.append(_describe_changes(alignment))
    transfer.copy_labels(previous, alignment)
    for version in (previous, *older):
        transfer.move_version_data(version, alignment if version is previous else None)
    save_moves(connection, piece_id, transfer.moves)
    if len(score.parts) == 1:
        with suppress(UserError):  # not a solo, or too dense to analyse
            columns = load_separation(connection, piece_id, score, 0).build_columns(transfer.moves)
            analyses.save_piece_rows(connection, piece_id, {implied_notes: columns}, replace=True)
    return transfer.report


@dataclass
class _Transfer:
    connection: Connection
    piece: Piece
    score: Score
    moves: StreamOverrides = field(default_factory=dict)
    report: list[str] = field(default_factory=list)
    analysis_ids: dict[object, int] = field(default_factory=dict)  # by analyst and layers

    def copy_labels(self, previous: PieceVersion, alignment: Alignment | None) -> None:
        """Replace the current version's labels with those of `previous`."""
        connection = self.connection
        for stored in analyses.lock_analyses(connection, self.piece.id).values():
            if stored.source:
                analyses.retire_analysis(connection, stored)
        for stored in analyses.load_current_analyses(connection, previous.id).values():
            if not stored.source:
                continue
            self._copy_analysis(stored, current=True)
            clause = f"kept the labels of {stored.analyst}"
            if alignment and not stored.problem:
                onsets = analyses.load_analysis(connection, stored).harmonies.onset.tolist()
                if unmapped := [time for time in onsets if alignment.map_time(time) is None]:
                    bars = format_bar_ranges(unmapped, alignment.old.bars)
                    clause += f" (those of bar {bars} stay with version {previous.version_number})"
            self.report.append(clause)

    def move_version_data(self, version: PieceVersion, alignment: Alignment | None) -> None:
        connection = self.connection
        old_moves = load_moves(connection, version.id)
        curated = voices.list_curated_voices(connection, version.id)
        if not alignment and (old_moves or curated):
            alignment = _align_version(connection, version, self.score)
        if not alignment:
            return
        unmapped = self._map_moves(old_moves, alignment)
        save_moves(connection, version.id, unmapped)
        self._report_counts("move", len(old_moves) - len(unmapped), len(unmapped), version)
        stored_voices = voices.list_latest_voices(connection, version.id, None)
        is_unchanged = _has_same_music(alignment.old, self.score)
        movable = stored_voices if is_unchanged else curated
        moved_count = sum(self._move_voice(voice, alignment, is_unchanged) for voice in movable)
        self._report_counts("voice", moved_count, len(stored_voices) - moved_count, version)

    def _report_counts(self, noun: str, moved: int, left: int, version: PieceVersion) -> None:
        if moved:
            self.report.append(f"kept {moved} {noun}{'s' * (moved > 1)}")
        if left:
            subject = f"{left} {noun}s stay" if left > 1 else f"1 {noun} stays"
            self.report.append(f"{subject} with version {version.version_number}")

    def _map_moves(self, moves: StreamOverrides, alignment: Alignment) -> StreamOverrides:
        """Add `moves` to `self.moves`, and return those whose note has no counterpart."""
        unmapped = dict(moves)
        old_keys, new_keys = build_note_keys(alignment.old.notes), build_note_keys(self.score.notes)
        for old_row, new_row in alignment.map_note_rows().items() if moves else ():
            if old_keys[old_row] in unmapped:
                self.moves.setdefault(new_keys[new_row], unmapped.pop(old_keys[old_row]))
        return unmapped

    def _copy_analysis(self, stored: analyses.StoredAnalysis, *, current: bool) -> int:
        layers = analyses.load_label_layers(self.connection, stored.id)
        if (key := (stored.analyst, layers)) not in self.analysis_ids:
            self.analysis_ids[key] = save_label_layers(
                self.connection, self.piece, self.score, stored.analyst, layers, current=current
            )
        return self.analysis_ids[key]

    def _move_voice(
        self, voice: voices.StoredVoice, alignment: Alignment, is_unchanged: bool
    ) -> bool:
        """Link `voice` to the current version, unless that would lose any part of it."""
        connection, followed = self.connection, voices.get_voice_analysis(self.connection, voice)
        mapped = _map_voice(connection, voice, alignment)
        has_same_parts = len(alignment.old.parts) == len(self.score.parts)
        if not (mapped and has_same_parts) or (voice.document and not is_unchanged):
            return False
        if voice.part - 1 not in self.score.notes.part or (
            followed.analyst and not followed.source
        ):
            return False
        analysis_id = self._copy_analysis(followed, current=False) if followed.source else None
        moved = replace(voice, piece_id=self.piece.id, analysis_id=analysis_id)
        stored = voices.get_voice_analysis(connection, moved)
        if stored.problem and not followed.problem:
            return False
        if not is_unchanged:
            new_voice, record = mapped
            record["identity"] = compute_digest([voice.identity, self.piece.document])
            analysis = None
            if not stored.problem:
                analysis = analyses.load_completed_analysis(connection, stored)
            by_hand = has_matching_note(
                voices.load_voice_notes(connection, voice),
                voices.load_voice_notes(connection, voice, by_hand=True),
            )
            solo = self.score.select_part(voice.part - 1)
            save_content = prepare_voice_content(record, solo, analysis, new_voice, by_hand)
            moved = replace(moved, line_id=save_content(connection))
        return voices.relink_voice(connection, voice, moved)


def _align_version(connection: Connection, version: PieceVersion, score: Score) -> Alignment | None:
    with suppress(UserError):  # only an earlier release could parse the stored document
        return align_scores(load_document_score(connection, version.document), score)
    return None


def _has_same_music(old: Score, new: Score) -> bool:
    has_same_bars = all(
        np.array_equal(getattr(old.bars, name), getattr(new.bars, name))
        for name in ("number", "onset", "offset", "beats", "beat_type")
    )
    return has_same_bars and has_same_notes(old.notes, new.notes)


def _map_voice(
    connection: Connection, voice: voices.StoredVoice, alignment: Alignment
) -> tuple[Voice, dict[str, Any]] | None:
    """Return `voice` at its new times, with its record; None if anything has no counterpart."""
    notes, record = (
        voices.load_voice_notes(connection, voice),
        voices.load_content_record(connection, voice),
    )

    def map_time(time: int, duration: int = 0) -> int:
        if (mapped := alignment.map_time(time, duration)) is None:
            raise LookupError(time)
        return mapped

    def map_end(time: int | None) -> Any:
        if not time or alignment.map_time(time) is not None:
            return time and map_time(time)
        return map_time(time - 1) + 1

    try:
        onsets = list(map(map_time, notes.onset.tolist(), notes.duration.tolist(), strict=True))
        marks = [
            msgspec.structs.replace(mark, onset=map_time(mark.onset), end=map_end(mark.end))
            for mark in voice.marks
        ]
        pins = [
            msgspec.structs.replace(pin, onset=map_time(pin.onset)) for pin in voice.options.pins
        ]
    except LookupError:
        return None
    record["options"] = replace(voice.options, pins=tuple(pins))
    record["edited_bars"] = _map_bar_ranges(record["edited_bars"] or "", alignment) or None
    notes = replace(notes, onset=np.array(onsets, dtype=np.int64))
    return Voice(notes, marks=tuple(marks)), record


def _map_bar_ranges(text: str, alignment: Alignment) -> str:
    """Renumber ranges such as "3, 7-9" for the new score."""
    times = []
    for bar_range in filter(None, text.split(",")):
        with suppress(UserError):  # a bar's printed number may contain a comma or hyphen
            start, end = parse_bar_range(bar_range, alignment.old.bars)
            times += [s.start + s.shift for s in alignment.bar_spans if start <= s.start < end]
    return format_bar_ranges(times, alignment.new.bars)


def _describe_changes(alignment: Alignment) -> str:
    """Describe the edit: "bar 3 added, bars 5-6 changed". Removed bars have their old numbers."""
    old, new = alignment.old, alignment.new
    mapped = {span.start + span.shift for span in alignment.bar_spans}
    added = np.setdiff1d(np.arange(len(new.bars)), new.bars.find_rows(np.array([*mapped], int)))
    removed = [time for time in old.bars.onset.tolist() if alignment.map_time(time) is None]
    old_notes, new_notes = (
        set(zip(onsets, notes.duration.tolist(), notes.midi.tolist(), strict=True))
        for onsets, notes in (
            (map(alignment.map_time, old.notes.onset.tolist()), old.notes),
            (new.notes.onset.tolist(), new.notes),
        )
    )
    times = np.array([onset for onset, *_ in old_notes ^ new_notes if onset is not None], int)
    changed = np.setdiff1d(new.bars.find_rows(times), added)
    ranges = {
        "added": format_bar_ranges(new.bars.onset[added].tolist(), new.bars),
        "removed": format_bar_ranges(removed, old.bars),
        "changed": format_bar_ranges(new.bars.onset[changed].tolist(), new.bars),
    }
    clauses = [
        f"bar{'s' * any(char in names for char in ',-')} {names} {verb}"
        for verb, names in ranges.items()
        if names
    ]
    return ", ".join(clauses) or "no note changed"
