"""Spelled pitch: convert between note names and tonal pitch classes (tpc, the line of fifths)."""

from analysis.arrays import IntArray

LETTERS = "FCGDAEB"
LETTER_SEMITONES = frozendict({"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11})


def compute_tpc(letter: str, alter: int = 0) -> int:
    return LETTERS.index(letter) - 1 + 7 * alter


def parse_tpc(name: str) -> int:
    """Parse a `name` such as "F#", in either case: the inverse of `format_tpc`."""
    return compute_tpc(name[0].upper(), name.count("#") - name[1:].count("b"))


def compute_midi(letter: str, alter: int, octave: int) -> int:
    return 12 * (octave + 1) + LETTER_SEMITONES[letter] + alter


def get_letter(tpc: int) -> str:
    return LETTERS[(tpc + 1) % 7]


def get_alter[Ints: (int, IntArray)](tpc: Ints) -> Ints:
    return (tpc + 1) // 7


def get_octave[Ints: (int, IntArray)](midi: Ints, tpc: Ints) -> Ints:
    """Return the written octave: B sharp 3 sounds as C4."""
    return (midi - get_alter(tpc)) // 12 - 1


def get_letter_index[Ints: (int, IntArray)](tpc: Ints) -> Ints:
    """Return the index of the letter of `tpc`, from 0 for C to 6 for B."""
    return tpc * 4 % 7


def get_staff_step[Ints: (int, IntArray)](midi: Ints, tpc: Ints) -> Ints:
    """Return the number of diatonic steps above C0."""
    return 7 * get_octave(midi, tpc) + get_letter_index(tpc)


def get_pitch_class[Ints: (int, IntArray)](tpc: Ints) -> Ints:
    return tpc * 7 % 12


def spell_pitch_near[Ints: (int, IntArray)](midi: Ints, centre: Ints) -> Ints:
    """Return the tpc of `midi` between five fifths below `centre` and six above."""
    tpc: Ints = (midi * 7 - centre + 5) % 12 + centre - 5
    return tpc


def format_tpc(tpc: int) -> str:
    """Format `tpc` as a name such as "F#" or "Bb"."""
    alter = get_alter(tpc)
    return get_letter(tpc) + "#" * alter + "b" * -alter


def format_note_name(midi: int, tpc: int) -> str:
    """Format a pitch as a name such as "F#3"; middle C is C4."""
    return f"{format_tpc(tpc)}{get_octave(midi, tpc)}"
