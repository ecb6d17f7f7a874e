"""Entry point of the harmonic analysis."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from analysis.arrays import concatenate_tables
from analysis.harmony.cadences import find_cadences
from analysis.harmony.decoder import Decoder
from analysis.harmony.harmonies import find_harmonies
from analysis.harmony.phrases import find_phrases
from analysis.harmony.surface import build_surface
from analysis.harmony.tables import Analysis, Cadences, Harmonies, Phrases
from analysis.models.network.prediction import Predictor
from analysis.score.movements import split_movements
from analysis.score.table import Score


def estimate_harmony(score: Score, predictor: Predictor) -> Analysis:
    """Estimate keys, chords, cadences and phrases.

    Each movement is analysed alone. `score` has at least one note that is not a grace note.
    """
    movements = [(start, m) for start, m in split_movements(score) if m.notes.duration.any()]
    starts = [start for start, _ in movements]
    analyses = [_estimate_movement(movement, predictor) for _, movement in movements]
    harmonies = _join_tables([analysis.harmonies for analysis in analyses], starts)
    phrases = _join_tables([analysis.phrases for analysis in analyses], starts)
    return Analysis(
        replace(harmonies, duration=np.diff(harmonies.onset, append=score.length)),
        _join_tables([analysis.cadences for analysis in analyses], starts),
        replace(phrases, duration=np.diff(phrases.onset, append=score.length)),
    )


def _join_tables[Rows: (Harmonies, Cadences, Phrases)](
    tables: list[Rows], starts: list[int]
) -> Rows:
    shifted = [replace(t, onset=t.onset + start) for t, start in zip(tables, starts, strict=True)]
    return concatenate_tables(*shifted)


def _estimate_movement(score: Score, predictor: Predictor) -> Analysis:
    prediction = predictor.predict(score)
    surface = build_surface(score.notes.drop_grace_notes(), score.bars, prediction.frames)
    by_step = find_harmonies(surface, prediction, _load_decoder(predictor))
    cadences, by_step = find_cadences(surface, prediction, by_step)
    harmonies = by_step.merge_runs()
    return Analysis(harmonies, cadences, find_phrases(surface, harmonies, cadences))


@lru_cache(maxsize=2)
def _load_decoder(predictor: Predictor) -> Decoder:
    return Decoder.from_data(predictor.data)
