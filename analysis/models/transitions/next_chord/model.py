"""The next-chord model: a neural network interpolated with n-gram counts.

The network alone smooths over the formulas that Bach repeats exactly, and the counts alone ignore
key and metre and cannot predict an unseen voicing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from typing import Self

import numpy as np

from analysis.arrays import FloatArray
from analysis.components import Json, decode_array, encode_array
from analysis.models.transitions.next_chord import counts as ngram_counts
from analysis.models.transitions.next_chord.counts import Ngram, NgramCounts, generate_ngrams
from analysis.models.transitions.next_chord.voices import VoicingModel
from analysis.models.transitions.passages import Passage, Voicing

# Interpolation weight for each context length, from 1. The network's weight is 1.
COUNT_WEIGHTS = (0.2, 0.4, 0.4, 0.4)
COUNT_SMOOTHING = 2  # added to a context's total, to discount rare contexts


@dataclass(frozen=True, eq=False)
class NextChordModel:
    voicing_model: VoicingModel
    ngrams: list[Ngram]  # every transition of the training pieces

    @classmethod
    def fit(
        cls,
        passages: Sequence[Passage],
        *,
        epochs: int,
        seed: int,
        progress: Callable[[float], None] = lambda fraction: None,
    ) -> Self:
        voicing_model = VoicingModel.fit(passages, epochs=epochs, seed=seed, progress=progress)
        return cls(voicing_model, list(generate_ngrams(passages)))

    @classmethod
    def from_data(cls, data: Json) -> Self:
        voicings = [tuple(voicing) for voicing in data["voicings"]]
        ngrams: list[Ngram] = [
            [voicings[n] for n in ngram if n >= 0] for ngram in decode_array(data["runs"]).tolist()
        ]
        layers = [decode_array(layer).astype(np.float32) for layer in data["layers"]]
        return cls(VoicingModel(layers), ngrams)

    def to_data(self) -> Json:
        voicings = sorted({voicing for ngram in self.ngrams for voicing in ngram})
        indices = {voicing: index for index, voicing in enumerate(voicings)}
        ngrams = [
            [-1] * (ngram_counts.MAX_CONTEXT_LENGTH + 1 - len(ngram)) + [indices[v] for v in ngram]
            for ngram in self.ngrams
        ]
        layers = self.voicing_model.layers
        return {
            "layers": [encode_array(layer.astype(np.float16)) for layer in layers],
            "voicings": [list(voicing) for voicing in voicings],
            "runs": encode_array(np.array(ngrams, dtype=np.int32)),
        }

    @cached_property
    def counts(self) -> NgramCounts:
        return NgramCounts(self.ngrams)

    def predict(self, passages: Sequence[Passage]) -> tuple[FloatArray, list[list[Voicing]]]:
        """Return each transition's surprisal in bits, and its top voicings, best first."""
        probabilities, ranked = self.voicing_model.predict_probabilities(passages), []
        candidates = self.voicing_model.predict_top_voicings(passages)
        for row, ngram in enumerate(generate_ngrams(passages)):
            mixed, mass = candidates[row], 1.0
            successors = self.counts.get_successors(ngram[:-1])
            for weight, counts in zip(COUNT_WEIGHTS, successors, strict=False):
                total = sum(counts.values())
                scale = weight / (total + COUNT_SMOOTHING)
                for voicing, count in counts.items():
                    mixed[voicing] = mixed.get(voicing, 0) + scale * count
                probabilities[row] += scale * counts.get(ngram[-1], 0)
                mass += scale * total
            probabilities[row] /= mass
            ranked.append(nlargest(ngram_counts.TOP_K, mixed, key=mixed.__getitem__))
        return -np.log2(probabilities), ranked
