"""The three rules, the decision tree and the network of Ju et al. (2020).

The tree and the network predict, from 81 features, a probability for each of the 12 semitones above
the bass.
"""

from collections.abc import Sequence

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.components import Json
from analysis.figured_bass.comparison import get_sounding_pitches
from analysis.figured_bass.network import compute_figure_logits, fit_figures_network
from analysis.figured_bass.notation import Figuring
from analysis.figured_bass.texture import DEGREES, FiguredExample, Texture
from analysis.ml.trainer import TrainingConfig
from analysis.ml.trees import Forest
from analysis.theory.pitch import get_pitch_class

SEMITONES = np.arange(12)
STEP_SEMITONES = (-2, -1, 1, 2)
HIDDEN_SIZES = (300, 300, 300)
# The authors use early stopping on a validation set; here the number of epochs is fixed.
TRAINING = TrainingConfig(epochs=12, learning_rate=0.002, weight_decay=0.5)


def predict_with_rules(texture: Texture) -> BoolArray:
    """Return a (slices, 7) mask of the `DEGREES` that the rules label."""
    members, notes = texture.slices.members, texture.notes
    # Step 1: label every interval of an upper voice.
    labelled = texture.independent.copy()
    # Step 2: exclude a note that sounded in the previous slice over the same bass.
    sounded_before = texture.contains_tpc(notes.tpc[members], np.arange(len(texture)) - 1)
    labelled &= ~(sounded_before & texture.same_bass[:, None])
    # Step 3: off the beat, exclude a note approached or left by step, or all if the bass is one.
    stepwise = np.isin([texture.approach, texture.departure], STEP_SEMITONES).any(axis=0)
    passing_bass = stepwise[texture.bass] & ~texture.bass_held
    labelled &= texture.on_beat[:, None] | ~(stepwise[members] | passing_bass[:, None])
    degrees: BoolArray = np.any((texture.member_degree * labelled)[:, :, None] == DEGREES, axis=1)
    return degrees


def extract_paper_features(texture: Texture) -> BoolArray:
    """Return (slices, 81) features: intervals, onsets and metre of a slice and its neighbours."""
    members, notes = texture.slices.members, texture.notes
    semitones = (notes.midi[members] - notes.midi[texture.bass][:, None]) % 12
    sounding = (semitones[:, :, None] == SEMITONES) & texture.upper[:, :, None]
    attacked = sounding & texture.attacked[:, :, None]
    downbeat = texture.position == 0
    metre = (downbeat, texture.on_beat & ~downbeat, ~texture.on_beat)
    features = np.column_stack([sounding.any(axis=1), attacked.any(axis=1), *metre])
    padded = np.pad(features, ((1, 1), (0, 0)))
    return np.hstack([padded[:-2], features, padded[2:]])


def build_paper_targets(texture: Texture, figuring: Figuring) -> BoolArray:
    """Return a (slices, 12) mask of the sounding semitones above the bass that are figured."""
    targets = np.zeros((len(texture), 12), dtype=bool)
    for row, onset in enumerate(texture.onset.tolist()):
        for tpc in get_sounding_pitches(texture, row, figuring.get(onset, ())).values():
            targets[row, get_pitch_class(tpc - texture.bass_tpc[row])] = True
    return targets


def fit_paper_tree(examples: Sequence[FiguredExample], *, seed: int) -> Json:
    model = DecisionTreeClassifier(criterion="entropy", random_state=seed)
    return Forest.from_tree(model.fit(*_build_training_set(examples))).to_data()


def fit_paper_network(examples: Sequence[FiguredExample], *, seed: int) -> Json:
    inputs, targets = _build_training_set(examples)
    return fit_figures_network(inputs, targets, HIDDEN_SIZES, TRAINING, seed=seed)


def predict_with_tree(texture: Texture, data: Json) -> FloatArray:
    probabilities = Forest.from_data(data).predict(extract_paper_features(texture))
    return _select_degree_probabilities(texture, probabilities)


def predict_with_network(texture: Texture, data: Json) -> FloatArray:
    log_odds = compute_figure_logits(extract_paper_features(texture), data)
    return _select_degree_probabilities(texture, (1 + np.tanh(log_odds / 2)) / 2)


def _build_training_set(examples: Sequence[FiguredExample]) -> tuple[BoolArray, BoolArray]:
    return (
        np.vstack([extract_paper_features(texture) for texture, _ in examples]),
        np.vstack([build_paper_targets(*example) for example in examples]),
    )


def _select_degree_probabilities(texture: Texture, probabilities: FloatArray) -> FloatArray:
    semitones: IntArray = get_pitch_class(texture.degree_tpc - texture.bass_tpc[:, None])
    return np.take_along_axis(probabilities, semitones, axis=1)
