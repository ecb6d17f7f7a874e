"""Rendering each view of the implied voices as notation and audio."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from analysis.errors import UserError
from analysis.implied_voices.table import STREAM_NAMES, ImpliedVoices
from analysis.implied_voices.texture import fit_streams_to_bass, remove_bass_doublings
from analysis.io.musicxml.reader import Element
from analysis.rendering import implied_voices as notation
from analysis.rendering.instrumentation import add_missing_programs
from analysis.rendering.numerals import add_numerals
from analysis.rendering.options import AUDIO_FORMATS, DEFAULT_LAYOUT, Playback
from analysis.rendering.phrases import mark_phrases
from analysis.rendering.tempo import compute_bar_tempos
from analysis.rendering.tempo_marks import write_missing_tempos
from app.services.export import VoiceEntry, add_voice_part, load_voice_entries
from app.services.export_request import ExportRequest
from app.services.implied_voices import SeparatedSolo, load_separated_solo
from app.services.reveal_request import SECOND_VOICE_VIEWS, View
from app.services.score_files import ScoreFiles, render_score_files
from store.database import Database
from store.queries.voices import load_voice_notes

VIEW_SUFFIXES = frozendict(
    solo=".voices.solo", open=".voices", texture=".voices.texture", keyboard=".voices.keyboard"
)
SECOND_VOICE_NAME = "second"


@dataclass(frozen=True)
class RevealSubject:
    """A solo to reveal, optionally with one of its second voices."""

    piece_id: int
    part: str | None = None
    voice_id: int | None = None


class ViewRenderer:
    """Builds the MusicXML documents and export files of one subject."""

    def __init__(self, database: Database, subject: RevealSubject) -> None:
        self.entry: VoiceEntry | None = None
        if subject.voice_id is not None:
            (self.entry,) = load_voice_entries(database, [subject.voice_id])
            if self.entry.piece.id != subject.piece_id:
                raise UserError(f"voice {subject.voice_id} was written for another piece")
            with database.read() as connection:
                self.second_voice = load_voice_notes(connection, self.entry.voice)
        part = str(self.entry.voice.part) if self.entry else subject.part
        self.solo: SeparatedSolo = load_separated_solo(database, subject.piece_id, part)
        self.score, self.voices = self.solo.separation.solo, self.solo.voices
        if self.entry:
            harmonies = self.solo.separation.analysis.harmonies
            self.voices = fit_streams_to_bass(
                self.voices, self.second_voice, self.score.bars, harmonies
            )
        self._coloured_solo = notation.copy_single_part(self.solo.document, self.solo.part)
        add_missing_programs(self._coloured_solo, self.score)
        self.rows_by_id = notation.colour_solo(self._coloured_solo, self.score, self.voices)

    def get_view_voices(self, view: View) -> ImpliedVoices:
        if view == "solo":
            return replace(self.voices, held=self.voices.duration)
        if view in SECOND_VOICE_VIEWS and self.entry:
            return remove_bass_doublings(self.voices, self.second_voice)
        return self.voices

    def build_notation(self, view: View) -> Element:
        if view in SECOND_VOICE_VIEWS and not self.entry:
            raise UserError("the texture needs a second voice: write one first")
        root, voices = deepcopy(self._coloured_solo), self.get_view_voices(view)
        if view == "keyboard":
            notation.reduce_to_keyboard(root, self.score, voices, self.second_voice)
            return root
        if view == "solo":
            notation.add_legend(root, self.voices)
        else:
            notation.add_stream_staves(root, self.score, voices, keep_solo=view == "open")
        return self._add_second_voice(root)

    def build_playback(
        self, view: View, playback: Playback, only: Sequence[str]
    ) -> tuple[Element, Playback]:
        """Return the document and playback options that play the streams instead of the solo.

        The solo remains, muted, to set the tempo. `playback.mute` and `only` name streams or the
        second voice.
        """
        muted = self._list_muted_streams(playback.mute, only)
        root = deepcopy(self._coloured_solo)
        if view != "solo" or set(muted) - {SECOND_VOICE_NAME}:
            notation.add_stream_staves(root, self.score, self.get_view_voices(view), keep_solo=True)
            muted = ["solo", *muted]
        return self._add_second_voice(root), replace(playback, mute=tuple(muted))

    def render_files(self, view: View, request: ExportRequest, only: Sequence[str]) -> ScoreFiles:
        """Render `view` in the requested formats, keyed by file name suffix."""
        if request.figures or request.realize or request.transcription.solo:
            raise UserError("the implied voices take no figures, and no other solo instrument")
        audio_formats = [name for name in request.formats if name in AUDIO_FORMATS]
        notation_formats = [name for name in request.formats if name not in AUDIO_FORMATS]
        rendered = []
        if notation_formats:
            rendered.append(self._render_notation(view, request, notation_formats))
        if audio_formats:
            document, playback = self.build_playback(view, request.playback, only)
            audio_request = replace(request, to=",".join(audio_formats), playback=playback)
            rendered.append(render_score_files(document, self.solo.piece.stem, audio_request))
        contents = {
            VIEW_SUFFIXES[view] + suffix: content
            for files in rendered
            for suffix, content in files.contents.items()
        }
        return ScoreFiles(contents, rendered[0].warnings)

    def _render_notation(
        self, view: View, request: ExportRequest, formats: list[str]
    ) -> ScoreFiles:
        """Render the notation `formats`. Only the texture view has parts, by default all."""
        root, layout, tempo = self.build_notation(view), request.layout, request.playback.tempo
        analysis = self.solo.separation.analysis
        mark_phrases(root, self.score.bars, analysis.phrases)
        if request.numerals:
            add_numerals(root, self.score.bars, analysis)
        if view != "texture":
            layout = replace(layout, parts="score")
        else:
            parts = "score,all" if layout.parts == DEFAULT_LAYOUT.parts else layout.parts
            layout = replace(layout, parts=parts, cues="none")  # cues require a solo part
        if view in SECOND_VOICE_VIEWS and not tempo:  # no solo part is there to set the tempo
            tempos = compute_bar_tempos(self._coloured_solo, self.score)
            write_missing_tempos(root, self.score.bars, tempos, is_estimate=True)
        notation_request = replace(
            request, to=",".join(formats), layout=layout, playback=Playback(tempo)
        )
        contents, warnings = render_score_files(root, self.solo.piece.stem, notation_request)
        # The renderer names the first part "solo"; rename its file after the top stream.
        renamed = {".solo.pdf": f".{STREAM_NAMES[self.voices.used_streams[0]]}.pdf"}
        return ScoreFiles(
            {renamed.get(suffix, suffix): content for suffix, content in contents.items()}, warnings
        )

    def _add_second_voice(self, root: Element) -> Element:
        if self.entry:
            add_voice_part(root, self.score, self.entry.voice, self.second_voice)
            notation.rename_last_part(root, "Second voice", "II")
        return root

    def _list_muted_streams(self, mute: Sequence[str], only: Sequence[str]) -> list[str]:
        mute, only = validate_stream_names(mute), validate_stream_names(only)
        present: list[str] = [STREAM_NAMES[stream] for stream in self.voices.used_streams]
        present += [SECOND_VOICE_NAME] * bool(self.entry)
        muted = [name for name in present if name in mute or (only and name not in only)]
        if muted == present:
            raise UserError(f"nothing is left to hear: it has {', '.join(present)}")
        return muted


def validate_stream_names(names: Sequence[str]) -> list[str]:
    valid_names = [*STREAM_NAMES, SECOND_VOICE_NAME]
    requested = [name.strip().lower() for name in names]
    if unknown := [name for name in requested if name not in valid_names]:
        raise UserError(f"no line is called {unknown[0]!r}: choose from {', '.join(valid_names)}")
    return requested
