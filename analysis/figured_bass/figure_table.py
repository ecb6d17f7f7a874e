"""A figuring and its annotations as a table, with one row per slice, figured or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.figured_bass.choice import FigureChoice
from analysis.figured_bass.comparison import compare_figurings, list_essential_figures
from analysis.figured_bass.continuo import build_continuo_bass, compute_voice_figures
from analysis.figured_bass.musicxml import read_figures
from analysis.figured_bass.notation import Figuring, format_stack_text
from analysis.figured_bass.spelling import build_slice_stack, spell_figures
from analysis.figured_bass.texture import FiguredExample, Texture, build_texture, format_suspensions
from analysis.harmony.tables import Harmonies
from analysis.io.musicxml.reader import Element, read_score
from analysis.score.slices import build_slices
from analysis.score.table import Bars, Notes, Score
from analysis.theory.pitch import format_note_name

PROBABILITY_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class FigureTable:
    """Per-slice columns. A column that does not apply to the kind of figuring is None."""

    bars: Bars
    figuring: Figuring
    onset: IntArray
    bass: Sequence[str | None]
    suspension: Sequence[str | None] | None = None
    essential: Sequence[str | None] | None = None  # the degrees after the conventional omissions
    # Set for predictions only.
    confidence: Sequence[float] | None = None
    runner_up: Sequence[str | None] | None = None
    runner_up_confidence: Sequence[float | None] | None = None
    # The figure written in the score, and whether the prediction matches it under each metric.
    written: Sequence[str] | None = None
    adjusted: BoolArray | None = None
    strict: BoolArray | None = None


def read_figured_example(root: Element) -> FiguredExample:
    score = read_score(root)
    return FiguredExample(build_texture(score), read_figures(root, score.bars))


def build_written_table(root: Element, score: Score) -> FigureTable | None:
    """Return the table of the figures written in `root`, or None if there are none.

    A figure between two slices gets its own row.
    """
    if not (written := read_figures(root, score.bars)):
        return None
    table = _build_slice_table(build_texture(score), written)
    onset = np.union1d(table.onset, list(written))

    def align_column(values: Sequence[str | None] | None) -> list[str | None]:
        return list(map(dict(zip(table.onset, values or (), strict=True)).get, onset))

    bass, suspension, essential = map(align_column, (table.bass, table.suspension, table.essential))
    return FigureTable(score.bars, written, onset, bass, suspension, essential)


def build_predicted_table(
    example: FiguredExample, choices: Sequence[Sequence[FigureChoice]], *, with_confidence: bool
) -> FigureTable:
    """Return the table of predicted `choices`, alongside any figures written in `example`.

    The confidence and runner-up columns are set only if `with_confidence` is true.
    """
    texture, written = example
    table = _build_slice_table(texture, spell_figures(texture, choices))
    if with_confidence:
        confidence = [round(ranked[0].probability, PROBABILITY_DECIMALS) for ranked in choices]
        figures: list[str | None] = [None] * len(choices)
        probabilities: list[float | None] = [None] * len(choices)
        for row, (_, *runners_up) in enumerate(choices):
            for degrees, probability in runners_up[:1]:
                figures[row] = format_stack_text(build_slice_stack(texture, row, degrees))
                probabilities[row] = round(probability, PROBABILITY_DECIMALS)
        table = replace(
            table, confidence=confidence, runner_up=figures, runner_up_confidence=probabilities
        )
    if written:
        matches = compare_figurings(texture, written, table.figuring)
        texts = [format_stack_text(written.get(time, ())) for time in texture.onset.tolist()]
        table = replace(table, written=texts, adjusted=matches.adjusted, strict=matches.strict)
    return table


def build_continuo_table(score: Score, voice: Notes, harmonies: Harmonies) -> FigureTable:
    """Return a table with a row per continuo bass note and per figure within a note."""
    bass = build_continuo_bass(score, voice, harmonies)
    figuring = compute_voice_figures(score, bass, harmonies)
    onset = np.union1d(bass.onset, np.array(list(figuring), dtype=np.int64))
    bass_names = _format_note_names(bass[build_slices(bass, onset).lowest])
    return FigureTable(score.bars, figuring, onset, bass_names)


def _build_slice_table(texture: Texture, figuring: Figuring) -> FigureTable:
    bass = _format_note_names(texture.notes[texture.bass])
    suspension = [name or None for name in format_suspensions(texture)]
    essential = [
        "/".join(map(str, sorted(degrees, reverse=True)))
        for degrees in list_essential_figures(texture, figuring, strict=False)
    ]
    return FigureTable(texture.bars, figuring, texture.onset, bass, suspension, essential)


def _format_note_names(notes: Notes) -> list[str]:
    return list(map(format_note_name, notes.midi.tolist(), notes.tpc.tolist(), strict=False))
