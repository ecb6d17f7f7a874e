"""Per-slice features: roughness, harmony and motion from the previous slice."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.blocks import iter_blocks
from analysis.harmony.note_roles import compute_scale_degrees, is_chord_tone
from analysis.harmony.tables import Harmonies
from analysis.io.musicxml.reader import Element
from analysis.models.roughness import compute_chord_roughness
from analysis.models.transitions import motion
from analysis.models.transitions.paper_states import extract_paper_states
from analysis.score.slices import Slices, build_onset_slices
from analysis.score.table import Score


class ParallelMotion(NamedTuple):
    row: int  # index of the second slice
    interval: int  # `FIFTH` or `OCTAVE`
    parts: tuple[int, int]


@dataclass(frozen=True, eq=False)
class SliceTable:
    """Each array has one row per slice of `slices`."""

    slices: Slices
    duration: IntArray
    fermata: BoolArray
    roughness: FloatArray
    harmony: IntArray  # row of the piece's `Harmonies`
    bass_degree: IntArray
    top_degree: IntArray
    non_chord_notes: IntArray
    # The remaining fields describe motion from the previous slice; valid only where `follows`.
    follows: BoolArray
    steps: IntArray  # (slices, voices) in semitones
    stepping: BoolArray  # (slices, voices): the voice sounds in both slices
    bass_motion: IntArray
    top_motion: IntArray
    parallels: list[ParallelMotion]


def build_slice_table(
    score: Score, root: Element, harmonies: Harmonies, *, paper: bool
) -> SliceTable | None:
    """Build the table for every onset or, with `paper`, the paper's states; None if empty."""
    slices = (
        extract_paper_states(score, root)
        if paper
        else build_onset_slices(score.notes.drop_grace_notes())
    )
    if not len(slices):
        return None
    notes, sounding = slices.notes, slices.sounding
    midi = np.where(sounding, notes.midi[slices.members], -1)
    harmony = harmonies.at(slices.onset)
    outer = np.column_stack([slices.lowest, slices.highest])
    degrees = compute_scale_degrees(notes.tpc[outer], harmonies.tonic[harmony, None])
    row = np.nonzero(sounding)[0]
    non_chord = ~is_chord_tone(midi[sounding], harmonies[harmony[row]])
    written = motion.assign_written_voices(slices)
    # The paper's voices are the notes of its states in order of pitch.
    steps, stepping = motion.compute_voice_intervals(slices, slices.members if paper else written)
    outer_steps = motion.compute_voice_intervals(slices, outer)[0]
    return SliceTable(
        slices=slices,
        duration=motion.compute_slice_ends(slices) - slices.onset,
        fermata=np.asarray((notes.fermata[slices.members] & sounding).any(axis=1)),
        roughness=np.concatenate(
            [compute_chord_roughness(midi[b], "table-1") for b in iter_blocks(len(midi))]
        ),
        harmony=harmony,
        bass_degree=degrees[:, 0],
        top_degree=degrees[:, 1],
        non_chord_notes=np.bincount(row[non_chord], minlength=len(slices)),
        follows=np.arange(len(slices)) > 0
        if paper
        else motion.follows_previous_slice(slices, score.bars),
        steps=steps,
        stepping=stepping,
        bass_motion=outer_steps[:, 0],
        top_motion=outer_steps[:, 1],
        parallels=[
            ParallelMotion(row, interval, tuple(notes.part[written[row, voices]].tolist()))
            for row, interval, *voices in motion.find_parallel_voices(slices, written)
        ],
    )
