"""Baseline implementations of each fit. They read and write preprocessed data as JSON."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
lazy from hmmlearn.hmm import CategoricalHMM
lazy from scipy.optimize import minimize

lazy from analysis.models.phrases.fit import initialize_phrase_model


def fit_phrases_baseline(
    sequences: list[list[int]], starts: list[list[int]], iterations: int
) -> list[float]:
    """Return the final log likelihood from each start, using hmmlearn's defaults in a loop."""
    symbols, lengths = np.concatenate(sequences)[:, None], list(map(len, sequences))
    log_likelihoods = []
    for state_count, restart in starts:
        hmm = CategoricalHMM(state_count, n_features=36, n_iter=iterations, init_params="")
        start = initialize_phrase_model(state_count, restart, seed=0)
        hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = vars(start).values()
        log_likelihoods.append(hmm.fit(symbols, lengths).score(symbols, lengths))
    return log_likelihoods


def fit_boltzmann_baseline(
    midi: list[list[int]], roughness: list[float], moves: list[list[int]], candidates: str
) -> list[float]:
    """Fit the weights by Nelder-Mead, looping over transitions with precomputed features."""
    chords, chord_roughness = np.array(midi), np.array(roughness)
    successors = defaultdict(set)
    for source, target in moves:
        successors[source].add(target)
    features = {}
    for source, targets in successors.items():
        rows = sorted(targets) if candidates == "seen" else slice(None)
        motion = abs(chords[rows] - chords[source]).sum(axis=1).astype(np.int16)
        features[source] = motion, chord_roughness[rows]
    observed = [(s, int(abs(chords[s] - chords[t]).sum()), roughness[t]) for s, t in moves]

    def compute_nll(weights: np.ndarray) -> float:
        lambda1, lambda2 = weights
        total = 0.0
        for source, target_motion, target_roughness in observed:
            motion, roughnesses = features[source]
            total += lambda1 * target_motion + lambda2 * target_roughness
            total += np.log(np.exp(-lambda1 * motion - lambda2 * roughnesses).sum())
        return total

    return minimize(compute_nll, [0.1, 0.1], method="Nelder-Mead").x.tolist()


if __name__ == "__main__":
    fit_baseline = fit_phrases_baseline if sys.argv[1] == "phrases" else fit_boltzmann_baseline
    result = fit_baseline(**json.loads(Path("inputs.json").read_text()))
    Path("result.json").write_text(json.dumps(result))
