from dataclasses import replace

import numpy as np
import pytest

from analysis.errors import UserError
from analysis.io.load import load_score
from analysis.models.network.options import AnalysisFit, NetworkFit
from analysis.parameters.builtins import load_default_predictor
from analysis.score.frames import build_frames
from analysis.score.metre import build_beat_grid
from analysis.theory.pitch import get_pitch_class
from analysis.training import fit
from analysis.training.accompaniments import synthesize_accompaniment
from analysis.training.fit import (
    TrainingInput,
    build_network_report,
    fit_analysis,
    fit_network,
    get_work_key,
)
from analysis.training.pieces import extract_training_piece
from analysis.training.preludes import synthesize_prelude
from analysis.training.solos import synthesize_path, synthesize_solo
from analysis.training.targets import IGNORE_INDEX, build_targets
from tests.support.data import require_test_data
from tests.support.engines import estimate_default_harmony
from tests.support.tunes import MENUET, build_tune, build_tune_xml

BASS = "G2*3 | A2*2 D2 | E2*3 | D2*3 | G2 r B2 | C3*3 | D3*2 D2 | G2*3"
TINY_FIT = NetworkFit(networks=1, channels=4, epochs=1)


def build_input(name, score):
    return TrainingInput(name, get_work_key(name, name), score, estimate_default_harmony(score))


def build_piece(*parts):
    score = build_tune(*parts)
    return extract_training_piece(score, estimate_default_harmony(score))


@pytest.fixture(scope="module")
def menuets():
    paths = sorted(require_test_data("melody-and-bass").glob("BWVAnh11*"))
    return [build_input(path.stem, load_score(path)) for path in paths]


def test_targets_follow_the_bass():
    piece = build_piece(MENUET, BASS)
    labels = build_targets(piece, piece.notes, build_frames(piece.bars))
    assert labels["bass"][:6, 0].tolist() == [7, 7, 7, 9, 9, 2]
    assert labels["attack"][:6, 0].tolist() == [1, 0, 0, 1, 0, 1]
    assert labels["approach"][:6].tolist() == [IGNORE_INDEX, 0, 0, 2, 0, 5]
    assert (labels["bass"][13, 0], labels["rest"][13, 0]) == (IGNORE_INDEX, 1)
    assert (labels["key"][0], labels["chord"][0, 0]) == (7, 7)


def test_halving_the_note_values_makes_a_bar_one_beat():
    assert len(build_beat_grid(build_piece(MENUET, BASS).scale_durations(1, 2).bars)) == 8


def test_synthetic_solos_are_well_formed_and_often_contain_their_bass(menuets):
    rng, coverage = np.random.default_rng(0), []
    for *_, score, analysis in menuets * 5:
        piece = extract_training_piece(score, analysis)
        prelude = synthesize_prelude(piece, rng)
        solo = synthesize_solo(piece, build_frames(piece.bars), rng)
        path = synthesize_path(piece, build_frames(piece.bars), rng)
        accompanied = synthesize_accompaniment(piece, rng).notes
        cases = [(notes, piece.bars) for notes in (solo, path, accompanied)]
        for notes, bars in [*cases, (prelude.melody, prelude.bars)]:
            assert (np.diff(notes.onset) >= 0).all()
            assert (notes.duration > 0).all()
            assert notes.end.max() <= bars.end[-1]
            assert (get_pitch_class(notes.tpc) == notes.midi % 12).all()
        bass = 12 * piece.bass.onset + piece.bass.midi % 12
        coverage.append(
            [np.isin(bass, 12 * n.onset + n.midi % 12).mean() for n in (piece.melody, solo)]
        )
    plain, folded = np.mean(coverage, axis=0)
    assert folded > 2 * plain


@pytest.mark.parametrize(
    ("name", "work", "expected"),
    [
        ("BWV828_bwv828_3", "", "BWV828"),
        ("Handel_HWV360_Sonata_1", "Sonata", "HWV360"),
        ("menuet", "Menuet, BWV Anh. 114", "BWVANH114"),
        ("K545-2", "Andante", "K545"),
        ("op01n02c", "Adagio", "OP01N02"),
        ("air", "Aylesford pieces", "Aylesford pieces"),
    ],
)
def test_a_split_keeps_a_catalogue_number_together(name, work, expected):
    assert get_work_key(name, work) == expected


