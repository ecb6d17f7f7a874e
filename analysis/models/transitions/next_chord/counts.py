"""Transposition-invariant n-gram counts of voicings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest

from analysis.models.transitions.passages import Passage, Voicing

MAX_CONTEXT_LENGTH = 4  # in voicings
TOP_K = 6

type VoicingCounts = dict[Voicing, int]
# Up to MAX_CONTEXT_LENGTH voicings before a transition, followed by its target voicing.
type Ngram = Sequence[Voicing]


class NgramCounts:
    def __init__(self, ngrams: Sequence[Ngram]) -> None:
        self._counts: defaultdict[tuple[Voicing, ...], VoicingCounts] = defaultdict(dict)
        for ngram in ngrams:
            *context, target = (_transpose_voicing(voicing, -ngram[-2][0]) for voicing in ngram)
            for start in range(len(context)):
                counts = self._counts[tuple(context[start:])]
                counts[target] = counts.get(target, 0) + 1

    def get_successors(self, voicings: Ngram) -> list[VoicingCounts]:
        """Return successor counts for each observed suffix of `voicings`, shortest first."""
        bass = voicings[-1][0]
        context = tuple(_transpose_voicing(voicing, -bass) for voicing in voicings)
        matches = (self._counts.get(context[-n:]) for n in range(1, len(context) + 1))
        return [
            {_transpose_voicing(v, bass): n for v, n in counts.items()}
            for counts in matches
            if counts
        ]


def rank_by_count(successors: Sequence[VoicingCounts]) -> list[Voicing]:
    """Return the baseline's top voicings, by longest-context count; shorter ones break ties."""
    if not successors:
        return []
    return nlargest(
        TOP_K, successors[0], key=lambda v: [counts.get(v, 0) for counts in successors[::-1]]
    )


def generate_ngrams(passages: Sequence[Passage]) -> Iterator[Ngram]:
    for passage in passages:
        for row in passage.follows.nonzero()[0].tolist():
            yield passage.voicings[max(row - MAX_CONTEXT_LENGTH, 0) : row + 1]


def _transpose_voicing(voicing: Voicing, semitones: int) -> Voicing:
    return tuple([pitch + semitones for pitch in voicing])
