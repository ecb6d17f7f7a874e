"""User options for page layout and playback, with their help text and valid ranges.

This module does not import NumPy, so that `--help` stays fast.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from analysis.errors import UserError
from analysis.score.instruments import InstrumentName

FORMATS = ("pdf", "svg", "midi", "wav", "mp3")
AUDIO_FORMATS = frozenset({"midi", "wav", "mp3"})
TEMPO_RANGE = (10, 600)
CONCERT_PITCH = 440.0
PITCH_RANGE = (350, 500)
LOOP_RANGE = (1, 100)
TRANSPOSITION_RANGE = (-36, 36)
STAFF_SIZE_RANGE = (4, 10)

Cues = Literal["notes", "staff", "none"]


@dataclass(frozen=True)
class Playback:
    """Sound and practice"""

    tempo: Annotated[float | None, "Quarter notes a minute at the start."] = None
    mute: Annotated[
        tuple[str, ...],
        "A part to leave out: solo, second, or a part's number or name. May be repeated.",
    ] = ()
    bars: Annotated[str | None, "Play only these bars, such as 9-16, with no repeats."] = None
    count_in: Annotated[bool, "Count a bar before the music."] = False
    loop: Annotated[int, "Play it this many times."] = 1
    click: Annotated[bool, "A metronome throughout."] = False
    pitch: Annotated[float, "Of the A, in hertz, such as 415."] = CONCERT_PITCH
    steady: Annotated[bool, "Do not slow into the last cadence."] = False

    def __post_init__(self) -> None:
        # Python callers may pass a single name or None instead of a tuple.
        mute = (self.mute,) if isinstance(self.mute, str) else tuple(self.mute or ())
        object.__setattr__(self, "mute", mute)
        validate_range("the tempo", self.tempo, TEMPO_RANGE, "quarter notes per minute")
        validate_range("the loop count", self.loop, LOOP_RANGE, "times")
        validate_range("the pitch", self.pitch, PITCH_RANGE, "hertz")


@dataclass(frozen=True)
class Layout:
    """Pages"""

    page: Annotated[Literal["a4", "letter"] | None, "Default: A4 that also fits Letter."] = None
    staff_size: Annotated[float, "Height of a staff, in millimetres."] = 6.5
    parts: Annotated[
        str, "The PDFs to make: any of score,second,solo,all, or a part's number or name."
    ] = "score,second"
    cues: Annotated[
        Cues, "The solo in the others' parts: cue notes, all of it on a small staff, or none."
    ] = "notes"

    def __post_init__(self) -> None:
        validate_range("the staff size", self.staff_size, STAFF_SIZE_RANGE, "millimetres")

    @property
    def part_names(self) -> list[str]:
        return [name.strip() for name in self.parts.split(",")]


@dataclass(frozen=True)
class Transcription:
    """Other instruments"""

    solo: Annotated[
        InstrumentName | None, "Rewrite the solo for this instrument, on its matching strings."
    ] = None
    second: Annotated[InstrumentName | None, "Rewrite the second voice for this one."] = None
    transpose: Annotated[int | None, "Semitones to move the solo by. The others follow."] = None

    def __post_init__(self) -> None:
        validate_range("the transposition", self.transpose, TRANSPOSITION_RANGE, "semitones")


def validate_range(name: str, value: float | None, limits: tuple[int, int], unit: str) -> None:
    """Raise `UserError` unless `value` is None or within the inclusive `limits`."""
    if value is not None and not limits[0] <= value <= limits[1]:
        raise UserError(f"{name} must be {limits[0]} to {limits[1]} {unit}, not {value}")


DEFAULT_PLAYBACK = Playback()
DEFAULT_LAYOUT = Layout()
NO_TRANSCRIPTION = Transcription()
