"""Naming, starring and removing stored voices."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.errors import UserError
from store.database import Database
from store.names import normalize_unicode
from store.queries import voices
from store.queries.library import VoiceSummary, get_voice_summary

MAX_VOICE_NAME_LENGTH = 100


@dataclass(frozen=True)
class VoiceRemoval:
    voices: list[VoiceSummary]  # removed, with their notes, metrics and figures
    edits: list[int]  # ids of the edits of those voices, which are kept


def label_voice(
    database: Database, voice_id: int, *, name: str | None = None, starred: bool | None = None
) -> VoiceSummary:
    """Set `name` and `starred`. None leaves a value unchanged; an empty `name` clears it."""
    labels: dict[str, object] = {} if starred is None else {"starred": starred}
    if name is not None:
        name = " ".join(normalize_unicode(name).split())
        if len(name) > MAX_VOICE_NAME_LENGTH or any(character < " " for character in name):
            raise UserError(
                f"a voice's name is one line of up to {MAX_VOICE_NAME_LENGTH} characters"
            )
        labels["name"] = name or None
    if not labels:
        raise UserError("give a name, or say whether it is starred")
    with database.write() as connection:
        voice = voices.get_voice(connection, voice_id)
        voices.update_voice_labels(connection, voice.id, **labels)
        return get_voice_summary(connection, voice)


def remove_voices(database: Database, voice_ids: Sequence[int], *, dry_run: bool) -> VoiceRemoval:
    with database.read() if dry_run else database.write() as connection:
        stored_voices = [
            voices.get_voice(connection, voice_id) for voice_id in dict.fromkeys(voice_ids)
        ]
        edit_ids = {
            edit.id
            for voice in stored_voices
            for edit in voices.list_voice_edits(connection, voice)
        }
        summaries = [get_voice_summary(connection, voice) for voice in stored_voices]
        for voice in () if dry_run else stored_voices:
            voices.delete_voice(connection, voice.id)
    return VoiceRemoval(summaries, sorted(edit_ids - set(voice_ids)))


def describe_voice(voice: VoiceSummary) -> str:
    details = voice.title, voice.name, "starred" * voice.starred, voice.change or voice.params
    return f"voice {voice.id} ({'; '.join(filter(None, details))})"


def describe_voice_removal(removal: VoiceRemoval) -> str:
    """Format `removal`: "voice 3 (Gigue; starred), with its notes, measures and figures"."""
    pronoun = "its" if len(removal.voices) == 1 else "their"
    voice_list = ", ".join(map(describe_voice, removal.voices))
    return f"{voice_list}, with {pronoun} notes, measures and figures"
