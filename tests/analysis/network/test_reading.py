import re
from dataclasses import replace

import numpy as np
import pytest

from analysis.errors import UserError
from analysis.io.load import load_score
from analysis.models.network import forward as network
from analysis.models.network import prediction
from analysis.models.network.features import extract_network_features
from analysis.models.network.prediction import predict_frames, unpack_networks
from analysis.parameters.builtins import BUILTIN_DIRECTORY, load_builtin
from analysis.score.frames import build_frames
from analysis.score.repeated_bars import find_first_statements
from analysis.score.table import QUARTER
from tests.support.data import require_test_data
from tests.support.tunes import MENUET, build_tune


@pytest.fixture(scope="module")
def component():
    return load_builtin("counterpoint").get_component("line")


@pytest.fixture(scope="module")
def networks(component):
    return unpack_networks(component.data)


@pytest.mark.parametrize(
    ("time", "slots"), [("3/4", [0, 1, 4, 5, 0, 1]), ("3/8", [0, 1, 2, 3, 4, 5])]
)
def test_the_last_eighth_of_a_beat_has_the_same_slots_in_every_metre(time, slots):
    frames = build_frames(build_tune("G3*3/2", time=time).bars)
    assert frames.find_slots(np.arange(6) * QUARTER // 4).tolist() == slots


def test_a_short_upbeat_has_a_frame_that_begins_before_the_piece():
    frames = build_frames(build_tune("D3*1/2 | G3*3 | G3*3").bars)
    assert (frames.onset[0], frames.index[:2].tolist()) == (-QUARTER // 2, [2, 0])


def test_repeated_and_transposed_bars_point_to_their_first_statement():
    solo = build_tune("G3 A3 B3 | A3 B3 C#4 | G3 A3 B3 | G3 A3 B3")
    arguments = solo.notes, solo.bars, build_frames(solo.bars)
    assert find_first_statements(*arguments)[0][::3].tolist() == [0, 3, 0, 9]
    source, shift = find_first_statements(*arguments, transposed=True)
    assert (source[::3].tolist(), shift[::3].tolist()) == ([0, 0, 0, 9], [0, 2, 0, 0])


def test_a_plain_tune_is_read_in_its_key_with_its_cadence(networks):
    solo = build_tune(MENUET)
    result = predict_frames(solo.notes, solo.bars, networks)
    assert result.key.sum(axis=0).argmax() == 7
    assert result.bass[[20, 21], 0].argmax(axis=1).tolist() == [2, 7]
    assert np.exp(result.bass).sum(axis=2) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("semitones", "fifths"), [(3, -3), (-5, 1), (24, 0)])
def test_transposing_the_solo_rotates_the_prediction(networks, semitones, fifths):
    solo = build_tune(MENUET)
    notes = replace(solo.notes, midi=solo.notes.midi + semitones, tpc=solo.notes.tpc + fifths)
    transposed = predict_frames(
        notes, replace(solo.bars, fifths=solo.bars.fifths + fifths), networks
    )
    result = predict_frames(solo.notes, solo.bars, networks)
    assert transposed.bass == pytest.approx(np.roll(result.bass, semitones, axis=2), abs=1e-2)


def test_float32_sums_are_exact_so_their_order_cannot_matter(networks):
    solo = load_score(require_test_data("cello-suites/BWV1012_04_Sarabande.musicxml"))
    inputs = extract_network_features(
        solo.notes.drop_grace_notes(), solo.bars, build_frames(solo.bars)
    )
    # Only the products are widened. The normalization is elementwise, so it has no order.
    operations = network.INFERENCE._replace(
        normalize=lambda state: network.INFERENCE.normalize(state.astype(np.float32))
    )
    for weights in networks:
        single = network.run_network(weights, *inputs)
        wide = {name: values.astype(np.float64) for name, values in weights.items()}
        assert single.dtype == np.float32
        assert np.array_equal(single, network.run_network(wide, *inputs, operations))


def test_chunk_size_does_not_change_the_prediction(networks, monkeypatch):
    solo = build_tune("|".join([MENUET] * 3))
    unchunked = predict_frames(solo.notes, solo.bars, networks)
    monkeypatch.setattr(prediction, "CHUNK_FRAMES", 7)
    assert np.array_equal(predict_frames(solo.notes, solo.bars, networks).chord, unchunked.chord)


def test_a_corrupt_model_is_rejected(component):
    first = component.data["networks"][0]
    for networks in ([], 3, [{}], [first | {"time0": first["out"]}], [first | {"out": {}}]):
        with pytest.raises(UserError, match="weights are damaged"):
            unpack_networks({"networks": networks})


def test_the_shipped_model_is_small_and_names_its_sources(component):
    pieces = component.provenance.pieces
    assert (BUILTIN_DIRECTORY / "components" / "line.json").stat().st_size < 10e6
    trained = {piece.name for piece in pieces}
    hymns = {path.stem for path in require_test_data("open-hymnal").glob("*.abc")}
    assert len(trained & hymns) > 270
    assert not [p.licence for p in pieces if re.search("NC|NonCommercial", p.licence)]
    assert all(piece.licence and len(piece.sha256) == 64 for piece in pieces)
