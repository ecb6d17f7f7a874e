"""Parse the tables of a DCML corpus (github.com/DCMLab) and correct known errors.

Times in the tables are in whole notes from the start of each measure.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

import numpy as np

from analysis.errors import ScoreParseError
from analysis.io.musicxml.document import build_plain_bars
from analysis.score.limits import validate_metre
from analysis.score.table import QUARTER, Bars

type Row = dict[str, str]

# Movement names in github.com/DCMLab/bach_solo, such as "BWV1007_07_Gique".
SUITE_MOVEMENT_PATTERN = re.compile(r"BWV(100[7-9]|101[0-2])_(\d\d)_([^_]+)")
NOTE_COLUMNS = ("mc", "mc_onset", "duration", "midi", "tpc", "staff", "voice")
MEASURE_COLUMNS = ("mn", "act_dur", "mc_offset", "timesig", "keysig")
LIST_COLUMNS = ("chord_tones", "added_tones", "next", "slur")  # comma-separated integers
TIME_PATTERN = r"\d{1,6}(\.\d{1,20}|/(?!0+$)\d{1,20})?"
# The pattern and the description of a valid cell, by column.
CELL_FORMATS = frozendict(
    dict.fromkeys(("mc_onset", "mc_offset", "duration"), (TIME_PATTERN, "a time, such as 3/8"))
    | dict.fromkeys(("mc", "midi", "staff", "voice"), (r"\d{1,6}", "a whole number"))
    | dict.fromkeys(("tpc", "keysig"), (r"-?\d\d?", "a number of fifths, such as -2"))
    | {"act_dur": (rf"(?!0+(/|$)){TIME_PATTERN}", "a length above 0, such as 3/4")}
    | {"timesig": (r"\d{1,3}/\d{1,3}", "a time signature, such as 3/4")}
    | {"nominal_duration": (rf"({TIME_PATTERN})?", "a note value, such as 1/16")}
    | {"repeats": (r"(?i)(start)?(end)?|(first|last)Measure|newSection", "start, end or startend")}
)

# Three 32nd notes lack their triplet sign, which delays the rest of the bar by a 32nd.
SARABANDE_BAR_3_CORRECTIONS = frozendict(
    {
        "7/16": {"duration": "1/48"},
        "15/32": {"mc_onset": "11/24", "duration": "1/48"},
        "1/2": {"mc_onset": "23/48", "duration": "1/48"},
        "17/32": {"mc_onset": "1/2"},
        "21/32": {"mc_onset": "5/8"},
    }
)


@dataclass(frozen=True)
class DcmlTables:
    notes: list[Row]
    measures: list[Row]
    chords: list[Row]

    @property
    def downbeats(self) -> list[int]:
        """The onset of each measure, in ticks, followed by the end of the last."""
        return [0, *accumulate(parse_ticks(row["act_dur"]) for row in self.measures)]


def read_tables(stem: str, *, notes: bytes, measures: bytes, chords: bytes) -> DcmlTables:
    """Parse the tables of the movement published as `stem`. `chords` may be empty."""
    tables = DcmlTables(
        read_rows(notes.decode("utf-8-sig"), "notes", NOTE_COLUMNS),
        read_rows(measures.decode("utf-8-sig"), "measures", MEASURE_COLUMNS),
        read_rows(chords.decode("utf-8-sig"), "chords", ()),
    )
    _validate_cells("measures", tables.measures, len(tables.measures))
    _validate_cells("notes", tables.notes, len(tables.measures))
    _validate_cells("chords", list(filter(get_figure_levels, tables.chords)), len(tables.measures))
    if not any(row.get("chord_id") for row in tables.notes):
        _assign_chord_ids(tables.notes)
    if stem == "BWV1007_01_Prelude":  # the second voice only doubles the first in unison
        return replace(tables, notes=[row for row in tables.notes if row["voice"] == "1"])
    if stem == "BWV1007_04_Sarabande":
        for row in tables.notes:
            if row["mc"] == "3":
                row.update(SARABANDE_BAR_3_CORRECTIONS.get(row["mc_onset"], {}))
    if stem == "BWV1009_03_Courante":  # published in 6/8
        for row in tables.measures:
            row["timesig"] = "3/4"
    return tables


def _validate_cells(kind: str, rows: list[Row], measure_count: int) -> None:
    for column, (pattern, expected) in CELL_FORMATS.items():
        for cell in dict.fromkeys(row[column] for row in rows if column in row):
            if not re.fullmatch(pattern, cell):
                cause = f"{column} {cell[:30]!r}; expected {expected}"
            elif column == "mc" and kind != "measures" and not 1 <= int(cell) <= measure_count:
                cause = f"mc {cell}; the measures table has 1 to {measure_count}"
            else:
                continue
            raise ScoreParseError(f"not readable as DCML tables: the {kind} table has {cause}")


def _assign_chord_ids(notes: list[Row]) -> None:
    """Number `notes` so that each grace note directly precedes its main note.

    The ids are negative, so that they match no row of the chords table.
    """

    def get_sort_key(row: Row) -> tuple[str, str, int, int, bool]:
        onset = parse_ticks(row["mc_onset"])
        return row["staff"], row["voice"], int(row["mc"]), onset, not row.get("gracenote")

    for chord_id, row in enumerate(sorted(notes, key=get_sort_key), start=-len(notes)):
        row["chord_id"] = str(chord_id)


def get_figure_levels(row: Row) -> list[str]:
    """Return the figures in a `row` of the chords table, top first."""
    return [cell for name, cell in row.items() if cell and name.startswith("thoroughbass_level_")]


def read_rows(table: str, kind: str, columns: Sequence[str]) -> list[Row]:
    reader = csv.DictReader(io.StringIO(table.lstrip(), newline=""), delimiter="\t", restval="")
    try:
        reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
        if missing := [name for name in columns if name not in reader.fieldnames]:
            cause = f"it has no column {', '.join(missing)}"
            if len(reader.fieldnames) == 1:
                cause = "its first line must name its columns, with tabs between them"
            raise ScoreParseError(f"not a DCML {kind} table: {cause}")
        rows = [
            {name: _normalize_cell(name, cell.strip()) for name, cell in row.items() if name}
            for row in reader
        ]
    except csv.Error as error:
        raise ScoreParseError(f"not a DCML {kind} table: {error}") from error
    return [row for row in rows if any(row.values())]


@lru_cache(maxsize=4096)
def _normalize_cell(column: str, cell: str) -> str:
    """Rewrite a decimal comma, and the 1.0 that pandas writes for an integer beside gaps."""
    match = re.fullmatch(r"(-?\d+)([.,])(\d+)", cell)
    if not match or (match[2] == "," and column in LIST_COLUMNS):
        return cell
    return f"{match[1]}.{match[3]}".removesuffix(".0")


def format_cell_error(error: Exception) -> str:
    """Return a message that quotes the invalid cell, without Python's own error prefix."""
    return "cannot read " + str(error).rpartition("base 10: ")[2][:80]


