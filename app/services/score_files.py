"""Rendering a finished score to files: the last step of every export command."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from analysis.io.load import serialize_xml
from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.edits.storage import restore_edit
from analysis.rendering.formats import render_document, render_suite
from analysis.rendering.movements import extract_movement
from analysis.rendering.numerals import convert_numerals_for_export
from analysis.rendering.options import NO_TRANSCRIPTION
from analysis.rendering.phrases import remove_layout_hints
from analysis.rendering.tempo_marks import add_tempo_marks
from analysis.rendering.titles import set_default_title
from app.files import OutputDirectory
from app.services.export_request import ExportRequest
lazy from analysis.rendering.transcription import transcribe_document

log = logging.getLogger(__name__)


class ScoreFiles(NamedTuple):
    contents: dict[str, bytes]  # keyed by file name suffix, such as ".pdf"
    warnings: list[str]

    def write(
        self, output_directory: OutputDirectory, stem: str, request: ExportRequest, source: object
    ) -> list[Path]:
        """Write the files. `source` identifies the music for `OutputDirectory.write_files`."""
        for warning in self.warnings:
            log.warning("%s: %s", stem, warning)
        options = asdict(request) | {"to": None}
        if (movement := options.pop("movement")) is not None:
            stem += f".movement{movement}"
        return output_directory.write_files(stem, self.contents, request=(source, options))


def render_score_files(document: Element, name: str, request: ExportRequest) -> ScoreFiles:
    """Render `document`, modifying it in place. `name` is its title if it has none."""
    warnings = _finalize_document(document, name, request)
    if request.movement is not None:
        document = extract_movement(document, read_score(document).bars, request.movement)
    contents = {}
    if request.rendered_formats and not request.book:
        contents = render_document(
            document, request.rendered_formats, request.playback, request.layout
        )
    if "musicxml" in request.formats:
        remove_layout_hints(document)
        convert_numerals_for_export(document)
        add_tempo_marks(document, request.playback.tempo)
        contents = {".musicxml": serialize_xml(document)} | contents
    return ScoreFiles(contents, warnings)


def render_book_files(
    title: str, movements: Sequence[tuple[Element, str]], request: ExportRequest
) -> ScoreFiles:
    """Like `render_score_files`, for several (document, name) `movements` as one book."""
    warnings = [
        f"{name}: {warning}"
        for document, name in movements
        for warning in _finalize_document(document, name, request)
    ]
    documents = [document for document, _ in movements]
    return ScoreFiles(
        render_suite(title, documents, request.rendered_formats, request.playback, request.layout),
        warnings,
    )


def _finalize_document(document: Element, name: str, request: ExportRequest) -> list[str]:
    transcription = restore_edit(document, request.transcription)
    set_default_title(document, name)
    if transcription == NO_TRANSCRIPTION:
        return []
    return transcribe_document(document, transcription)
