"""The likelihood of observed transitions (equation 10), its maximum and the standard errors.

The cost is linear in its weights, so the negative log likelihood is convex, and its gradient and
Hessian follow from the mean and covariance of the features.
"""

import numpy as np
lazy from scipy.optimize import minimize

from analysis.arrays import FloatArray
from analysis.errors import UserError
from analysis.models.options import Optimizer
from analysis.models.transitions.boltzmann_candidates import CandidateChords, ObservedTransitions

MAX_NEWTON_STEPS = 40
MIN_CLUSTER_COUNT = 20  # with fewer tunes, clustered errors alone are too noisy


class Likelihood:
    def __init__(self, candidates: CandidateChords, transitions: ObservedTransitions) -> None:
        self._candidates = candidates
        self._group = transitions.group
        self._sources, self._source, self._counts = np.unique(
            transitions.source, return_inverse=True, return_counts=True
        )
        self._features = candidates.chords.compute_features(transitions.source, transitions.target)

    def compute_nll(self, weights: FloatArray) -> float:
        return self._compute_derivatives(weights)[0]

    def maximize(self, optimizer: Optimizer, initial: FloatArray) -> FloatArray:
        """Return the maximum-likelihood weights.

        Raises `UserError` with either optimizer if the transitions do not determine both weights.
        """
        with np.errstate(all="ignore"):
            best = self._run_newton(initial)
            if optimizer == "newton":
                return best
            simplex = initial + np.array([[0, 0], [0.1, 0], [0, 0.1]])
            options = {"initial_simplex": simplex, "xatol": 1e-6, "maxiter": 2000}
            result = minimize(self.compute_nll, initial, method="Nelder-Mead", options=options)  # type: ignore[call-overload]
            return np.asarray(result.x, dtype=np.float64)

    def compute_standard_errors(self, weights: FloatArray) -> FloatArray:
        """Return standard errors clustered by tune, as a chorale's transitions are correlated."""
        _, residuals, hessian = self._compute_derivatives(weights)
        inverse = np.linalg.inv(hessian)
        tunes, tune = np.unique(self._group, return_inverse=True)
        tune_gradients = np.column_stack([np.bincount(tune, feature) for feature in residuals.T])
        influence = tune_gradients @ inverse
        variance = (influence**2).sum(axis=0) * len(tunes) / max(len(tunes) - 1, 1)
        if len(tunes) < MIN_CLUSTER_COUNT:
            variance = np.maximum(variance, inverse.diagonal())
        errors: FloatArray = np.sqrt(variance)
        return errors

    def _compute_derivatives(self, weights: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the negative log likelihood, its per-transition gradients and its Hessian."""
        moments = self._candidates.compute_moments(weights, self._sources)
        log_partition, mean, second_moment = moments
        nll = self._features.sum(axis=0) @ weights + self._counts @ log_partition
        covariance = second_moment - mean[:, :, None] * mean[:, None, :]
        hessian = np.tensordot(self._counts, covariance, axes=1)
        return float(nll), self._features - mean[self._source], hessian

    def _run_newton(self, weights: FloatArray) -> FloatArray:
        nll, residuals, hessian = self._compute_derivatives(weights)
        scale = np.sqrt((self._features**2).sum(axis=0))
        step_size = 1.0
        for _ in range(MAX_NEWTON_STEPS):
            information = hessian / np.outer(scale, scale)
            if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] < 1e-9:
                break
            gradient = residuals.sum(axis=0)
            step = np.linalg.solve(hessian, gradient)
            # Test the step, not the gain: if no maximum exists, only the gain tends to 0.
            if abs(step) @ scale < 1e-5 * np.sqrt(len(residuals)):
                return weights - step
            trial = self._compute_derivatives(weights - step_size * step)
            if np.isfinite(trial[0]) and trial[0] <= nll + 1e-9 * abs(nll):
                weights, step_size = weights - step_size * step, 1.0
                nll, residuals, hessian = trial
            else:
                step_size /= 2
        raise UserError("these transitions do not determine both weights: fit on more pieces")
