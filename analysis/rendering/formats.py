"""Entry points for rendering scores and audio. Each format imports its libraries lazily.

A document is a partwise MusicXML tree whose last part is the second voice. It is not modified.
"""

import io
from collections.abc import Collection, Iterator, Sequence

from analysis.errors import UserError
from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering import options
from analysis.rendering.audio.performance import build_performance
from analysis.rendering.audio.playlist import Playlist, build_playlist
from analysis.rendering.movements import remove_heading_words, split_document
from analysis.rendering.options import DEFAULT_LAYOUT, DEFAULT_PLAYBACK, Layout
from analysis.rendering.options import Playback as Playback  # re-exported
from analysis.rendering.titles import split_title
lazy from analysis.rendering.audio.midi import write_midi
lazy from analysis.rendering.audio.recording import render_recording
lazy from analysis.rendering.engraving import contents, svg
lazy from analysis.rendering.engraving.pages import render_pages
lazy from analysis.rendering.engraving.pdf import write_pdf


def render_document(
    document: Element,
    formats: Collection[str],
    playback: Playback = DEFAULT_PLAYBACK,
    layout: Layout = DEFAULT_LAYOUT,
) -> dict[str, bytes]:
    """Return the content of each output file, keyed by file name suffix.

    Suffixes are ".pdf", ".part.pdf" (the last part, if there are several) and those of other parts;
    ".svg", or "-1.svg", "-2.svg"... for several pages; ".mid", ".wav" and ".mp3". A document
    with several movements gives one book and one recording.
    """
    return _render_formats(None, [document], formats, playback, layout)


def render_suite(
    title: str,
    documents: Sequence[Element],
    formats: Collection[str],
    playback: Playback = DEFAULT_PLAYBACK,
    layout: Layout = DEFAULT_LAYOUT,
) -> dict[str, bytes]:
    """Like `render_document`, but combine `documents`, in order, into one book and recording."""
    if not documents:
        raise UserError(f"{title} has no movements")
    return _render_formats(title, documents, formats, playback, layout)


def render_inline_svg(document: Element, *, width: int = 1000) -> str:
    """Return the music, without headings, as one `<svg>` that is safe to embed in HTML.

    `width` is in CSS pixels at the default staff size; the SVG scales to its container. Each note
    is a `<g class="note">` with the id that `compute_timemap` uses.
    """
    return svg.render_continuous_svg(document, width)


def compute_timemap(
    document: Element, playback: Playback = DEFAULT_PLAYBACK
) -> dict[str, list[tuple[float, float]]]:
    """Return the (start, end) seconds of every playing of each note, keyed by note id."""
    return build_performance(document, playback).compute_note_times()


def stream_audio(document: Element, audio_format: str, playback: Playback) -> Iterator[int | bytes]:
    """Yield the size in bytes of a "wav" or "mp3" file, then its blocks as they are rendered."""
    size, blocks = render_recording(build_playlist(None, [document], playback), audio_format)
    yield size
    yield from blocks


def _render_formats(
    title: str | None,
    documents: Sequence[Element],
    formats: Collection[str],
    playback: Playback,
    layout: Layout,
) -> dict[str, bytes]:
    if unknown := sorted(set(formats) - set(options.FORMATS)):
        choices = ", ".join(options.FORMATS)
        raise UserError(f"cannot render {', '.join(unknown)}: choose from {choices}")
    files: dict[str, bytes] = {}
    scores = list(map(read_score, documents))
    groups = [split_document(d, score.bars) for d, score in zip(documents, scores, strict=True)]
    movements = [movement for group in groups for movement in group]
    if title is None and movements != list(documents):
        title = ": ".join(filter(None, split_title(scores[0])))
    if options.AUDIO_FORMATS & {*formats}:
        played = documents if playback.bars else movements  # bar names refer to the whole file
        files |= _render_audio_formats(build_playlist(title, played, playback), formats)
    if "pdf" in formats or "svg" in formats:
        full_score = contents.build_full_score(title, movements, playback.tempo)
        for movement in full_score.movements:
            if movement.document not in documents:  # a copy, which may be modified
                remove_heading_words(movement.document, movement.heading)
        files |= _render_print_formats(full_score, formats, layout)
    return files


def _render_audio_formats(playlist: Playlist, formats: Collection[str]) -> dict[str, bytes]:
    files = {}
    for audio_format in ("wav", "mp3"):
        if audio_format in formats:
            buffer = io.BytesIO()  # b"".join would hold the file in memory twice
            buffer.writelines(render_recording(playlist, audio_format).blocks)
            files[f".{audio_format}"] = buffer.getvalue()
    if "midi" in formats:
        files[".mid"] = write_midi(playlist)
    return files


def _render_print_formats(
    full_score: contents.PrintContents, formats: Collection[str], layout: Layout
) -> dict[str, bytes]:
    files = {}
    if "pdf" in formats:
        for suffix, part_contents in contents.list_score_and_parts(full_score, layout):
            files[f"{suffix}.pdf"] = write_pdf(part_contents, layout)
    if "svg" in formats:
        pages = [svg.serialize_svg(page.svg) for page in render_pages(full_score, layout)]
        for number, page in enumerate(pages, 1):
            files[f"-{number}.svg" if len(pages) > 1 else ".svg"] = page
    return files
