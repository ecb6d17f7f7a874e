"""The tables of docs/methods/counterpoint.md: `python -m benchmarks.quality`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from analysis.components import Parameters
from analysis.evaluation import reference_metrics
from analysis.evaluation.voice_metrics import compute_voice_metrics, has_cadential_bass
from analysis.generation.engine import EngineInput
from analysis.generation.options import Options
from analysis.harmony.annotations.dcml import read_dcml
from analysis.harmony.estimation import estimate_harmony
from analysis.harmony.tables import Analysis
from analysis.implied_voices.separation import estimate_voices
from analysis.implied_voices.table import ImpliedVoices
from analysis.io.dcml.reader import read_movement_score
from analysis.io.load import load_score
from analysis.ml.ratios import Ratio, compute_ratio, sum_metrics
from analysis.models.phrases.anchors import extract_anchor_notes
from analysis.parameters.builtins import load_builtin, load_default_predictor
from analysis.parameters.engines import get_voice_engine
from analysis.score.metre import build_beat_grid
from analysis.score.slices import SILENT, find_top_pitches
from analysis.score.table import Notes, Score
from analysis.training.pieces import extract_training_piece
from benchmarks.harness import DATA_DIRECTORY, SUITES_DIRECTORY, print_table_header, print_table_row

Metrics = dict[str, Ratio]
VoiceGenerator = Callable[[Score], Notes]
Partita = list[tuple[Score, Notes]]
LabelledScores = list[tuple[Score, str]]  # each score with its DCML harmonies table

AGREEMENT_COLUMNS = {
    "bachs_bass": "Bach's bass",
    "added_notes": "Added",
    "chord_tones": "Chord tones",
    "doubling": "Doubling",
    "clashes": "Clashes",
    "parallels": "Parallels",
    "beat_parallels": "Beat parallels",
    "above": "Above",
    "steps": "Steps",
    "repeats": "Repeats",
    "wide": "Wide",
}
IDIOM_COLUMNS = {
    "experts_cadence": "Experts' cadences",
    "cadence": "Our cadences",
    "over": "Over",
    "sequence": "Sequence",
    "silent": "Silent",
    "grinds": "Grinds",
    "twice": "Twice",
    "syncopation": "Syncopation",
    "rocking": "Rocking",
}
ABLATIONS = {
    "the learned bass": ("bass", "approach"),
    "the learned rhythm": ("rhythm",),
    "the paper's three terms": ("lambda1", "lambda2", "lambda3"),
    **{f"`{group}`": (group,) for group in ("chord", "melody", "doubling", "parallels", "cadence")},
}
KEYBOARD_SUITES = ("BWV80[67]*", "BWV81*", "BWV82*", "BWV830*")


def load_partita(violin_directory: Path, lute_directory: Path) -> Partita:
    """Return BWV 1006 with Bach's bass, except the Gavotte, which is barred differently."""
    pairs = []
    for path in sorted(violin_directory.glob("BWV1006_*")):
        if "Gavotte" not in path.name:
            solo = load_score(path)
            arrangement = load_score(lute_directory / path.name.replace("1006", "1006a"))
            pairs.append((solo, reference_metrics.extract_arranged_bass(solo, arrangement)))
    return pairs


def load_labelled_suites(suites: dict[str, Score], dcml_directory: Path) -> LabelledScores:
    return [
        (solo, path.read_text(encoding="utf-8"))
        for name, solo in suites.items()
        for path in dcml_directory.glob(f"harmonies/{name[:10]}*")
    ]


def load_labelled_flute(dcml_directory: Path) -> LabelledScores:
    return [
        (read_movement_score(dcml_directory, path.name.split(".")[0]), path.read_text("utf-8"))
        for path in sorted(dcml_directory.glob("harmonies/BWV1013*"))
    ]


def evaluate_bass_agreement(partita: Partita, generate: VoiceGenerator) -> Metrics:
    return sum_metrics(
        reference_metrics.evaluate_against_bass(s, generate(s), bass) for s, bass in partita
    )


def evaluate_chord_tones(labelled: LabelledScores, generate: VoiceGenerator) -> Metrics:
    return sum_metrics(
        reference_metrics.compute_chord_tone_ratio(
            s, generate(s), read_dcml(table, s.bars).harmonies
        )
        for s, table in labelled
    )


def evaluate_cadences(labelled: LabelledScores, generate: VoiceGenerator) -> Metrics:
    matches = [
        has_cadential_bass(generate(s), read_dcml(table, s.bars).cadences) for s, table in labelled
    ]
    return {"experts_cadence": compute_ratio(np.concatenate(matches))}


def transpose_solo(solo: Score, semitones: int) -> Score:
    fifths = (semitones * 7 + 5) % 12 - 5
    notes = replace(solo.notes, midi=solo.notes.midi + semitones, tpc=solo.notes.tpc + fifths)
    return replace(solo, notes=notes, bars=replace(solo.bars, fifths=solo.bars.fifths + fifths))


