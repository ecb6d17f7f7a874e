"""Accuracy of upbeat detection in MIDI files. With --fit, refit the weights first.

python -m benchmarks.upbeats [--fit]
The weights are fitted on melodies with a bass and on figured chorales, both complete and melody
only. They are evaluated on the solo pieces and other chorales, written as MIDI with repeats
expanded and the first note on the first bar line.
"""

import io
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import mido
import numpy as np
from scipy.optimize import minimize

from analysis.harmony import downbeats, upbeat
from analysis.harmony.downbeats import DownbeatFeatures, list_first_bar_onsets
from analysis.io.chorales import list_chorale_files
from analysis.io.load import ParsedPiece, load_score, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.parameters.builtins import load_default_predictor
from analysis.rendering.audio.playback_order import PlaybackOrder
from analysis.score.metre import compute_bar_offsets
from analysis.score.repeats import compute_playback_order
from analysis.score.table import QUARTER, Score
from benchmarks.harness import DATA_DIRECTORY, print_table_header, print_table_row

TRAINING_DATASETS = ("melody-and-bass", "more-melody-and-bass", "bcfb")
TEST_DATASETS = ("cello-suites", "violin-solos", "chorales")
MIDI_RESOLUTION = 960
L2_PENALTY = 0.5
UPBEAT_WEIGHT = 2  # upbeats are as common as downbeats in dances, but rarer in the training set


def list_held_out_chorales() -> list[Path]:
    """Return every third chorale among the works that have no figured chorale."""
    figured_paths = (DATA_DIRECTORY / "bcfb").rglob("BWV*.musicxml")
    figured = {re.findall(r"\d+", path.stem)[0] for path in figured_paths}
    paths = [p for p in list_chorale_files() if not figured & set(re.findall(r"\d+", p.stem)[:1])]
    return paths[::3]


def load_dataset_scores(dataset: str) -> Iterator[tuple[str, Score]]:
    """Yield (name, score) for each score in `dataset` that has one metre and over five bars."""
    directory = DATA_DIRECTORY / dataset
    paths = list_held_out_chorales() if dataset == "chorales" else sorted(directory.rglob("*"))
    for path in paths:
        if path.suffix in (".mxl", ".musicxml"):
            bars = (score := load_score(path)).bars
            if len(set(zip(bars.beats, bars.beat_type, strict=True))) == 1 and len(bars) > 5:
                yield path.stem, score


def get_upbeat_ticks(score: Score) -> int:
    return int(-score.bars.offset[0] % score.bars.full_length[0])


def build_training_examples() -> Iterator[tuple[str, Score, int]]:
    for name, score in chain.from_iterable(map(load_dataset_scores, TRAINING_DATASETS)):
        notes, bar_length = score.notes.drop_grace_notes(), score.bars.full_length[0]
        for subset in (notes, notes[(notes.part == 0) & (notes.staff == 1)]):
            offsets = compute_bar_offsets(score.bars, subset.onset)
            drift = (subset.onset - get_upbeat_ticks(score) - offsets) % bar_length
            if len(subset) > 30 and subset.onset[0] == 0 and np.mean(drift != 0) < 0.1:
                example = replace(score, notes=subset)
                if get_upbeat_ticks(score) in list_first_bar_onsets(example):
                    yield name, example, get_upbeat_ticks(score)


