"""Finding the voice that an edited duet came from, and comparing the duet with its export."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.rendering.duet_extraction import (
    estimate_interval,
    find_instrument,
    remove_octaves,
    select_voice_notes,
    shift_notes,
)
from analysis.rendering.edits.comparison import Duet, find_changes, remove_exported_annotations
from analysis.rendering.edits.headings import apply_edited_credits
from analysis.rendering.edits.single_part import replace_second_part
from analysis.rendering.edits.storage import KeyShift
from analysis.rendering.instrumentation import find_program_by_name
from analysis.rendering.options import Transcription
from analysis.rendering.titles import set_default_title
from analysis.score.bar_positions import format_bar_ranges
from analysis.score.instruments import InstrumentName
from analysis.score.note_comparison import compute_note_similarity
from analysis.score.table import Bars, Notes, Score
from app.services.export_request import ExportRequest
from store.database import Database
from store.queries import voices
from store.queries.pieces import Piece
from store.queries.voices import StoredVoice
from worker.scores import load_document, load_score
lazy from analysis.rendering.transcription import transcribe_document
lazy from app.services.export import ExportTarget, load_voice_entries, render_export_target

MAX_PARENT_CANDIDATES = 200  # the latest voices of a piece to compare with a file
MAX_TIED_CANDIDATES = 8  # voices with equally similar notes, whose exports are compared
MIN_PARENT_SIMILARITY = 0.5  # the fraction of note attacks in common


class EditComparison(NamedTuple):
    duet: Duet  # the user's, without the annotations that export options added
    parent_id: int | None = None
    shift: KeyShift = KeyShift()
    edited_bars: str | None = None
    change: str | None = "brought in"  # None if nothing changed
    changes_score: bool = True  # whether more than the second voice differs
    change_count: int = 0


def compare_with_exports(
    database: Database, piece: Piece, file: Duet, parent_id: int | None
) -> EditComparison:
    """Compare `file` with the export of voice `parent_id`, or else of the most similar voice.

    `file` is a duet of `piece` in any key, or its second part alone.
    """
    with database.read() as connection:
        solo, piece_root = load_score(connection, piece), load_document(connection, piece)
        interval = estimate_key_shift(solo, file.score)
        if parent_id:
            ranked = [(1.0, voices.get_voice(connection, parent_id))]
        else:
            ranked = rank_voices(connection, piece, file, interval[0])
    # A file that is revised again still has the piece's header, whatever its parent voice has.
    set_default_title(piece_root, piece.stem)
    apply_edited_credits(file.root, piece_root)
    if not ranked:
        return EditComparison(file, shift=KeyShift(*interval))
    best_similarity = ranked[0][0]
    is_parent = best_similarity >= MIN_PARENT_SIMILARITY
    tied = [voice for similarity, voice in ranked if similarity == best_similarity]
    comparisons = (
        _compare_with_export(database, voice, solo, file, is_parent=is_parent)
        for voice in tied[: MAX_TIED_CANDIDATES if is_parent else 1]
    )
    return min(comparisons, key=lambda comparison: comparison.change_count)


def estimate_key_shift(piece: Score, duet: Score) -> tuple[int, int]:
    """Return the (semitones, fifths) from `piece` to the first parts of `duet`.

    A second part alone gives only its key signature, so the nearest octave is assumed.
    """
    if len(duet.parts) == 1:
        fifths = int(duet.bars.fifths[0] - piece.bars.fifths[0])
        return (7 * fifths + 6) % 12 - 6, fifths
    solo_notes = duet.notes[duet.notes.part < len(piece.parts)]
    return estimate_interval(piece.notes.drop_grace_notes(), solo_notes.drop_grace_notes())


def rank_voices(
    connection: Connection, piece: Piece, file: Duet, semitones: int
) -> list[tuple[float, StoredVoice]]:
    """Return (similarity, voice) pairs, the most similar and then the latest first.

    Octaves are ignored if `file` is in another key or for another instrument.
    """
    notes = shift_notes(select_voice_notes(file.score), -semitones, 0)
    instrument = find_instrument(file.root, file.score, -1)

    def compute_similarity(voice: StoredVoice) -> float:
        pair = notes, voices.load_voice_notes(connection, voice)
        if semitones or instrument not in (None, voice.options.instrument):
            return compute_note_similarity(*map(remove_octaves, pair))
        return compute_note_similarity(*pair)

    candidates = voices.list_latest_voices(connection, piece.id, MAX_PARENT_CANDIDATES)
    return sorted(((compute_similarity(v), v) for v in candidates), key=lambda pair: -pair[0])


def _compare_with_export(
    database: Database, voice: StoredVoice, solo: Score, file: Duet, *, is_parent: bool
) -> EditComparison:
    with database.read() as connection:
        stored_notes = voices.load_voice_notes(connection, voice)
        stored_solo = load_document(connection, voices.get_voice_piece(connection, voice))
    original = _export_voice(database, voice, ExportRequest())
    original_notes = select_voice_notes(original.score)
    edited = Duet(deepcopy(file.root), file.score)
    apply_edited_credits(edited.root, original.root)
    if len(file.score.parts) == 1:
        edited = _complete_single_part(original, edited)

    interval = estimate_interval(
        original.select_notes(voice.part - 1), edited.select_notes(voice.part - 1)
    )
    new_instruments = (_find_new_instrument(original, edited, p) for p in (voice.part - 1, -1))
    solo_instrument, second_instrument = new_instruments
    is_transcribed = any((*interval, solo_instrument, second_instrument))
    shift = KeyShift(*estimate_key_shift(solo, edited.score))
    request, exported = ExportRequest(), original
    if is_transcribed:
        transcription = Transcription(solo_instrument, second_instrument, shift.semitones)
        request = ExportRequest(transcription=transcription)
        exported = _export_voice(database, voice, request)
    requests = replace(request, numerals=True), replace(request, realize=True)
    builders = [partial(_export_voice, database, voice, annotated) for annotated in requests]
    edited = remove_exported_annotations(edited, exported, builders)

    # An export fits the voice to its instrument by octaves; a notation program does not.
    expected_notes = max(
        (select_voice_notes(exported.score), shift_notes(original_notes, *interval)),
        key=partial(compute_note_similarity, select_voice_notes(edited.score)),
    )
    changes = find_changes(edited, exported, Duet.from_root(stored_solo), expected_notes)
    changes_score = any((changes.solo_ticks, changes.others, *interval, solo_instrument))
    bars = edited.score.bars
    solo_changes = _describe_bars("edited the solo in", changes.solo_ticks, bars)
    if not is_parent:
        change = " ".join(solo_changes) or "brought in"
        return EditComparison(edited, shift=shift, change=change, changes_score=changes_score)
    if not shift.is_identity and len(expected_notes) == len(stored_notes):
        shift = _add_voice_semitones(shift, stored_notes, expected_notes)
    instruments = dict.fromkeys(filter(None, (solo_instrument, second_instrument)))
    descriptions = [
        *[f"transposed by {interval[0]:+} semitones"] * any(interval),
        *[f"arranged for {' and '.join(instruments)}"] * bool(instruments),
        *_describe_bars("edited", changes.voice_ticks, bars),
        *solo_changes,
        *changes.others,
    ]
    return EditComparison(
        edited,
        voice.id,
        shift,
        format_bar_ranges(changes.voice_ticks, bars) or None,
        (" and " if len(descriptions) == 2 else "; ").join(descriptions) or None,
        changes_score,
        changes.total_count + is_transcribed,
    )


def _export_voice(database: Database, voice: StoredVoice, request: ExportRequest) -> Duet:
    """Return the MusicXML export of `voice`, without annotations if it has no analysis."""
    target = ExportTarget("", tuple(load_voice_entries(database, [voice.id])), False)
    try:
        files = render_export_target(database, target, request)
    except UserError:
        files = render_export_target(
            database, target, ExportRequest(transcription=request.transcription)
        )
    return Duet.from_root(parse_document(files.contents[".musicxml"]))


def _complete_single_part(exported: Duet, single: Duet) -> Duet:
    """Return `exported` with `single` as its second part, and in that part's key."""
    semitones, fifths = estimate_key_shift(exported.score, single.score)
    notes = select_voice_notes(exported.score), select_voice_notes(single.score)
    if semitones and estimate_interval(*notes)[1] == fifths:  # not merely another signature
        transcribe_document(root := deepcopy(exported.root), Transcription(transpose=semitones))
        exported = Duet.from_root(root)
    return Duet.from_root(replace_second_part(exported, single))


def _find_new_instrument(exported: Duet, edited: Duet, part: int) -> InstrumentName | None:
    """Return the instrument of `part` if it differs in `edited`, or is named only there."""
    old, new = (find_instrument(duet.root, duet.score, part) for duet in (exported, edited))
    was_named, is_named = (find_program_by_name(duet.score, part) for duet in (exported, edited))
    return new if new != old or (is_named and not was_named) else None


def _add_voice_semitones(shift: KeyShift, stored: Notes, exported: Notes) -> KeyShift:
    """Return `shift` with the interval from each of the `stored` notes to its `exported` note."""
    semitones = exported.midi - stored.midi
    is_change = np.append(True, np.diff(semitones) != 0)
    pairs = zip(stored.onset[is_change].tolist(), semitones[is_change].tolist(), strict=True)
    return KeyShift(shift.semitones, shift.fifths, tuple(pairs))


def _describe_bars(verb: str, ticks: list[int], bars: Bars) -> list[str]:
    names = format_bar_ranges(ticks, bars)
    return [f"{verb} bar{'s' * any(char in names for char in ',-')} {names}"] if names else []
