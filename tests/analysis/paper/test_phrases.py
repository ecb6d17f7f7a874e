from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.ml.viterbi import decode_viterbi
from analysis.models.options import PhraseFit
from analysis.models.phrases.anchors import extract_anchor_notes
from analysis.models.phrases.baum_welch import run_baum_welch
from analysis.models.phrases.fit import (
    extract_training_symbols,
    fit_candidate,
    initialize_phrase_model,
    select_best_candidate,
)
from analysis.models.phrases.states import PhraseModel, encode_phrase_symbols
from analysis.score.table import QUARTER
from tests.support.engines import estimate_default_harmony
from tests.support.tunes import build_tune, build_tune_xml


def to_hmmlearn(model, **settings):
    hmm = CategoricalHMM(len(model.start), n_features=36, init_params="", **settings)
    hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = vars(model).values()
    return hmm


def test_symbols_are_degree_and_length_in_beats():
    score = build_tune("G3*1/2 D4*3/2 B3 | G2*3")
    assert encode_phrase_symbols(score.notes, score.bars, np.full(4, 7)).tolist() == [0, 22, 13, 2]
    gigue = build_tune("G3*3/4 G3*9/4", time="6/8")
    assert encode_phrase_symbols(gigue.notes, gigue.bars, np.full(2, 19)).tolist() == [0, 1]


def test_the_melody_is_not_struck_again_by_lower_voices():
    root = parse_document(build_tune_xml("G4*3 | B4 A4 G4", "G3 B3 D4 | G3 F#3 G3"))
    assert extract_training_symbols(
        root, "melody", estimate_default_harmony(read_score(root)).harmonies.keys_at
    ).tolist() == [
        2,
        13,
        7,
        1,
    ]


def test_anchors_are_top_notes_and_keep_rests():
    line = extract_anchor_notes(build_tune("G2+D3+B3 r C4").notes)
    assert line.midi.tolist() == [59, 60]
    assert line.duration.tolist() == [QUARTER, QUARTER]


@pytest.mark.parametrize("steps", [1, 2, 5])
@pytest.mark.parametrize("varying", [False, True])
def test_viterbi_against_brute_force(steps, varying):
    rng = np.random.default_rng(steps)
    for _ in range(10):
        scores, moves = rng.normal(size=(steps, 3)), rng.normal(size=(steps, 3, 3))
        moves = moves[1:] if varying else np.repeat(moves[:1], steps, axis=0)
        paths, at = np.array(list(product(range(3), repeat=steps))), np.arange(steps)
        totals = scores[at, paths].sum(1) + moves[at[:-1], paths[:, :-1], paths[:, 1:]].sum(1)
        actual = decode_viterbi(scores, moves if varying else moves[0])
        assert actual.tolist() == paths[totals.argmax()].tolist()


def test_decoding_against_hmmlearn():
    model = initialize_phrase_model(8, 0, seed=1)
    symbols = np.random.default_rng(0).integers(36, size=500)
    assert model.decode(symbols).tolist() == to_hmmlearn(model).predict(symbols[:, None]).tolist()


def test_temperatures_follow_equation_12_within_its_bounds():
    emissions = np.zeros((3, 36))
    emissions[0], emissions[1, 0], emissions[2, [6, 12]] = 1 / 36, 1, 0.5
    model = PhraseModel(np.full(3, 1 / 3), np.eye(3), emissions)
    expected = [0.15 + 0.5 - 0.2 / 6, 0.15, 0.15 + 0.5 * np.log(2) / np.log(36)]
    assert model.compute_temperatures() == pytest.approx(expected)


def test_decoding_tolerates_a_symbol_that_no_state_emits():
    model = PhraseModel(np.full(2, 0.5), np.array([[0.9, 0.1], [0.1, 0.9]]), np.eye(2, 36))
    assert model.decode(np.array([1, 35, 1, 0])).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "change",
    [{"start": None}, {"start": [1]}, {"transitions": [[2, -1], [0, 1]]}, {"emissions": "x"}],
)
def test_corrupt_data_is_rejected(change):
    with pytest.raises(UserError, match="phrases model"):
        PhraseModel.from_data(initialize_phrase_model(2, 0, seed=0).to_data() | change)


@pytest.mark.parametrize("count", [3, 60], ids=["one by one", "batched"])
def test_baum_welch_against_hmmlearns_defaults(count):
    rng = np.random.default_rng(count)
    sequences = [rng.integers(36, size=size) for size in [1, 60, *rng.integers(30, 60, count)]]
    start = initialize_phrase_model(3, 0, seed=0)
    model, log_likelihood, iterations = run_baum_welch(
        sequences, start, iterations=8, tolerance=0.01
    )
    symbols, lengths = np.concatenate(sequences)[:, None], list(map(len, sequences))
    hmm = to_hmmlearn(start, n_iter=8).fit(symbols, lengths)
    assert iterations == hmm.monitor_.iter
    assert log_likelihood == pytest.approx(hmm.score(symbols, lengths))
    assert model.start == pytest.approx(hmm.startprob_)
    assert model.transitions == pytest.approx(hmm.transmat_)
    assert model.emissions == pytest.approx(hmm.emissionprob_)


def test_bic_finds_the_true_number_of_states():
    emissions = np.kron(np.eye(3), np.full(12, 1 / 12))
    true_model = to_hmmlearn(PhraseModel(np.full(3, 1 / 3), 0.05 + 0.85 * np.eye(3), emissions))
    sequences = np.split(true_model.sample(3000, random_state=0)[0][:, 0], 60)
    sweep = PhraseFit(max_states=4, restarts=3, iterations=60)
    data, report = select_best_candidate(
        [fit_candidate(sequences, *start, sweep) for start in sweep.list_restarts()]
    )
    assert report["states"] == 3
    assert [c["states"] for c in report["candidates"]] == [2, 2, 2, 3, 3, 3, 4, 4, 4]
    chosen = to_hmmlearn(PhraseModel.from_data(data))
    assert report["bic"] == pytest.approx(chosen.bic(np.concatenate(sequences)[:, None], [50] * 60))
