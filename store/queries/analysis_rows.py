"""Conversion between an `Analysis` and table rows."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Table, select

from analysis.arrays import BoolArray, IntArray
from analysis.harmony import names
from analysis.harmony.annotations.romans import strip_figures
from analysis.harmony.annotations.tables import Labels
from analysis.harmony.tables import NO_PEDAL, Analysis, Cadences, Harmonies, Phrases
from analysis.score.table import QUARTER, Bars
from analysis.theory.chords import QUALITY_NAMES
from analysis.theory.keys import Key
from analysis.theory.pitch import format_tpc, parse_tpc
from store.queries.columns import Columns, build_time_columns, quarters_to_ticks, transpose_records
from store.tables.analyses import analysis_cadences, analysis_chords, analysis_phrases

ANALYSIS_ROW_TABLES = analysis_chords, analysis_cadences, analysis_phrases

_format_cached_tpc = cache(format_tpc)


class AnalysisRows(NamedTuple):
    """The columns of each analysis table, built before the write transaction begins."""

    home_key: str
    tables: dict[Table, Columns]


def build_analysis_rows(bars: Bars, analysis: Analysis) -> AnalysisRows:
    harmonies, cadences, phrases = analysis.harmonies, analysis.cadences, analysis.phrases
    main_key, sections = names.find_home_key(harmonies), names.compute_section_numbers(bars)

    def build_position_columns(onset: IntArray) -> Columns:
        section = sections[bars.find_rows(onset)]
        index_columns = {"position": np.arange(len(onset)), "section": section}
        return build_time_columns(bars, onset) | index_columns

    chords = _build_chord_columns(harmonies, main_key)
    cadence_columns = _build_cadence_columns(cadences, harmonies, chords["roman"], main_key)
    phrase_columns = _build_phrase_columns(phrases, cadences)
    tables = {
        analysis_chords: build_position_columns(harmonies.onset) | chords,
        analysis_cadences: build_position_columns(cadences.onset) | cadence_columns,
        analysis_phrases: build_position_columns(phrases.onset) | phrase_columns,
    }
    return AnalysisRows(main_key.name, tables)


def _build_chord_columns(harmonies: Harmonies, main_key: Key) -> Columns:
    pedals = harmonies.pedal.tolist()
    return {
        "duration": harmonies.duration / QUARTER,
        **transpose_records(names.ChordNames, names.list_chord_names(harmonies)),
        "key_numeral": [names.format_key_numeral(key, main_key) for key in _list_keys(harmonies)],
        "inversion": harmonies.inversion,
        "root": list(map(_format_cached_tpc, harmonies.root.tolist())),
        "bass": list(map(_format_cached_tpc, harmonies.bass.tolist())),
        "tones": list(map(_format_chord_tones, *harmonies.tones.T.tolist(), strict=False)),
        "pedal": [None if pedal == NO_PEDAL else _format_cached_tpc(pedal) for pedal in pedals],
        **(
            _build_label_columns(harmonies)
            if isinstance(harmonies, Labels)
            else {"confidence": harmonies.confidence.astype(float).round(3)}
        ),
    }


def _build_label_columns(labels: Labels) -> Columns:
    romans = labels.roman.tolist()
    return {"label": labels.label, "roman": romans, "numeral": list(map(strip_figures, romans))}


def _build_cadence_columns(
    cadences: Cadences, harmonies: Harmonies, romans: list[str], main_key: Key
) -> Columns:
    keys, chord_rows = _list_keys(cadences), harmonies.at(cadences.onset).tolist()
    return {
        "kind": cadences.kind,
        "key": [key.name for key in keys],
        "mode": [key.mode for key in keys],
        "key_numeral": [names.format_key_numeral(key, main_key) for key in keys],
        "from_roman": [romans[row - 1] if row else None for row in chord_rows],
        "to_roman": [romans[row] for row in chord_rows],
    }


def _build_phrase_columns(phrases: Phrases, cadences: Cadences) -> Columns:
    # A cadence on a phrase's first beat closes the previous phrase, which it overlaps.
    phrase_index = np.searchsorted(phrases.onset, cadences.onset) - 1
    cadence_by_phrase = dict(zip(phrase_index.tolist(), cadences.kind.tolist(), strict=True))
    return {
        "duration": phrases.duration / QUARTER,
        "cadence": [cadence_by_phrase.get(row) for row in range(len(phrases))],
    }


def _list_keys(table: Harmonies | Cadences) -> list[Key]:
    return list(map(Key, table.tonic.tolist(), table.minor.tolist(), strict=False))


@cache
def _format_chord_tones(*tones: int) -> str:
    return " ".join(map(format_tpc, tones[:3] if tones[3] == tones[0] else tones))


def load_analysis_rows(connection: Connection, analysis_id: int) -> Analysis:
    """Rebuild an `Analysis` from its rows. It must have at least one chord."""

    def load_columns(table: Table) -> dict[str, list[str]]:
        query = select(table).filter_by(analysis_id=analysis_id).order_by(table.c.onset)
        rows = connection.execute(query).all()
        return {name: [row[i] for row in rows] for i, name in enumerate(table.c.keys())}

    chords, cadences, phrases = map(load_columns, ANALYSIS_ROW_TABLES)
    common_columns = (
        quarters_to_ticks(chords["onset"]),
        quarters_to_ticks(chords["duration"]),
        *_parse_key_columns(chords),
        np.array(list(map(parse_tpc, chords["root"]))),
        np.array(list(map(QUALITY_NAMES.index, chords["quality"]))),
        np.array(chords["inversion"]),
        np.array([parse_tpc(pedal) if pedal else NO_PEDAL for pedal in chords["pedal"]]),
    )
    if chords["label"][0] is None:
        harmonies = Harmonies(*common_columns, np.array(chords["confidence"]))
    else:
        tones = [list(map(parse_tpc, (text.split() * 2)[:4])) for text in chords["tones"]]
        confidence = np.ones(len(tones))
        labels, romans = np.array(chords["label"]), np.array(chords["roman"])
        harmonies = Labels(*common_columns, confidence, labels, np.array(tones), romans)
    kinds = np.array(cadences["kind"], str)
    return Analysis(
        harmonies,
        Cadences(quarters_to_ticks(cadences["onset"]), kinds, *_parse_key_columns(cadences)),
        Phrases(quarters_to_ticks(phrases["onset"]), quarters_to_ticks(phrases["duration"])),
    )


def _parse_key_columns(columns: dict[str, list[str]]) -> tuple[IntArray, BoolArray]:
    tonics = [parse_tpc(name.split()[0]) for name in columns["key"]]
    return np.array(tonics, np.int64), np.array(columns["mode"], str) == "minor"
