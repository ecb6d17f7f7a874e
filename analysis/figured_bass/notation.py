"""Written figures and the pitches that they denote.

As text, a stack reads from the top down: "6/5", "7/#", "b7", "4+/2", "6\\", with "n" for a natural
and "_" for an extension line.
"""

from typing import NamedTuple

from analysis.arrays import IntArray
from analysis.theory.pitch import get_alter

# By MusicXML name: the sign as text, and its alteration in semitones.
ACCIDENTALS = frozendict(
    {
        "sharp": ("#", 1),
        "flat": ("b", -1),
        "natural": ("n", 0),
        "double-sharp": ("x", 2),
        "sharp-sharp": ("##", 2),
        "flat-flat": ("bb", -2),
    }
)
# Strokes through a number, which raise its note above the key signature.
STROKES = frozendict(
    dict.fromkeys(("backslash", "back-slash", "slash"), "\\")
    | dict.fromkeys(("cross", "plus", "vertical"), "+")
)
# The strokes that Bach uses for a sharp.
USUAL_STROKES = frozendict({6: "backslash", 4: "cross", 2: "cross"})
SIGNS = frozendict({-2: "flat-flat", -1: "flat", 0: "natural", 1: "sharp", 2: "double-sharp"})


class Figure(NamedTuple):
    number: int = 0  # 0 for a bare accidental or a bare extension line
    accidental: str = ""  # MusicXML name
    extend: str = ""  # start, continue or stop

    @property
    def interval(self) -> int:
        """The denoted interval: 3 for a bare accidental, 0 for a bare extension line."""
        return self.number or (3 if self.accidental else 0)

    @property
    def text(self) -> str:
        sign = ACCIDENTALS[self.accidental][0] if self.accidental in ACCIDENTALS else ""
        return f"{sign}{self.number or ''}{STROKES.get(self.accidental, '')}" or "_"

    def compute_tpc(self, bass: int, signature: int) -> int:
        """Return the note that the figure denotes above `bass`; both are tonal pitch classes."""
        diatonic_tpc = compute_diatonic_tpc(bass, self.interval, signature)
        if self.accidental in ACCIDENTALS:
            return diatonic_tpc + 7 * (ACCIDENTALS[self.accidental][1] - get_alter(diatonic_tpc))
        return diatonic_tpc + 7 * (self.accidental in STROKES)


type Stack = tuple[Figure, ...]
type Figuring = dict[int, Stack]  # by onset in ticks; an unfigured onset has no entry


def build_figure(number: int, tpc: int, diatonic_tpc: int, *, cancels: bool = False) -> Figure:
    """Return the figure that denotes `tpc`, where `number` alone denotes `diatonic_tpc`.

    If it `cancels` a preceding accidental, the figure always has a sign.
    """
    if tpc == diatonic_tpc and not cancels:
        return Figure(number)
    if number in USUAL_STROKES and tpc == diatonic_tpc + 7 and get_alter(tpc) == 1:
        return Figure(number, USUAL_STROKES[number])
    return Figure(0 if number == 3 else number, SIGNS.get(get_alter(tpc), ""))


def add_extension_lines(stack: Stack, note_count: int) -> list[Stack]:
    """Return `stack`, then the extension lines that hold it over `note_count` more bass notes."""
    if not note_count:
        return [stack]
    kinds = ["continue"] * (note_count - 1) + ["stop"]
    return [
        tuple(figure._replace(extend="start") for figure in stack),
        *((Figure(extend=kind),) * len(stack) for kind in kinds),
    ]


def remove_extension_lines(figuring: Figuring) -> Figuring:
    return {
        onset: tuple(figure._replace(extend="") for figure in stack)
        for onset, stack in figuring.items()
        if any(figure.interval for figure in stack)
    }


def format_stack_text(stack: Stack) -> str:
    return "/".join(figure.text for figure in stack)


def compute_degree_above[Ints: (int, IntArray)](bass: Ints, tpc: Ints) -> Ints:
    """Return the simple generic interval from `bass` up to `tpc`, from 2 to 8."""
    degree: Ints = (4 * (tpc - bass) - 1) % 7 + 2
    return degree


def reduce_to_degree(number: int) -> int:
    """Reduce a figure's `number` to a simple interval from 2 to 8: 9 becomes 2."""
    return (number - 2) % 7 + 2


def compute_diatonic_tpc[Ints: (int, IntArray)](bass: Ints, number: Ints, signature: Ints) -> Ints:
    """Return the note that a bare `number` denotes under `signature`; an octave equals `bass`."""
    in_key = (bass + 2 * (number - 1) - signature + 1) % 7 + signature - 1
    tpc: Ints = in_key + (bass - in_key) * (number % 7 == 1)
    return tpc
