"""HTTP responses for file downloads and plots."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query
from starlette.responses import Response, StreamingResponse

from analysis.errors import UserError
from app.files import sanitize_stem
from app.services.score_files import ScoreFiles

WARNING_HEADER = "Hidden-Voices-Warning"
BLOCK_BYTES = 1 << 20
MEDIA_TYPES = frozendict(
    {
        ".csv": "text/csv",
        ".json": "application/json",
        ".mid": "audio/midi",
        ".mp3": "audio/mpeg",
        ".musicxml": "application/vnd.recordare.musicxml+xml",
        ".pdf": "application/pdf",
        ".rntxt": "text/plain",
        ".svg": "image/svg+xml",
        ".wav": "audio/wav",
    }
)
# Plots use inline styles. The policy forbids everything else when one is opened directly.
SVG_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"
)

NARROW_PLOT_INCHES = (5.9, 4.2)
NarrowQuery = Annotated[bool, Query(description="Lay the plot out for a phone.")]


def build_attachment_response(stem: str, suffix: str, content: bytes) -> Response:
    # Stream in blocks: a long recording sent as one body would be copied several times.
    blocks = (content[start : start + BLOCK_BYTES] for start in range(0, len(content), BLOCK_BYTES))
    return build_streaming_response(stem, suffix, blocks, len(content))


def build_streaming_response(
    stem: str, suffix: str, blocks: Iterator[bytes], size: int | None = None
) -> Response:
    filename = quote(sanitize_stem(stem) + suffix, safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{filename}"}
    headers |= {} if size is None else {"Content-Length": str(size)}
    return StreamingResponse(blocks, 200, headers, MEDIA_TYPES[PurePath(f"_{suffix}").suffix])


def build_download_response(stem: str, score_files: ScoreFiles) -> Response:
    """Return the single file of `score_files` as an attachment, with warnings in a header."""
    if len(score_files.contents) > 1:
        raise UserError("a download is one file: choose one part")
    response = build_attachment_response(stem, *score_files.contents.popitem())
    if score_files.warnings:
        response.headers[WARNING_HEADER] = quote("; ".join(score_files.warnings), safe=" ,:;@")
    return response


def build_svg_response(svg: bytes) -> Response:
    headers = {"Content-Security-Policy": SVG_CONTENT_SECURITY_POLICY}
    return Response(svg, media_type=MEDIA_TYPES[".svg"], headers=headers)


def declare_file_responses(*suffixes: str) -> dict[str, Any]:
    """Return route options that declare the media types of `suffixes` in OpenAPI."""
    binary = {"schema": {"type": "string", "format": "binary"}}
    content = {MEDIA_TYPES[suffix]: binary for suffix in suffixes}
    return {"response_class": Response, "responses": {200: {"content": content}}}
