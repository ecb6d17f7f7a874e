"""Decoding of consistent keys and chords from the network's probabilities, by Viterbi.

The transition probabilities are counted in the training labels, relative to the tonic. Scores are
multiples of 1/4096, so sums are exact and ties break identically on every machine.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.components import Json, decode_array, encode_array
from analysis.errors import UserError
from analysis.harmony.surface import Surface
from analysis.ml.viterbi import Scores, decode_viterbi
from analysis.models.network.prediction import Prediction, quantize_scores
from analysis.score.staves import is_solo
from analysis.theory.chords import COMMON_QUALITY_COUNT

KEY_COUNT, CHORD_COUNT = 24, 12 * COMMON_QUALITY_COUNT
STRENGTH_COUNT = 5  # `Surface.strength`, from -1 to 3
TABLE_SHAPES = frozendict(
    key=(2, KEY_COUNT),
    chord=(2, CHORD_COUNT, CHORD_COUNT),
    change=(STRENGTH_COUNT, 2),
    closing=(2, 2, CHORD_COUNT),
)
STORED_SCALE = 256  # log probabilities are stored as integer multiples of its reciprocal


class EvidenceWeights(NamedTuple):
    """The weights of the decoder's evidence, which is correlated from beat to beat."""

    key: float  # the network's log probability of the key
    cadence: float  # nats for the key of a certain authentic cadence
    progression: float  # the log probability, in each key, of the decoded changes of chord
    closing: float  # the same, of the chords at fermatas and the ends of sections
    chord_transition: float  # of a change of chord, against the network's chord scores


# Analysts change key most readily in hymns, and least in solos. docs/methods/harmony.md names the
# works on which these were chosen.
HYMN_WEIGHTS = EvidenceWeights(2.5, 4, 2, 4, 0.03125)
ENSEMBLE_WEIGHTS = EvidenceWeights(0.5, 10, 0.4, 2, 0.25)
SOLO_WEIGHTS = EvidenceWeights(0.06, 8, 0.03, 3.5, 0.25)
MODE_WEIGHT = 0.15  # for the mode given the tonic, on which analysts differ less than on the tonic


class LabelSequence(NamedTuple):
    """One piece's labels, with one value per step."""

    keys: IntArray
    chords: IntArray
    strength: IntArray
    ends_phrase: BoolArray


def transpose_numbers(numbers: IntArray, semitones: IntArray | int) -> IntArray:
    """Transpose key numbers or chord numbers, each 12 * type + pitch class."""
    return numbers - numbers % 12 + (numbers + semitones) % 12


