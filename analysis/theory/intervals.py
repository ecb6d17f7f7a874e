"""Names of the intervals between spelled pitches."""

from typing import NamedTuple, Self

from analysis.theory.pitch import compute_midi, compute_tpc, get_staff_step

INTERVAL_NUMBERS = (
    *("unison", "second", "third", "fourth", "fifth", "sixth", "seventh", "octave"),
    *("ninth", "tenth", "eleventh", "twelfth"),
)
OCTAVE_COUNT_NAMES = (
    "an octave",
    *(f"{count} octaves" for count in ("two", "three", "four", "five", "six")),
)


class Pitch(NamedTuple):
    midi: int
    tpc: int

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Parse a `name` such as "F#3": the inverse of `format_note_name`."""
        letter, alter = name[0], name.count("#") - name.count("b")
        octave = int(name[1:].lstrip("#b"))
        return cls(compute_midi(letter, alter, octave), compute_tpc(letter, alter))

    @property
    def staff_step(self) -> int:
        return get_staff_step(self.midi, self.tpc)


def format_interval(first: Pitch, second: Pitch) -> str:
    """Name the interval in either order: "a minor tenth", "two octaves and a perfect fifth"."""
    low, high = sorted((first, second), key=lambda pitch: (pitch.staff_step, pitch.midi))
    steps, fifths = high.staff_step - low.staff_step, high.tpc - low.tpc
    if not fifths:
        return _format_octaves(steps // 7) if steps else "a unison"
    if steps < len(INTERVAL_NUMBERS):
        return f"{_format_quality(fifths)} {INTERVAL_NUMBERS[steps]}"
    octaves = (steps - 1) // 7
    simple_interval = f"{_format_quality(fifths)} {INTERVAL_NUMBERS[steps - 7 * octaves]}"
    return f"{_format_octaves(octaves)} and {simple_interval}"


def _format_octaves(count: int) -> str:
    return OCTAVE_COUNT_NAMES[count - 1] if count <= len(OCTAVE_COUNT_NAMES) else f"{count} octaves"


def _format_quality(fifths: int) -> str:
    if abs(fifths) <= 1:
        return "a perfect"
    if abs(fifths) <= 5:
        return "a major" if fifths > 0 else "a minor"
    if abs(fifths) <= 12:
        return "an augmented" if fifths > 0 else "a diminished"
    return "a doubly augmented" if fifths > 0 else "a doubly diminished"