def compute_pitch_class_agreement(
    solos: Iterable[Score],
    generate: VoiceGenerator,
    generate_other: VoiceGenerator,
    semitones: int = 0,
) -> Ratio:
    """Return the fraction of the first voice's sounding beats with the same pitch class in both.

    The second voice is generated for the solo transposed by `semitones`.
    """
    matches = []
    for solo in solos:
        beats = build_beat_grid(solo.bars).onset
        transposed = transpose_solo(solo, semitones) if semitones else solo
        first = find_top_pitches(generate(solo), beats)
        second = find_top_pitches(generate_other(transposed), beats)
        is_match = (second != SILENT) & ((second - first - semitones) % 12 == 0)
        matches.append(is_match[first != SILENT])
    return compute_ratio(np.concatenate(matches))


@cache
def _analyse_solo(solo: Score) -> tuple[Analysis, ImpliedVoices]:
    predictor = load_default_predictor()
    analysis = estimate_harmony(solo, predictor)
    return analysis, estimate_voices(solo, analysis.harmonies, predictor.predict(solo))


def _build_generator(
    parameters: Parameters, seed: int | None = None, **options: str
) -> VoiceGenerator:
    engine, predictor = get_voice_engine(parameters.engine), load_default_predictor()
    engine_options = msgspec.convert(options, Options)

    @cache
    def generate_voice(solo: Score) -> Notes:
        analysis, streams = _analyse_solo(solo)
        arguments = solo, analysis, parameters, predictor, engine_options, seed
        return engine.generate(EngineInput(*arguments, stored_streams=streams)).notes

    return generate_voice


def _evaluate_keyboard_dances() -> Iterator[Metrics]:
    for pattern in KEYBOARD_SUITES:
        for path in (DATA_DIRECTORY / "melody-and-bass").glob(pattern):
            score = load_score(path)
            piece = extract_training_piece(score, estimate_harmony(score, load_default_predictor()))
            if len(piece.bass):
                melody = replace(score, notes=extract_anchor_notes(piece.melody))
                yield compute_voice_metrics(melody, piece.bass)


def _print_metrics_table(heading: str, columns: dict[str, str], rows: dict[str, Metrics]) -> None:
    print_table_header([heading, *columns.values()])
    for label, metrics in rows.items():
        percents = (metrics[name].percent if name in metrics else None for name in columns)
        print_table_row([label, *("" if value is None else f"{value:.1f}" for value in percents)])
    print()


def main() -> None:
    suites = {path.stem: load_score(path) for path in sorted(SUITES_DIRECTORY.glob("*.musicxml"))}
    partita = load_partita(DATA_DIRECTORY / "violin-solos", DATA_DIRECTORY / "lute-bwv1006a")
    labelled = load_labelled_suites(suites, DATA_DIRECTORY / "dcml-bach-solo")
    flute = load_labelled_flute(DATA_DIRECTORY / "dcml-violin-flute")

    def evaluate_generator(generate: VoiceGenerator) -> Metrics:
        intrinsic = sum_metrics(
            compute_voice_metrics(s, generate(s), _analyse_solo(s)[0].cadences)
            for s in suites.values()
        )
        against_labels = evaluate_chord_tones(labelled, generate)
        against_labels |= evaluate_cadences(labelled + flute, generate)
        return intrinsic | against_labels | evaluate_bass_agreement(partita, generate)

    parameters = load_builtin("counterpoint")
    baseline = _build_generator(parameters)
    generators = {
        "`counterpoint`": baseline,
        "`--style duet`": _build_generator(parameters, style="duet"),
        "`--seed 1`": _build_generator(parameters, 1),
    }
    for level in ("easy", "beginner"):
        generators[f"`--difficulty {level}`"] = _build_generator(parameters, difficulty=level)
    for name in ("paper", "paper-intended", "lowest-note"):
        generators[f"`{name}`"] = _build_generator(load_builtin(name))
    rows = {label: evaluate_generator(generate) for label, generate in generators.items()}
    rows["Bach's keyboard suites, outer voices"] = sum_metrics(_evaluate_keyboard_dances())
    _print_metrics_table("Percent", AGREEMENT_COLUMNS, rows)
    _print_metrics_table("Percent", IDIOM_COLUMNS, rows)

    solos, stability = suites.values(), {}
    for name in ("double-bass", "bassoon"):
        generate = _build_generator(parameters, instrument=name)
        stability[name] = compute_pitch_class_agreement(solos, baseline, generate)
    for semitones in (2, 7):
        label = f"{semitones:+} semitones"
        stability[label] = compute_pitch_class_agreement(solos, baseline, baseline, semitones)
    columns = {name: name for name in stability}
    _print_metrics_table("Percent", columns, {"Same pitch class": stability})

    ablations = {}
    for label, names in ABLATIONS.items():
        settings = parameters.settings | dict.fromkeys(names, 0)
        generate = _build_generator(msgspec.structs.replace(parameters, settings=settings))
        ablations[label] = evaluate_generator(generate)
    columns = {
        name: (AGREEMENT_COLUMNS | IDIOM_COLUMNS)[name]
        for name in (*[*AGREEMENT_COLUMNS][:6], "steps", "experts_cadence", "twice")
    }
    _print_metrics_table("Without", columns, ablations)


if __name__ == "__main__":
    main()