@dataclass(frozen=True, eq=False)
class Decoder:
    """Log probabilities of transitions, with the tonic transposed to C."""

    key: FloatArray  # (mode, next key), from beat to beat
    chord: FloatArray  # (mode, chord, next chord), given that the chord changes
    change: FloatArray  # (metrical strength, whether the chord changes)
    closing: FloatArray  # (whether the piece ends there, mode, chord), at the end of a phrase
    temperature: float = 1.0  # calibrates the confidence

    @classmethod
    def fit(cls, sequences: Iterable[LabelSequence], prior: Self | None = None) -> Self:
        """Count the transitions in `sequences`.

        `prior` adds pseudocounts, so that a few pieces cannot make the tables extreme.
        """
        key_counts = np.full((2, KEY_COUNT), 0.5)
        chord_counts = np.zeros((2, CHORD_COUNT, CHORD_COUNT))
        change_counts = np.ones((STRENGTH_COUNT, 2))
        closing_counts = np.full((2, 2, CHORD_COUNT), 0.1)
        if prior:
            closing_counts += 200 * np.exp(prior.closing)
            key_counts += 5000 * np.exp(prior.key)
            chord_counts += 20 * np.exp(prior.chord)
            change_counts += 200 * np.exp(prior.change)
        for keys, chords, strength, ends_phrase in sequences:
            step = np.flatnonzero(ends_phrase)
            closings = transpose_numbers(chords[step], -keys[step])
            np.add.at(
                closing_counts, (step // max(len(keys) - 1, 1), keys[step] // 12, closings), 1
            )
            beats = keys[strength >= 0]
            np.add.at(key_counts, (beats[:-1] // 12, transpose_numbers(beats[1:], -beats[:-1])), 1)
            changes = chords[1:] != chords[:-1]
            before, after = (transpose_numbers(c, -keys[1:]) for c in (chords[:-1], chords[1:]))
            np.add.at(chord_counts, (keys[1:] // 12, before, after), changes)
            np.add.at(change_counts, (strength[1:] + 1, changes.astype(np.int64)), 1)
        # A rare chord borrows the successors of all chords, as 20 observations.
        successors = chord_counts.sum(axis=1, keepdims=True) + 1
        chord_counts += 20 * successors / successors.sum(axis=2, keepdims=True)
        tables = key_counts, chord_counts, change_counts, closing_counts
        key, chord, change, closing = (np.log(t / t.sum(axis=-1, keepdims=True)) for t in tables)
        return cls(key, chord, change, closing)

    def to_data(self) -> Json:
        return {"temperature": self.temperature} | {
            name: encode_array(np.rint(getattr(self, name) * STORED_SCALE).astype("<i2"))
            for name in TABLE_SHAPES
        }

    @classmethod
    def from_data(cls, data: Json) -> Self:
        try:
            key, chord, change, closing = (
                decode_array(data["decoder"][name]).reshape(shape) / STORED_SCALE
                for name, shape in TABLE_SHAPES.items()
            )
            return cls(key, chord, change, closing, float(data["decoder"]["temperature"]))
        except (KeyError, TypeError, ValueError) as error:
            raise UserError("the model has no valid decoder: run `fit analysis` again") from error

    def decode(self, surface: Surface, prediction: Prediction) -> tuple[IntArray, IntArray]:
        """Return the key number and the chord number of each step.

        The chords are decoded in provisional keys, and are then evidence for the final ones.
        """
        weights = HYMN_WEIGHTS if surface.is_hymn else ENSEMBLE_WEIGHTS
        weights = SOLO_WEIGHTS if is_solo(surface.slices.notes) else weights
        keys, frame = np.arange(KEY_COUNT), surface.step_frame
        transitions = self.key[keys[:, None] // 12, transpose_numbers(keys, -keys[:, None])]
        cadence = np.tile(1 / (1 + np.exp(-prediction.cadence[:, 0])), 2)
        mode = prediction.key - np.logaddexp(prediction.key, np.roll(prediction.key, 12, axis=1))
        scores = weights.key * prediction.key + MODE_WEIGHT * mode + weights.cadence * cadence
        scores = quantize_scores(scores)
        key = decode_viterbi(scores, transitions)[frame]

        moves = [
            self._chord_matrices[state] for state in zip(key, surface.strength + 1, strict=True)
        ]
        emissions = prediction.chord[frame, surface.step_eighth] / np.float64(
            weights.chord_transition
        )
        chord = decode_viterbi(emissions, _ChordTransitions(moves[1:]))

        step = np.flatnonzero(np.diff(chord)) + 1
        before, after = (transpose_numbers(chord[row, None], -keys) for row in (step - 1, step))
        evidence = weights.progression * self.chord[keys // 12, before, after]
        np.add.at(scores, frame[step], quantize_scores(evidence))
        step = np.flatnonzero(surface.ends_phrase)
        is_last, closing = step[:, None] // max(len(frame) - 1, 1), chord[step, None]
        evidence = self.closing[is_last, keys // 12, transpose_numbers(closing, -keys)]
        np.add.at(scores, frame[step], quantize_scores(weights.closing * evidence))
        return decode_viterbi(scores, transitions)[frame], chord

    @cached_property
    def _chord_matrices(self) -> FloatArray:
        """(key, strength, next chord, chord): the log probability of each move."""
        chords, keys = np.arange(CHORD_COUNT), np.arange(KEY_COUNT)[:, None]
        relative = transpose_numbers(chords, -keys)
        moves = self.chord[keys[..., None] // 12, relative[:, None, :], relative[:, :, None]]
        matrices = moves[:, None] + self.change[:, 1, None, None]
        matrices[..., chords, chords] = self.change[:, :1]
        return np.ascontiguousarray(matrices)


@dataclass(frozen=True)
class _ChordTransitions:
    matrices: list[FloatArray]  # (next chord, chord) for each step

    def maximize_step(self, step: int, previous: Scores) -> Scores:
        best: Scores = (self.matrices[step] + previous).max(axis=1)
        return best

    def find_predecessor(self, step: int, previous: Scores, state: int) -> int:
        return int((self.matrices[step][state] + previous).argmax())
