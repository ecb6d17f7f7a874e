"""Evaluation of the next-chord model and n-gram baselines on held-out pieces.

A prediction is a hit if it matches every pitch of the next slice. A voicing absent from the
training pieces is a miss for every model, even if predicted, except in the `unseen_allowed`
metrics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np

from analysis.arrays import BoolArray, FloatArray
from analysis.models.transitions.next_chord.counts import generate_ngrams, rank_by_count
from analysis.models.transitions.next_chord.model import NextChordModel
from analysis.models.transitions.passages import Passage, Voicing


@dataclass(frozen=True, eq=False)
class HeldOutResult:
    """One row per transition of each held-out piece, and the totals."""

    bits: FloatArray
    expected: list[Voicing]
    hit: list[bool]
    totals: dict[str, float]


def score_held_out(model: NextChordModel, passages: Sequence[Passage]) -> HeldOutResult:
    seen = {voicing for ngram in model.ngrams for voicing in ngram}
    transitions = [pair for passage in passages for pair in passage.list_transitions()]
    targets = [target for _, target in transitions]
    is_seen = np.array([voicing in seen for voicing in targets])
    is_four_voice = np.array([len(a) == len(b) == 4 for a, b in transitions])

    def find_hits(ranked: list[list[Voicing]]) -> tuple[list[Voicing], BoolArray]:
        # An unseen voicing cannot be a hit, so use each model's best seen voicing.
        best = [next((item for item in voicings if item in seen), ()) for voicings in ranked]
        return best, np.array([a == b for a, b in zip(best, targets, strict=True)])

    def count_top_hits(ranked: list[list[Voicing]]) -> int:
        return sum(best[:1] == [target] for best, target in zip(ranked, targets, strict=True))

    bits, ranked = model.predict(passages)
    predicted, hit = find_hits(ranked)
    ranked_1, ranked_2 = [], []
    for ngram in generate_ngrams(passages):
        successors = model.counts.get_successors(ngram[-3:-1])
        ranked_1.append(rank_by_count(successors[:1]))
        ranked_2.append(rank_by_count(successors))
    order_1, order_2 = find_hits(ranked_1)[1], find_hits(ranked_2)[1]
    totals: dict[str, SupportsFloat] = {
        "transitions": len(targets),
        "unseen": (~is_seen).sum(),
        "order_1": order_1.sum(),
        "order_2": order_2.sum(),
        "model": hit.sum(),
        "order_2_unseen_allowed": count_top_hits(ranked_2),
        "model_unseen_allowed": count_top_hits(ranked),
        "bits": bits.sum(),
        "four_voice_transitions": is_four_voice.sum(),
        "four_voice_order_2": order_2[is_four_voice].sum(),
        "four_voice_model": hit[is_four_voice].sum(),
    }
    return HeldOutResult(bits, predicted, hit.tolist(), {k: float(v) for k, v in totals.items()})


def build_next_chord_report(folds: Sequence[dict[str, float]]) -> dict[str, float]:
    total = {name: sum(fold[name] for fold in folds) for name in folds[0]}
    count, four_voice_count = total["transitions"], total["four_voice_transitions"]
    gains = [100 * (fold["model"] - fold["order_2"]) / fold["transitions"] for fold in folds]
    return {
        "transitions": int(count),
        "unseen_percent": 100 * total["unseen"] / count,
        "order_1_percent": 100 * total["order_1"] / count,
        "order_2_percent": 100 * total["order_2"] / count,
        "model_percent": 100 * total["model"] / count,
        "least_gain_in_a_fold": min(gains),
        "model_bits": total["bits"] / count,
        "order_2_unseen_allowed_percent": 100 * total["order_2_unseen_allowed"] / count,
        "model_unseen_allowed_percent": 100 * total["model_unseen_allowed"] / count,
        "four_voice_transitions": int(four_voice_count),
        "four_voice_order_2_percent": 100 * total["four_voice_order_2"] / max(four_voice_count, 1),
        "four_voice_model_percent": 100 * total["four_voice_model"] / max(four_voice_count, 1),
    }