def test_training_generalizes_to_a_held_out_work(menuets):
    untrained, trained = (
        build_network_report(
            [fit_network(menuets, NetworkFit(channels=16, layers=2, epochs=epochs), 0)]
        )
        for epochs in (1, 60)
    )
    assert len(trained["held_out_works"][0]) == 1
    for metric in ("bass", "root"):
        assert trained["held_out"][1][metric] > max(40, untrained["held_out"][1][metric] + 10)


def test_fine_tuning_learns_an_analysts_convention(menuets):
    def relabel_in_parallel_mode(item):
        harmonies = replace(item.analysis.harmonies, minor=~item.analysis.harmonies.minor)
        return item._replace(analysis=replace(item.analysis, harmonies=harmonies))

    inputs = [
        relabel_in_parallel_mode(item) for item in menuets if not item.analysis.harmonies.minor[0]
    ]
    _, report = fit_analysis(inputs, load_default_predictor().data, AnalysisFit(epochs=25))
    before, fitted = (row["key"] for row in report["held_out"])
    assert (before < 10, fitted > 50) == (True, True)


def test_unlabelled_bars_and_missing_cadences_are_masked():
    score = build_tune(MENUET, BASS)
    analysis = estimate_default_harmony(score)
    harmonies = analysis.harmonies[analysis.harmonies.end <= score.bars.onset[4]]
    piece = extract_training_piece(
        score, replace(analysis, harmonies=harmonies, cadences=analysis.cadences[:0])
    )
    targets = build_targets(piece, piece.notes, build_frames(piece.bars))
    assert (targets["key"][:6] == 7).all()
    assert (targets["key"][12:] == IGNORE_INDEX).all()
    assert (targets["cadence"] == IGNORE_INDEX).all()


def test_a_seed_gives_the_same_network_again(menuets):
    first, repeated, other = (fit_network(menuets[:2], TINY_FIT, member) for member in (0, 0, 1))
    assert first == repeated
    assert first["weights"] != other["weights"]
    assert first["held_out"] != other["held_out"]


def test_invalid_training_sets_are_rejected(monkeypatch):
    duo = build_input("duo", build_tune(MENUET, BASS))
    with pytest.raises(UserError, match="alone is a solo"):
        fit_network([duo, build_input("alone", build_tune(MENUET))], TINY_FIT, 0)
    with pytest.raises(UserError, match="stray is a solo"):
        fit_network(
            [duo, build_input("stray", build_tune(MENUET, "G2 r*2" + "| r*3" * 7))], TINY_FIT, 0
        )
    with pytest.raises(UserError, match="at least two works"):
        fit_network([duo, duo], TINY_FIT, 0)
    monkeypatch.setattr(fit, "find_spec", lambda _: None)
    with pytest.raises(UserError, match="`train` extra"):
        fit_network([duo, duo._replace(work="other")], TINY_FIT, 0)


def test_fit_line_makes_a_version_that_generates(shell):
    for number in (1, 2):
        (shell.directory / f"BWV{number}.musicxml").write_bytes(
            build_tune_xml(MENUET, BASS, title=str(number))
        )
    (shell.directory / "solo.musicxml").write_bytes(build_tune_xml(MENUET))
    shell.run("import", "BWV1.musicxml", "BWV2.musicxml", "--corpus", "duos")
    options = "--name", "mine", "--networks", 1, "--channels", 4, "--epochs", 2
    rows = shell.read_rows("fit", "line", "--corpus", "duos", *options)
    assert [(row["input"], row["beats"]) for row in rows] == [("melody", 24), ("as a solo", 24)]
    shell.run("generate", "solo.musicxml", "--params", "mine", "--out", "out")
    assert (shell.directory / "out" / "solo.musicxml").exists()

    shell.run("import", "solo.musicxml", "--corpus", "duos")
    assert (
        "solo is a solo" in shell.run("fit", "line", "--corpus", "duos", *options, status=1).stderr
    )
