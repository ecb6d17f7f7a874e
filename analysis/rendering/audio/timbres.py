"""Synthesis parameters of each instrument, and their assignment to parts."""

from dataclasses import dataclass, replace

from analysis.io.musicxml.reader import Element
from analysis.rendering import instrumentation
from analysis.rendering.instrumentation import MIDI_PROGRAMS, infer_program_by_range
from analysis.score.table import Score


@dataclass(frozen=True)
class Timbre:
    """A source whose harmonic amplitudes are 1 / n ** `slope`, filtered by a resonant body."""

    program: int  # General MIDI program, 1-based
    resonances: tuple[tuple[float, float, float], ...]  # hertz, width in octaves, gain in dB
    slope: float = 1.0
    contact_point: float = 0.09  # bow or quill position, as a fraction of the string length
    cutoff: float = 4000  # low-pass cutoff of the body, in hertz
    ripple_db: float = 3.0  # gain variation between neighbouring frequencies
    vibrato: float = 13  # peak deviation, in cents
    noise: float = 0.03  # relative level of bow or breath noise
    attack: float = 0.05  # seconds
    release: float = 0.09
    decay: float | None = None  # decay time constant of a plucked middle C, in seconds


CELLO = Timbre(
    MIDI_PROGRAMS["cello"],
    ((100, 0.2, 4), (195, 0.35, 7), (400, 0.4, 5), (900, 0.4, -3), (1600, 0.5, 5)),
    cutoff=3000,
)
DOUBLE_BASS = Timbre(
    MIDI_PROGRAMS["double-bass"],
    ((62, 0.25, 5), (115, 0.4, 7), (400, 0.5, 2), (800, 0.5, 3)),
    cutoff=1600,
    vibrato=8,
    attack=0.07,
)
VIOLA = Timbre(
    MIDI_PROGRAMS["viola"],
    ((225, 0.2, 5), (390, 0.35, 7), (1100, 0.3, -3), (1900, 0.5, 6)),
    cutoff=3600,
    attack=0.04,
)
VIOLIN = Timbre(
    MIDI_PROGRAMS["violin"],
    ((280, 0.2, 5), (490, 0.35, 7), (1400, 0.3, -4), (2500, 0.5, 7)),
    cutoff=4600,
    vibrato=16,
    attack=0.035,
)
BASSOON = Timbre(
    MIDI_PROGRAMS["bassoon"],
    ((470, 0.5, 17), (1150, 0.3, 10), (2000, 0.3, 4)),
    slope=0.55,
    contact_point=0.02,
    cutoff=1500,
    ripple_db=0.8,
    vibrato=4,
    noise=0.01,
    attack=0.03,
    release=0.05,
)
HARPSICHORD = Timbre(
    instrumentation.HARPSICHORD,
    ((250, 0.8, 3), (2800, 0.9, 4)),
    slope=0.75,
    contact_point=0.13,
    cutoff=6500,
    ripple_db=2.0,
    vibrato=0,
    noise=0,
    attack=0.002,
    release=0.06,
    decay=0.9,
)
LUTE = replace(
    HARPSICHORD,
    program=instrumentation.GUITAR,
    slope=1.3,
    contact_point=0.2,
    cutoff=2800,
    release=0.2,
    decay=0.7,
)

TIMBRES = frozendict.fromkeys(instrumentation.KEYBOARD_PROGRAMS, HARPSICHORD) | {
    timbre.program: timbre for timbre in (CELLO, DOUBLE_BASS, VIOLA, VIOLIN, BASSOON, LUTE)
}
MAX_PAN = 0.55


@dataclass(frozen=True)
class Player:
    timbre: Timbre
    program: int  # as declared in the file, else inferred
    pan: float  # -1 left to 1 right


def assign_players(document: Element, score: Score) -> tuple[Player, ...]:
    """Return a player per part, panned left to right. Unknown timbres are chosen by range."""
    last_part = len(score.parts) - 1
    players = []
    for index, part in enumerate(score.parts):
        program = instrumentation.infer_midi_program(document, score, index)
        timbre = TIMBRES.get(program) or TIMBRES[infer_program_by_range(score, index)]
        pan = MAX_PAN * (2 * index / last_part - 1) if last_part else 0
        declared_program = instrumentation.read_declared_program(document, part.id)
        players.append(Player(timbre, declared_program or program, pan))
    return tuple(players)