@lru_cache(maxsize=1024)
def parse_ticks(whole_notes: str) -> int:
    if not re.fullmatch(TIME_PATTERN, whole_notes):
        raise ValueError(f"the time {whole_notes!r}")
    return round(Fraction(whole_notes) * 4 * QUARTER)


def read_bars(measures: list[Row]) -> tuple[Bars, list[Row]]:
    """Build `Bars` from the rows of a measures table; also return the row of each bar.

    A measure with a double repeat sign in its middle is listed as one whole measure. It is split
    before the upbeat, which has the length of the piece's opening upbeat.
    """
    upbeat = parse_ticks(measures[0]["act_dur"]) if parse_ticks(measures[0]["mc_offset"]) else 0
    entries: list[tuple[Row, int, int, str]] = []
    for row in measures:
        length, offset = parse_ticks(row["act_dur"]), parse_ticks(row["mc_offset"])
        if row.get("barline") == "end-start-repeat" and 0 < upbeat < length:
            entries.append((row, length - upbeat, 0, "end"))
            without_signs = row | {"markers": "", "jump_bwd": ""}
            entries.append((without_signs, upbeat, length - upbeat, "start"))
        else:
            entries.append((row, length, offset, row.get("repeats", "").lower()))
    rows, lengths, offsets, signs = zip(*entries, strict=True)
    metres = [row["timesig"].split("/") for row in rows]
    bars = build_plain_bars(
        number=[row["mn"] for row in rows],
        duration=lengths,
        offset=offsets,
        metre=[validate_metre(int(beats), int(unit)) for beats, unit in metres],
        fifths=[int(row["keysig"]) for row in rows],
    )
    bars = replace(
        bars,
        repeat_start=np.isin(signs, ("start", "startend")),
        repeat_times=2 * np.isin(signs, ("end", "startend")),
        ending=np.array([1 << int(row.get("volta") or 0) % 9 >> 1 for row in rows]),
    )
    return bars, list(rows)


def restore_binary_repeats(bars: Bars) -> Bars:
    """Return `bars` with both halves of the dance repeated, even if the table omits a sign."""
    starts = bars.repeat_start
    return replace(bars, repeat_times=2 * np.r_[starts[1:], starts.any()])
