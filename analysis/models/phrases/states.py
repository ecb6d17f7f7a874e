"""Phrase states of a melody, and the sampling temperature of each (section 5)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.components import Json
from analysis.errors import UserError
from analysis.ml.viterbi import decode_viterbi
from analysis.score.metre import compute_beat_lengths
from analysis.score.table import Bars, Notes

# A symbol is a scale degree and a duration class (equation 11).
DURATION_CLASSES = ("short", "medium", "long")
SYMBOL_COUNT = 12 * len(DURATION_CLASSES)
TONIC_AND_DOMINANT = np.isin(np.arange(SYMBOL_COUNT) // len(DURATION_CLASSES), (0, 7))
# Floor for fitted probabilities, since a solo may contain events that no chorale has.
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class TemperatureSchedule:
    """The constants of equation 12."""

    floor: float = 0.15
    ceiling: float = 0.65
    alpha: float = 0.5
    beta: float = 0.2


STATE_DESCRIPTIONS = ("a settled passage", "a passage on the move", "a wandering passage")
PAPER_SCHEDULE = TemperatureSchedule()


@dataclass(frozen=True, eq=False)
class PhraseModel:
    """A categorical hidden Markov model over the 36 symbols."""

    start: FloatArray  # (states,)
    transitions: FloatArray  # (from, to)
    emissions: FloatArray  # (states, 36)

    @classmethod
    def from_data(cls, data: Json) -> Self:
        """Parse and validate the data of a `phrases` component."""
        try:
            tables = [np.array(data[name], dtype=np.float64) for name in cls.__annotations__]
            state_count = len(tables[0])
        except (KeyError, TypeError, ValueError) as error:
            raise UserError("the phrases model is damaged: export or fit it again") from error
        shapes = [(state_count,), (state_count, state_count), (state_count, SYMBOL_COUNT)]
        for table, shape in zip(tables, shapes, strict=True):
            if table.shape != shape or (table < 0).any() or not np.allclose(table.sum(-1), 1):
                raise UserError("the phrases model's tables are not probabilities: fit it again")
        return cls(*tables)

    def to_data(self) -> Json:
        return {name: table.tolist() for name, table in vars(self).items()}

    def decode(self, symbols: IntArray) -> IntArray:
        """Return the most probable state sequence for `symbols` (Viterbi)."""
        scores = _compute_safe_log(self.emissions).T[symbols]
        scores[:1] += _compute_safe_log(self.start)
        return decode_viterbi(scores, _compute_safe_log(self.transitions))

    def compute_temperatures(self, schedule: TemperatureSchedule = PAPER_SCHEDULE) -> FloatArray:
        """Return the sampling temperature of each state (equation 12).

        It rises with a state's entropy and falls with its probability of tonic and dominant
        symbols.
        """
        entropy = -(self.emissions * _compute_safe_log(self.emissions)).sum(axis=1)
        cadential_mass = self.emissions[:, TONIC_AND_DOMINANT].sum(axis=1)
        offset = schedule.alpha * entropy / np.log(SYMBOL_COUNT) - schedule.beta * cadential_mass
        clamped: FloatArray = (schedule.floor + offset).clip(schedule.floor, schedule.ceiling)
        return clamped


def encode_phrase_symbols(melody: Notes, bars: Bars, keys: IntArray) -> IntArray:
    """Return a symbol for each note of `melody`; `keys` holds each note's `Key.number`.

    Pitch is relative to the tonic. A short note lasts up to half a beat, a long one over 1.5 beats.
    """
    beat = compute_beat_lengths(bars)[bars.find_rows(melody.onset)]
    is_longer_than_short, is_long = 2 * melody.duration > beat, 2 * melody.duration > 3 * beat
    duration_class: IntArray = is_longer_than_short.astype(np.int64) + is_long
    degree: IntArray = (melody.midi - keys) % 12
    return len(DURATION_CLASSES) * degree + duration_class


def decode_phrase_states(
    melody: Notes,
    bars: Bars,
    keys: IntArray,
    data: Json,
    *,
    schedule: TemperatureSchedule = PAPER_SCHEDULE,
) -> tuple[IntArray, FloatArray]:
    """Return the state and temperature of each note of `melody`; `data` is a `phrases` model."""
    model = PhraseModel.from_data(data)
    states = model.decode(encode_phrase_symbols(melody, bars, keys))
    return states, model.compute_temperatures(schedule)[states]


def _compute_safe_log(probabilities: FloatArray) -> FloatArray:
    logs: FloatArray = np.log(probabilities.clip(min=MIN_PROBABILITY))
    return logs


def describe_state(details: Json) -> str:
    """Return a sentence that explains `phrase_state` and `temperature` in a note's `details`."""
    state, temperature = details["phrase_state"], details["temperature"]
    floor, ceiling = PAPER_SCHEDULE.floor, PAPER_SCHEDULE.ceiling
    level = int(len(STATE_DESCRIPTIONS) * (temperature - floor) / (ceiling - floor))
    description = STATE_DESCRIPTIONS[min(max(level, 0), len(STATE_DESCRIPTIONS) - 1)]
    values = f"state {state}, temperature {temperature:.2f}"
    return f"The paper’s phrase model hears {description}: {values}."
