"""A piece as a sequence of voicings: the only input to the transition models."""

from dataclasses import dataclass

from analysis.arrays import BoolArray, FloatArray

type Voicing = tuple[int, ...]  # MIDI pitches, lowest first, unisons kept


@dataclass(frozen=True, eq=False)
class Passage:
    """A piece's voicings. Durations and analysed keys are omitted, as they leak the future."""

    key_signature: int
    time_signature: str
    voicings: list[Voicing]
    follows: BoolArray  # whether each slice ends a transition
    onset: FloatArray  # in quarter notes
    beat: FloatArray
    fermata: BoolArray

    def list_transitions(self) -> list[tuple[Voicing, Voicing]]:
        return [(self.voicings[row - 1], self.voicings[row]) for row in self.follows.nonzero()[0]]