def fit_conditional_logit(
    examples: list[tuple[DownbeatFeatures, np.ndarray, int]],
) -> dict[str, float]:
    """Return feature weights of a conditional logit model of the correct time among candidates."""
    features = np.concatenate([np.column_stack(list(e.values())) for e, _, _ in examples])
    sizes = [len(times) for _, times, _ in examples]
    starts, group = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(sizes)), sizes)
    is_correct = np.concatenate([times == reference for _, times, reference in examples])
    example_weights = np.array([UPBEAT_WEIGHT if reference else 1 for _, _, reference in examples])

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        log_probs = logits - np.logaddexp.reduceat(logits, starts)[group]
        gradient = features.T @ ((np.exp(log_probs) - is_correct) * example_weights[group])
        loss = L2_PENALTY * weights @ weights - example_weights @ log_probs[is_correct]
        return loss, gradient + 2 * L2_PENALTY * weights

    weights = minimize(compute_loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B").x
    return dict(zip(examples[0][0], weights.round(2).tolist(), strict=True))


def fit_upbeat_weights(examples: list[tuple[str, Score, int]]) -> dict[str, float]:
    rhythm_examples, final_examples = [], []
    for _, score, reference in examples:
        times = list_first_bar_onsets(score)
        features = downbeats.compute_rhythmic_features(score, times)
        rhythm_examples.append((features, times, reference))
    weights, predictor = fit_conditional_logit(rhythm_examples), load_default_predictor()
    for _, score, reference in examples:
        times, probabilities = upbeat.shortlist_upbeats(score, weights)
        if len(times) > 1 and reference in times:
            features = upbeat.compute_shortlist_features(score, times, probabilities, predictor)
            final_examples.append((features, times, reference))
    return weights | fit_conditional_logit(final_examples)


def encode_as_midi(score: Score) -> bytes:
    bars, notes = score.bars, score.notes.drop_grace_notes()
    order = compute_playback_order(bars)
    playback_order = PlaybackOrder(bars, order, 0 * order, order[:1], 0)
    rows, onset, length = playback_order.unfold_spans(notes.onset, notes.duration)
    midi_file = mido.MidiFile(ticks_per_beat=MIDI_RESOLUTION)
    metre = {"numerator": int(bars.beats[0]), "denominator": int(bars.beat_type[0])}
    midi_file.add_track().append(mido.MetaMessage("time_signature", **metre))
    for part in np.unique(notes.part):
        in_part = notes.part[rows] == part
        events = sorted(
            (round(time * MIDI_RESOLUTION / QUARTER), velocity, int(pitch))
            for times, velocity in ((onset, 64), (onset + length, 0))
            for time, pitch in zip(times[in_part], notes.midi[rows][in_part], strict=True)
        )
        track, previous_tick = midi_file.add_track(), 0
        for tick, velocity, pitch in events:
            delta, previous_tick = tick - previous_tick, tick
            track.append(mido.Message("note_on", note=pitch, velocity=velocity, time=delta))
    midi_file.save(file=(output := io.BytesIO()))
    return output.getvalue()


def evaluate_detection(score: Score) -> tuple[bool, bool]:
    """Return whether the bar lines are correct, and whether a notice reports the assumption."""
    content = encode_as_midi(score)
    (result,) = upbeat.read_with_upbeat(content, "piece.mid", None, load_default_predictor())
    assert isinstance(result, ParsedPiece)
    imported = read_score(parse_document(result.document))
    return get_upbeat_ticks(imported) == get_upbeat_ticks(score), bool(result.notices)


def main() -> None:
    if "--fit" in sys.argv:
        examples = list(build_training_examples())
        pieces = " ".join(sorted({name for name, _, _ in examples}))
        source = "The Mutopia Project and the Bach Chorales Figured Bass dataset; see NOTICE.md"
        record = {"weights": fit_upbeat_weights(examples), "source": source, "pieces": pieces}
        upbeat.WEIGHTS_FILE.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
    print_table_header(["Dataset", "Correct upbeats", "Correct downbeats", "Unreported errors"])
    for dataset in TEST_DATASETS:
        scores = [score for _, score in load_dataset_scores(dataset) if score.notes.onset[0] == 0]
        has_upbeat = np.array([get_upbeat_ticks(score) > 0 for score in scores])
        is_correct, has_notice = np.array([evaluate_detection(score) for score in scores]).T
        counts = (f"{is_correct[mask].sum()} of {mask.sum()}" for mask in (has_upbeat, ~has_upbeat))
        print_table_row([dataset, *counts, np.sum(~is_correct & ~has_notice)])


if __name__ == "__main__":
    main()
