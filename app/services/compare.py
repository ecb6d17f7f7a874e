"""Comparison of parameter versions over the voices that a run generated."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np
from sqlalchemy import Connection

from analysis.arrays import IntArray
from analysis.components import Json
from analysis.errors import UserError
from analysis.evaluation.voice_comparison import compute_bar_differences, compute_paired_interval
from analysis.ml.ratios import Ratio
from analysis.score.bar_positions import format_bar_names
from analysis.score.table import Bars, Notes
from app.services import voices as voice_service
from app.services.export import VoiceEntry
from app.services.parameters import diff_versions
from app.services.voices import MAX_VOICES_PER_RUN, VoicePlan, VoiceRequest
from store.database import Database
from store.queries.columns import format_note_names
from store.queries.parameters import get_version
from store.queries.pieces import Piece
from store.queries.voices import load_voice_notes
from store.queue.run_listings import list_job_payloads
from store.queue.runs import load_job_outcomes
from worker.job import collect_results
from worker.scores import load_score
from worker.tasks.fitting import AssembleResult
from worker.tasks.generation import GeneratePayload

# The voices of one piece, keyed by version label and then by seed.
type VoicesByVersion = dict[str, dict[int | None, VoiceEntry]]
POOLED_ONLY_COLUMNS = ("low", "high", "pieces")


def plan_comparison(
    database: Database, request: VoiceRequest, max_voices: int = MAX_VOICES_PER_RUN
) -> VoicePlan:
    """Plan the voices as `generate` does for `request`. The first version is the baseline."""
    if len(voice_service.find_voice_versions(database, request.params)) < 2:
        raise UserError("give at least two different parameter versions")
    return voice_service.plan_voices(database, request, verb="compare", max_voices=max_voices)


def list_run_versions(database: Database, run_id: int) -> list[str]:
    """Return the labels of a run's versions in request order, regardless of job outcomes."""
    with database.read() as connection:
        payloads = list_job_payloads(connection, run_id, GeneratePayload.kind)
        fits = collect_results(load_job_outcomes(connection, run_id), AssembleResult)
        fitted_ids = [fit.version_id for fit in fits]
        requested_ids = (payload.get("version_id") for payload in payloads)
        version_ids = dict.fromkeys(
            version_id
            for requested_id in requested_ids
            for version_id in ([requested_id] if requested_id else fitted_ids)
        )
        return [get_version(connection, version_id).label for version_id in version_ids]


def compare_versions(
    database: Database,
    labels: Sequence[str],
    entries: Sequence[VoiceEntry],
    metrics: Mapping[int, dict[str, Ratio]],
    *,
    max_bars: int = 10,
    by_piece: bool = False,
) -> dict[str, list[Json]]:
    """Compare each version with the first: parameters, metrics and the most different bars.

    `metrics` is keyed by voice id. A piece is included only if it has a voice for every version.
    """
    grouped: dict[Piece, VoicesByVersion] = defaultdict(lambda: defaultdict(dict))
    for entry in entries:
        grouped[entry.piece][entry.params][entry.voice.seed] = entry
    pieces = {piece: voices for piece, voices in grouped.items() if set(labels) <= set(voices)}
    if not pieces:
        raise UserError("no piece has a voice under every version")
    with database.read() as connection:
        bar_rows = [
            row
            for label in labels[1:]
            for row in heapq.nlargest(
                max_bars,
                _find_differing_bars(connection, pieces, labels[0], label),
                key=lambda row: (row["percent"], row["semitones"]),
            )
        ]
    seeds = {"seeds": voice_service.format_seeds(entry.voice.seed for entry in entries)}
    if by_piece:
        metric_rows = [
            {"piece": piece.name}
            | {k: v for k, v in row.items() if k not in POOLED_ONLY_COLUMNS}
            | seeds
            for piece, voices in pieces.items()
            for row in _compare_metrics([voices], labels, metrics)
        ]
    else:
        metric_rows = [
            row | seeds for row in _compare_metrics(list(pieces.values()), labels, metrics)
        ]
    return {
        "parameters": diff_versions(database, labels),
        "measures": metric_rows,
        "bars": [row | seeds for row in bar_rows],
    }


def _compare_metrics(
    pieces: list[VoicesByVersion], labels: Sequence[str], metrics: Mapping[int, dict[str, Ratio]]
) -> Iterator[Json]:
    means: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for piece_index, voices in enumerate(pieces):
        for label in labels:
            percents = defaultdict(list)
            for entry in voices[label].values():
                for name, ratio in metrics[entry.voice.id].items():
                    if ratio.percent is not None:
                        percents[name].append(ratio.percent)
            for name, values in percents.items():
                means[name][label][piece_index] = fmean(values)
    for name, means_by_label in means.items():
        for label in labels[1:]:
            if paired_indices := [
                i for i in means_by_label[labels[0]] if i in means_by_label[label]
            ]:
                baseline, candidate = np.array(
                    [[means_by_label[v][n] for n in paired_indices] for v in (labels[0], label)]
                )
                statistics = {"baseline_percent": baseline.mean(), "percent": candidate.mean()}
                statistics |= compute_paired_interval(baseline, candidate)._asdict()
                rounded = {k: v if v is None else round(float(v), 2) for k, v in statistics.items()}
                names = {"measure": name, "baseline": labels[0], "params": label}
                yield names | rounded | {"pieces": len(paired_indices)}


def _find_differing_bars(
    connection: Connection, pieces: dict[Piece, VoicesByVersion], baseline: str, label: str
) -> Iterator[Json]:
    for piece, voices in pieces.items():
        pairs = [
            (
                load_voice_notes(connection, entry.voice),
                load_voice_notes(connection, voices[label][seed].voice),
            )
            for seed, entry in voices[baseline].items()
            if seed in voices[label]
        ]
        if not pairs:
            continue
        bars = load_score(connection, piece).bars
        by_measure = np.mean([compute_bar_differences(bars, *pair) for pair in pairs], axis=0)
        # Merge the two measures of a bar that is split by a repeat sign.
        names = np.array(format_bar_names(bars))
        starts = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
        differing_ticks, distance = np.add.reduceat(by_measure, starts, axis=1)
        length = np.maximum(np.add.reduceat(bars.duration, starts), bars.full_length[starts])
        bar_notes = [_group_note_names_by_bar(notes, bars, starts) for notes in pairs[0]]
        for bar in np.flatnonzero(differing_ticks):
            yield {
                "piece": piece.name,
                "bar": str(names[starts[bar]]),
                "baseline": baseline,
                "params": label,
                "percent": round(float(100 * differing_ticks[bar] / length[bar]), 1),
                "semitones": round(float(distance[bar] / length[bar]), 1),
                "baseline_notes": " ".join(bar_notes[0][bar]),
                "notes": " ".join(bar_notes[1][bar]),
            }


def _group_note_names_by_bar(notes: Notes, bars: Bars, starts: IntArray) -> list[list[str]]:
    names = format_note_names(notes)
    edges = [*np.searchsorted(notes.onset, bars.onset[starts]), len(names)]
    return [names[start:stop] for start, stop in pairwise(edges)]
