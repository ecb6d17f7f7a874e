"""The `revise` job, which stores a user's edited duet as a voice, or a label file as labels."""

from dataclasses import replace

from sqlalchemy import Connection

from analysis.components import Json, compute_digest
from analysis.generation.options import Options
from analysis.generation.rewriting import filter_satisfied_pins
from analysis.harmony.annotations.files import parse_analyst_name, read_labels
from analysis.io.load import parse_document, serialize_xml
from analysis.io.musicxml.reader import read_score
from analysis.rendering import duet_extraction
from analysis.rendering.edits.storage import (
    KeyShift,
    build_stored_solo,
    has_extra_notation,
    transpose_to_piece,
)
from analysis.rendering.roles import get_solo_index
from analysis.score.instruments import INSTRUMENTS
from analysis.score.note_comparison import has_matching_note
from store.queries import voices
from store.queries.analyses import find_analysis, load_completed_analysis
from store.queries.pieces import get_piece, lock_piece_version
from store.queries.sources import compute_sha256, load_source, save_source
from worker.job import Job, Payload, Result, SaveCallback
from worker.scores import load_document, load_score
from worker.tasks.extraction import ExtractResult
from worker.tasks.labels import UNNAMED_ANALYST, add_label_layer
from worker.tasks.metrics import prepare_voice_content


class ImportEditPayload(Payload):
    kind = "revise"
    source: str  # the hash of the duet's stored MusicXML, or of the label file
    file_name: str
    piece_id: int | None  # None: the piece that a parent job extracted from the solo
    parent_id: int | None = None
    shift: KeyShift = KeyShift()
    edited_bars: str | None = None  # of the second voice
    change: str | None = "brought in"  # None: the duet is the parent's export, unchanged
    changes_score: bool = True  # whether more than the second voice differs from the export
    is_labels: bool = False


class ImportEditResult(Result):
    job_kind = ImportEditPayload.kind
    piece_ids: list[int]
    voice_ids: list[int]
    remarks: list[str]  # messages on what was stored and what was omitted


def import_edit(job: Job[ImportEditPayload]) -> SaveCallback[ImportEditResult]:
    """Store the user's file with the piece that it belongs to."""
    piece_id = job.payload.piece_id or job.get_parent_result(ExtractResult).piece_ids[0]
    with job.database.read() as connection:
        prepare = _prepare_labels if job.payload.is_labels else _prepare_voice
        return prepare(connection, job.payload, piece_id)


def _prepare_voice(
    connection: Connection, payload: ImportEditPayload, piece_id: int
) -> SaveCallback[ImportEditResult]:
    duet = parse_document(load_source(connection, payload.source))
    score, shift = read_score(duet), payload.shift
    omissions = duet_extraction.list_omissions(duet, score)
    remarks = [f"Left out: {', '.join(omissions)}."] * bool(omissions)
    parent = voices.get_voice(connection, payload.parent_id) if payload.parent_id else None
    if parent and payload.change is None:
        message = f"This is voice {parent.id} with no change, so nothing was stored."
        return lambda _: ImportEditResult([piece_id], [parent.id], [message, *remarks])

    piece = get_piece(connection, piece_id)
    piece_root, options = load_document(connection, piece), parent.options if parent else Options()
    instrument = options.instrument
    if shift.is_identity:  # otherwise the notes are stored in the register of the parent
        instrument = duet_extraction.find_instrument(duet, score, -1) or instrument
    in_piece_key = transpose_to_piece(duet, piece_root, shift, INSTRUMENTS[instrument])
    voice = duet_extraction.extract_second_voice(in_piece_key)
    # A voice with no document of its own follows later corrections of the piece.
    solo_root, document = piece_root, None
    if (
        payload.changes_score
        or not shift.is_identity
        or (parent and parent.document)
        or has_extra_notation(duet, voice, INSTRUMENTS[instrument])
    ):
        solo_root = build_stored_solo(duet, in_piece_key, piece_root, shift)
        document = serialize_xml(solo_root)
    solo_score = read_score(solo_root)
    part = parent.part - 1 if parent else get_solo_index(duet)
    if part not in solo_score.notes.part:
        part = int(solo_score.notes.part.min())
    pins = filter_satisfied_pins(options.pins, voice.notes)
    record: Json = {
        "part": part + 1,
        "options": replace(options, instrument=instrument, pins=pins),
        "document": compute_sha256(document) if document else None,
        "edited_bars": payload.edited_bars,
    }
    notes = [column.tolist() for column in vars(voice.notes).values()]
    inputs = [piece.document, parent and parent.identity, record, notes, voice.marks]
    record["identity"] = compute_digest(inputs)
    record["change"] = f"{payload.change}, from {payload.file_name}"
    if parent:
        stored = voices.get_voice_analysis(connection, parent)
        parent_notes = voices.load_voice_notes(connection, parent)
        parent_by_hand = voices.load_voice_notes(connection, parent, by_hand=True)
    else:
        stored = find_analysis(connection, piece_id, None)
        parent_notes = parent_by_hand = voice.notes[:0]
    is_new_note = ~has_matching_note(voice.notes, parent_notes)
    by_hand = is_new_note | has_matching_note(voice.notes, parent_by_hand)
    analysis = None if stored.problem else load_completed_analysis(connection, stored)
    solo = solo_score.select_part(part)
    save_content = prepare_voice_content(record, solo, analysis, voice, by_hand)
    link = voices.VoiceLink(piece_id, None, *((parent.id, parent.analysis_id) if parent else ()))
    origin = f"an edit of voice {parent.id}" if parent else f"a second voice to {piece.name}"

    def save_result(connection: Connection) -> ImportEditResult:
        if document:
            save_source(connection, document)
        locked_link = replace(link, piece_id=lock_piece_version(connection, piece))
        voice_id = voices.link_voice(connection, save_content(connection), locked_link)
        message = f"Voice {voice_id} is {origin}: {record['change']}."
        return ImportEditResult([piece_id], [voice_id], [message, *remarks])

    return save_result


def _prepare_labels(
    connection: Connection, payload: ImportEditPayload, piece_id: int
) -> SaveCallback[ImportEditResult]:
    piece, content = get_piece(connection, piece_id), load_source(connection, payload.source)
    score = load_score(connection, piece)
    read_labels(content, score.bars)  # raises if the file is invalid
    analyst = parse_analyst_name(content) or UNNAMED_ANALYST

    def save_result(connection: Connection) -> ImportEditResult:
        outcome = add_label_layer(connection, piece, score, analyst, content)
        message = f"The labels of {piece.name} by {analyst}: {outcome}."
        return ImportEditResult([piece_id], [], [message])

    return save_result
