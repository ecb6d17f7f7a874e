"""Convert the bytes of a score file to partwise MusicXML trees."""

import io
import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from lxml import etree

from analysis.errors import ScoreParseError, UserError
from analysis.io.draft import Draft
from analysis.io.musicxml.beat_limit import check_solo_beats
from analysis.io.musicxml.normalization import normalize_musicxml
from analysis.io.musicxml.reader import Element, build_no_notes_error, read_score
from analysis.io.xml_parser import convert_to_partwise, parse_xml, strip_namespaces, unpack_mxl
from analysis.score.limits import MAX_CONVERTED_BYTES, MAX_FILE_BYTES, check_limit
from analysis.score.table import Score
lazy from analysis.io.abc.reader import read_abc
lazy from analysis.io.kern.reader import read_kern
lazy from analysis.io.mei.reader import read_mei
lazy from analysis.io.midi.reader import read_midi
lazy from analysis.io.musescore import convert_with_musescore, find_musescore
lazy from analysis.io.musicxml.draft_writer import write_draft
lazy from analysis.io.romantext import read_roman_text

CONVERTED_FORMATS = frozendict(
    {
        **{".krn": "kern", ".kern": "kern", ".mei": "MEI", ".abc": "ABC"},
        **{".mid": "MIDI", ".midi": "MIDI", ".rntxt": "RomanText"},
    }
)
SCORE_SUFFIXES = (".musicxml", ".xml", ".mxl", ".mscz", *CONVERTED_FORMATS)
ABC_CHARSET = re.compile(rb"(?im)^(?:%%|I: ?)abc-charset +(iso-8859-(?:10|[1-9]))\b")
IMAGE_SIGNATURES = frozendict(
    {b"%PDF": "a PDF", b"\x89PNG": "a picture", b"\xff\xd8\xff": "a picture"}
)
MUSESCORE_SUFFIXES = (".mscz", ".mscx")
NOTATION_PROGRAM_SUFFIXES = (".sib", ".mus", ".musx", ".dorico", ".capx", ".ly")
SCORDATURA_NOTICE = (
    "the score has a scordatura, and its notes are taken to sound as written; "
    "if they show the fingering instead, export it at sounding pitch"
)


def read_file(path: Path) -> bytes:
    """Return the bytes at `path`; raise `UserError` if unreadable or above `MAX_FILE_BYTES`."""
    try:
        if not path.is_file():
            raise UserError("not a regular file" if path.exists() else "no such file")
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror}") from error


def parse_document(data: bytes) -> Element:
    """Parse MusicXML or MXL `data` into a partwise tree."""
    _validate_bytes(data)
    return convert_to_partwise(parse_xml(unpack_mxl(data) if data.startswith(b"PK") else data))


class ParsedPiece(NamedTuple):
    """One piece of a score file, converted to MusicXML."""

    document: bytes  # input of `parse_document`
    notices: tuple[str, ...] = ()  # assumptions made during conversion
    hides_upbeat: bool = False  # a MIDI file starts on a bar line, so an upbeat may be unmarked
    root: Element | None = None  # the parsed `document`, if available


def read_pieces(
    data: bytes, name: str, *, upbeat: int | None = None
) -> list[ParsedPiece | UserError]:
    """Return each piece in the file called `name`, or the error for a piece that fails.

    MusicXML that needs no normalization is returned unchanged. The output is deterministic.
    `upbeat` is the length, in ticks, of the music before a MIDI file's first bar line.
    """
    _validate_bytes(data)
    suffix = PurePath(name).suffix.lower()
    if suffix in MUSESCORE_SUFFIXES and (executable := find_musescore()):
        data = convert_with_musescore(executable, data, suffix)
    elif suffix in (*MUSESCORE_SUFFIXES, *NOTATION_PROGRAM_SUFFIXES):
        raise ScoreParseError(f"{suffix} is a notation program's own format; export it as MusicXML")
    file_format = CONVERTED_FORMATS.get(suffix)
    if file_format == "MIDI":
        root, hides_upbeat = read_midi(data, upbeat)
        check_solo_beats(document := serialize_xml(root))
        return [ParsedPiece(document, hides_upbeat=hides_upbeat)]
    if file_format in (None, "MEI"):
        xml = unpack_mxl(data) if data.startswith(b"PK") else data
        check_solo_beats(xml)
        # MEI programs often write invalid XML ids, such as ids that start with a digit.
        normalized = xml.replace(b"xml:id=", b"id=")
        root = parse_document(normalized)
        had_namespace = strip_namespaces(root)
        if not (file_format or root.tag in ("mei", "meiCorpus")):
            notices = (SCORDATURA_NOTICE,) if next(root.iter("accord"), None) is not None else ()
            if _normalize_or_raise(convert_to_partwise(root)) or had_namespace:
                return [ParsedPiece(serialize_xml(root), notices)]
            return [ParsedPiece(data, notices, root=root if normalized == xml else None)]
        drafts: Iterable[Draft | UserError] = read_mei(root)
    else:
        drafts = _read_text_format(data, str(file_format))
    if not (pieces := list(map(_convert_draft, drafts))):
        raise build_no_notes_error()
    return pieces


def convert_to_documents(data: bytes, name: str) -> list[bytes]:
    """Return the MusicXML documents from `read_pieces`; raise the first piece's error, if any."""
    documents = []
    for piece in read_pieces(data, name):
        if isinstance(piece, UserError):
            raise piece
        documents.append(piece.document)
    return documents


def _validate_bytes(data: bytes) -> None:
    check_limit(len(data), MAX_FILE_BYTES, "bytes")
    if not data or data.isspace():
        raise ScoreParseError("the file is empty")
    for signature, description in IMAGE_SIGNATURES.items():
        if data.startswith(signature):
            raise ScoreParseError(
                f"this is {description}, which holds no notes to read; "
                "scan it to MusicXML with a music recognition program first"
            )


def _read_text_format(data: bytes, file_format: str) -> Iterable[Draft | UserError]:
    check_limit(len(data), MAX_CONVERTED_BYTES, f"bytes of {file_format}")
    charset = ABC_CHARSET.search(data) if file_format == "ABC" else None
    encoding = charset[1].decode() if charset else "utf-8-sig"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding=encoding).read()
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise ScoreParseError(
            f"line {line_number} is not in the encoding UTF-8; save the file as UTF-8"
        ) from error
    if file_format == "ABC":
        return read_abc(text)
    if file_format == "kern":
        return read_kern(text)
    return [read_roman_text(text)]


def _convert_draft(draft: Draft | UserError) -> ParsedPiece | UserError:
    if isinstance(draft, UserError):
        return draft
    try:
        _normalize_or_raise(root := write_draft(draft))
        check_solo_beats(document := serialize_xml(root))
    except UserError as error:
        return error
    return ParsedPiece(document, tuple(draft.notices))


def _normalize_or_raise(root: Element) -> bool:
    try:
        return normalize_musicxml(root)
    except (ValueError, KeyError, OverflowError) as error:
        read_score(root)  # raises an error that names the bar
        raise ScoreParseError(
            "broken MusicXML: a value that should be a number is not one"
        ) from error


def serialize_xml(root: Element) -> bytes:
    return etree.tostring(
        root.getroottree(), xml_declaration=True, encoding="UTF-8", pretty_print=True
    )


def load_score(path: Path) -> Score:
    """Return the score of the first piece in the file at `path`."""
    return read_score(parse_document(convert_to_documents(read_file(path), path.name)[0]))
