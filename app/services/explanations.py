"""Explanations, in musical terms, of why a generated note was chosen."""

from dataclasses import dataclass
from typing import Literal

from analysis.errors import NotFoundError
from analysis.parameters.engines import get_voice_engine
from analysis.theory.intervals import Pitch, format_interval
from analysis.theory.pitch import format_tpc
from analysis.theory.voice_leading import DISSONANT_INTERVALS, PERFECT_INTERVALS
from store.database import Database
from store.queries.columns import quarters_to_ticks
from store.queries.library import VoiceNote, list_voice_notes
from store.queries.paging import PageRange
from store.queries.parameters import get_version
from store.queries.voices import StoredVoice

SCALE_DEGREE_NAMES = (
    *("tonic", "supertonic", "mediant", "subdominant"),
    *("dominant", "submediant", "leading note"),
)
# Line-of-fifths offsets from the tonic. Minor includes both forms of its sixth and seventh.
SCALE_FIFTHS = frozendict({"major": range(-1, 6), "minor": (*range(-4, 4), 5)})
CHORD_MEMBERS = ("root", "third", "fifth", "seventh")
NoteOrigin = Literal["engine", "pin", "hand"]
ORIGIN_MESSAGES = frozendict(
    {"pin": "You pinned this note.", "hand": "This note was written by hand."}
)


@dataclass(frozen=True)
class CostTerm:
    term: str
    meaning: str
    cost: float


@dataclass(frozen=True)
class Explanation:
    note: VoiceNote
    chosen_by: NoteOrigin
    key: str | None
    chord: str | None
    solo: str
    motion: str
    phrase: str  # a sentence describing how the note was selected
    terms: list[CostTerm]  # nonzero terms, by descending absolute cost


def explain_note(database: Database, voice: StoredVoice, position: int) -> Explanation:
    with database.read() as connection:
        page_range = PageRange(max(position - 1, 0), 1 + (position > 0))
        pair = list_voice_notes(connection, voice, page_range)
        if position >= pair.total:
            raise NotFoundError(f"voice {voice.id} has no note {position}: it has {pair.total}")
        *previous, note = pair.items
        version = get_version(connection, voice.version_id) if voice.version_id else None
    engine = get_voice_engine(version.engine) if version else None
    meanings, describe = (engine.terms, engine.describe) if engine else ({}, None)
    terms = [CostTerm(term, meanings.get(term, term), cost) for term, cost in note.costs.items()]
    is_pinned = quarters_to_ticks([note.onset])[0] in [pin.onset for pin in voice.options.pins]
    chosen_by: NoteOrigin = "pin" if is_pinned else "hand" if note.by_hand else "engine"
    return Explanation(
        note=note,
        chosen_by=chosen_by,
        key=_describe_scale_degree(note),
        chord=_describe_chord_role(note),
        solo=_describe_harmonic_interval(note),
        motion=_describe_melodic_motion(previous[0], note) if previous else "The first note.",
        phrase=ORIGIN_MESSAGES.get(chosen_by)
        or (describe(note.details) if describe and note.details else ""),
        terms=sorted((term for term in terms if term.cost), key=lambda term: -abs(term.cost)),
    )


def _describe_scale_degree(note: VoiceNote) -> str | None:
    if note.key is None:
        return None
    tonic, mode = note.key.split()
    fifths = note.tpc - Pitch.from_name(f"{tonic}4").tpc
    if fifths not in SCALE_FIFTHS[mode]:
        return f"A chromatic note in {note.key}."
    degree = "subtonic" if fifths == -2 else SCALE_DEGREE_NAMES[fifths * 4 % 7]
    return f"The {degree} of {note.key}."


def _describe_chord_role(note: VoiceNote) -> str | None:
    if not note.tones:
        return None
    member = dict(zip(note.tones.split(), CHORD_MEMBERS, strict=False)).get(format_tpc(note.tpc))
    role = f"The {member} of" if member else "A non-chord note against"
    return f"{role} {note.chord} ({note.roman})."


def _describe_harmonic_interval(note: VoiceNote) -> str:
    if note.anchor is None:
        return "The solo rests here."
    pitch, solo_pitch = Pitch(note.midi, note.tpc), Pitch.from_name(note.anchor)
    if pitch.midi == solo_pitch.midi:
        return f"In unison with the solo’s {note.anchor}."
    semitones = abs(pitch.midi - solo_pitch.midi) % 12
    name = format_interval(pitch, solo_pitch)
    kind = "a perfect consonance" if semitones in PERFECT_INTERVALS else "an imperfect consonance"
    if semitones in DISSONANT_INTERVALS or "augmented" in name or "diminished" in name:
        kind = "a dissonance"
    side = "below" if pitch.midi < solo_pitch.midi else "above"
    return f"{name.capitalize()} {side} the solo’s {note.anchor}: {kind}."


def _describe_melodic_motion(previous: VoiceNote, note: VoiceNote) -> str:
    if previous.midi == note.midi:
        return "Repeats the note before."
    name = format_interval(Pitch(previous.midi, previous.tpc), Pitch(note.midi, note.tpc))
    verb = "Steps" if abs(note.midi - previous.midi) <= 2 else "Leaps"
    return f"{verb} {'up' if note.midi > previous.midi else 'down'} {name} from {previous.name}."
