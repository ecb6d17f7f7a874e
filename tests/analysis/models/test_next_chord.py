from dataclasses import replace

import msgspec
import numpy as np
import pytest

from analysis.models.transitions.next_chord.counts import rank_by_count
from analysis.models.transitions.next_chord.model import NextChordModel
from analysis.models.transitions.next_chord.scoring import score_held_out
from analysis.models.transitions.passages import Passage

TONIC, SUBDOMINANT, DOMINANT = (48, 55, 64, 72), (53, 57, 65, 72), (43, 55, 62, 71)
CADENCE = [TONIC, SUBDOMINANT, TONIC, DOMINANT]


def make_passage(voicings, *, semitones=0):
    onset = np.arange(len(voicings), dtype=float)
    transposed = [tuple(pitch + semitones for pitch in voicing) for voicing in voicings]
    return Passage(
        7 * semitones % 12, "4/4", transposed, onset > 0, onset, onset % 4 + 1, onset < 0
    )


def make_random_passage(rng, count):
    sizes = rng.choice([1, 3, 4, 4, 4, 20], count)
    voicings = [tuple(sorted(rng.integers(0, 128, size).tolist())) for size in sizes]
    # Repeat voicings, to exercise the features that depend on earlier slices of the piece.
    voicings = [voicings[row] for row in rng.integers(0, 6, count)]
    onset = rng.choice([0.25, 0.5, 1, 3], count).cumsum()
    follows = np.arange(count) > 0
    return Passage(-2, "3/4", voicings, follows, onset, onset % 3 + 1, rng.random(count) < 0.2)


@pytest.fixture(scope="module")
def cadences():
    return [make_passage(CADENCE * 4, semitones=semitones) for semitones in (-3, -1, 0, 2, 5)]


@pytest.fixture(scope="module")
def model(cadences):
    return NextChordModel.fit(cadences, epochs=60, seed=0)


def test_it_learns_a_progression_in_any_key(model):
    unseen = make_passage(CADENCE * 3, semitones=1)
    assert [best[0] for best in model.predict([unseen])[1]] == unseen.voicings[1:]
    wrong = make_passage([TONIC, SUBDOMINANT, TONIC, SUBDOMINANT], semitones=1)
    bits = model.predict([wrong])[0]
    assert bits[:2].max() < 1 < 3 < bits[2]


@pytest.mark.parametrize("seed", range(4))
def test_predictions_do_not_depend_on_the_target_or_later_slices(model, seed):
    rng = np.random.default_rng(seed)
    original, other = make_random_passage(rng, 24), make_random_passage(rng, 24)
    cut = int(rng.integers(2, 23))
    later = np.arange(24) >= cut
    changed = replace(
        original,
        voicings=original.voicings[:cut] + other.voicings[cut:],
        onset=original.onset + 7.5 * later,
        beat=np.where(later, other.beat, original.beat),
        fermata=original.fermata ^ later,
    )
    expected, actual = model.predict([original])[1], model.predict([changed])[1]
    assert expected[:cut] == actual[:cut]
    assert expected != actual
    assert np.isfinite(model.predict([original])[0]).all()


def test_the_search_gives_the_networks_own_probabilities(model):
    start = [TONIC, DOMINANT, DOMINANT]
    candidates = model.voicing_model.predict_top_voicings([make_passage([*start, TONIC])])[-1]
    probabilities = [
        model.voicing_model.predict_probabilities([make_passage([*start, chord])])[-1]
        for chord in candidates
    ]
    assert len(candidates) > 1
    assert probabilities == pytest.approx(list(candidates.values()), rel=1e-3)


def test_the_mixture_is_a_distribution(model):
    endings = {
        SUBDOMINANT,
        DOMINANT,
        *model.voicing_model.predict_top_voicings([make_passage([TONIC, TONIC])])[0],
    }
    bits = model.predict([make_passage([TONIC, ending]) for ending in endings])[0]
    assert 0.95 < np.exp2(-bits).sum() <= 1 + 1e-6


def test_an_unseen_voicing_counts_as_a_miss_even_if_predictable(model, cadences):
    scored = score_held_out(model, [cadences[2], make_passage(CADENCE * 4, semitones=1)])
    assert scored.hit == [True] * 15 + [False] * 15
    assert scored.totals["model_unseen_allowed"] == 30
    assert scored.totals["unseen"] == scored.totals["order_2"] == 15


def test_counts_use_their_order_at_any_transposition(model):
    tonic, subdominant, _, dominant = make_passage(CADENCE, semitones=4).voicings
    assert set(rank_by_count(model.counts.get_successors([tonic]))) == {subdominant, dominant}
    assert rank_by_count(model.counts.get_successors([subdominant, tonic])) == [
        dominant,
        subdominant,
    ]
    assert rank_by_count(model.counts.get_successors([dominant, tonic])) == [subdominant, dominant]
    assert rank_by_count(model.counts.get_successors([(60, 61)])) == []


def test_fit_is_deterministic_and_round_trips_through_json(model, cadences):
    first, other = (NextChordModel.fit(cadences, epochs=1, seed=seed).to_data() for seed in (3, 4))
    assert NextChordModel.fit(cadences, epochs=1, seed=3).to_data() == first != other
    loaded = NextChordModel.from_data(msgspec.json.decode(msgspec.json.encode(model.to_data())))
    assert loaded.predict(cadences)[0] == pytest.approx(model.predict(cadences)[0], abs=0.01)
