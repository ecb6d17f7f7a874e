"""Context columns from the predictions of the network and the phrase model."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import FloatArray, IntArray, Table
from analysis.generation.counterpoint.context.chords import HarmonyColumns
from analysis.generation.counterpoint.context.solo import CLASS_COUNT, SoloColumns
from analysis.generation.counterpoint.plan.segments import Segments
from analysis.models.network.prediction import Prediction, quantize_scores
from analysis.score.frames import SLOTS_PER_FRAME
from analysis.score.table import Notes
from analysis.theory.pitch import get_letter_index

# The cost (1 - p ** a) / a tends to -log p as `a` tends to 0, and is the error rate at a = 1. An
# intermediate exponent matches the most beats and still penalizes wrong notes.
COST_EXPONENT = 0.3
RHYTHM_SMOOTHING = 0.6  # weight of the mean attack odds of all similar beats
REFERENCE_TEMPERATURE = 0.4  # at which the paper's terms have their stated weights
MIN_LOG_PROBABILITY = np.log(0.02)


@dataclass(frozen=True, eq=False)
class PredictionColumns(Table):
    # (segments, slots, classes): 0 at probability 1, about 3 at probability 0
    bass_cost: FloatArray
    non_chord_probability: (
        FloatArray  # (segments, slots, classes): probability of being a non-chord tone
    )
    attack_odds: FloatArray  # (segments, slots): log odds of a new note
    # (segments, from class, to class): cost of that move into the segment
    approach_cost: FloatArray
    scale: IntArray  # (segments, 7): the pitch class of each letter from C
    phrase_state: IntArray
    temperature: FloatArray
    inverse_temperature: FloatArray  # the temperature's multiplier for the paper's terms
    pitch_noise: FloatArray  # (segments, classes): seeded noise
    attack_noise: FloatArray  # (segments, slots): seeded noise


def build_prediction_columns(
    segments: Segments,
    notes: Notes,
    solo: SoloColumns,
    chords: HarmonyColumns,
    prediction: Prediction,
    *,
    phrases: tuple[IntArray, FloatArray],
    descant: bool,
    seed: int | None,
) -> PredictionColumns:
    """Build the columns. `phrases` holds the phrase model's state and temperature per frame."""
    state, temperature = phrases
    frames, frame = prediction.frames, segments.frame
    eighth = np.maximum(frames.find_slots(segments.onset)[:, None], np.arange(SLOTS_PER_FRAME)) // 2
    eighth[(eighth == 1) & ~frames.compound[frame, None]] = 2
    chord_tone = prediction.chord_tone
    if descant:
        descant_probability = chord_tone * (0.15 + 1 / (1 + np.exp(-prediction.texture))) / 2
        probability = np.repeat(descant_probability[:, None], 3, axis=1)
    else:
        probability = np.exp(prediction.bass)
    frame_cost = quantize_scores((1 - probability.clip(0) ** COST_EXPONENT) / COST_EXPONENT)
    cost = _append_rest_class(frame_cost)[frame[:, None], eighth]
    confidence = chords.confidence[..., None]
    inverse_temperature = quantize_scores(REFERENCE_TEMPERATURE / temperature)[frame]
    noise = np.zeros((len(frames), CLASS_COUNT + SLOTS_PER_FRAME))
    if seed is not None:
        noise = quantize_scores(np.random.default_rng(seed).logistic(size=noise.shape) / 2)
    noise = noise[prediction.source[frame]] / inverse_temperature[:, None]
    attack_odds = _smooth_attack_odds(prediction, notes)[frame]
    attack_odds[segments.strength < 0, 0] = 0
    return PredictionColumns(
        bass_cost=cost,
        non_chord_probability=confidence * ~chords.in_chord
        + (1 - confidence) * _append_rest_class(1 - chord_tone)[frame, None],
        attack_odds=attack_odds,
        approach_cost=_compute_approach_costs(prediction, segments),
        scale=_choose_scale(cost[:, 4], solo, chords),
        phrase_state=state[frame],
        temperature=temperature[frame],
        inverse_temperature=inverse_temperature,
        pitch_noise=_append_rest_class(noise[:, :12]),
        attack_noise=noise[:, CLASS_COUNT:],
    )


def _append_rest_class(by_class: FloatArray) -> FloatArray:
    return np.concatenate([by_class, np.zeros_like(by_class[..., :1])], axis=-1)


def _choose_scale(bass_cost: FloatArray, solo: SoloColumns, chords: HarmonyColumns) -> IntArray:
    """Choose each letter's pitch class: the solo's, else the chord's, else the likeliest in key."""
    priority = 8 * solo.doubles.any(axis=1) + chords.in_chord[:, 4] - 3 * chords.outside_key
    scores = (priority - bass_cost)[:, None, :12]
    has_letter = get_letter_index(chords.tpc[:, None, :12]) == np.arange(7)[:, None]
    return np.where(has_letter, scores, -np.inf).argmax(axis=2)


def _smooth_attack_odds(prediction: Prediction, notes: Notes) -> FloatArray:
    """Return attack odds shrunk to the mean of beats with the same solo rhythm and beat index."""
    frames = prediction.frames
    rhythm_bits = np.isin(frames.slot_times, notes.onset) @ (1 << np.arange(SLOTS_PER_FRAME))
    beat_code = rhythm_bits + 64 * (frames.compound + 2 * frames.index)
    group = np.unique(beat_code, return_inverse=True)[1]
    total = np.zeros((group.max() + 1, SLOTS_PER_FRAME))
    np.add.at(total, group, quantize_scores(prediction.attack))
    mean = (total / np.bincount(group)[:, None])[group]
    return quantize_scores(prediction.attack + RHYTHM_SMOOTHING * (mean - prediction.attack))


def _compute_approach_costs(prediction: Prediction, segments: Segments) -> FloatArray:
    """Return log P(previous bass) - log P(previous bass | current bass) for each segment."""
    frame, classes = segments.frame, np.arange(12)
    conditional = prediction.approach[:, classes, (classes - classes[:, None]) % 12][frame]
    marginal = prediction.bass[frame - 1, 0, :, None]
    is_next_beat = (segments.strength >= 0) & (np.diff(frame, prepend=frame[0]) == 1)
    cost = np.zeros((len(segments), CLASS_COUNT, CLASS_COUNT))
    cost[:, :12, :12] = quantize_scores(
        marginal.clip(MIN_LOG_PROBABILITY) - conditional.clip(MIN_LOG_PROBABILITY)
    )
    cost[~is_next_beat] = 0
    return cost
