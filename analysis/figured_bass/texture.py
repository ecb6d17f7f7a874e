"""A score as onset slices, each with its bass note and the notes above it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.errors import UserError
from analysis.figured_bass.notation import Figuring, compute_degree_above, compute_diatonic_tpc
from analysis.score.metre import compute_bar_offsets, compute_beat_lengths
from analysis.score.slices import Slices, build_onset_slices, build_slices
from analysis.score.staves import compute_staff_indices, is_on_bass_staff
from analysis.score.table import Bars, Notes, Score

DEGREES = np.arange(2, 9)
INFINITE_COST = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Texture:
    """Arrays are per slice unless stated otherwise. A row is an index into `notes`, or -1."""

    bars: Bars
    slices: Slices
    bass: IntArray  # row; the lowest note while the bass staff rests
    bass_staff: tuple[int, int]  # part and staff
    bass_resting: BoolArray  # the bass staff is silent
    previous: IntArray  # per note: row of the preceding note in its voice
    following: IntArray  # per note: row of the next note in its voice

    def __len__(self) -> int:
        return len(self.slices)

    @property
    def notes(self) -> Notes:
        return self.slices.notes

    @property
    def onset(self) -> IntArray:
        return self.slices.onset

    @cached_property
    def bass_tpc(self) -> IntArray:
        return self.notes.tpc[self.bass]

    @cached_property
    def same_bass(self) -> BoolArray:
        """Whether the bass has the same pitch class as in the previous slice."""
        return np.append(False, np.diff(self.bass_tpc) == 0)

    @cached_property
    def bass_held(self) -> BoolArray:
        return self.notes.onset[self.bass] < self.onset

    @cached_property
    def signature(self) -> IntArray:
        return self.bars.fifths[self.bars.find_rows(self.onset)]

    @cached_property
    def beat_length(self) -> IntArray:
        return compute_beat_lengths(self.bars)[self.bars.find_rows(self.onset)]

    @cached_property
    def position(self) -> IntArray:
        return compute_bar_offsets(self.bars, self.onset)

    @property
    def on_beat(self) -> BoolArray:
        on_beat: BoolArray = self.position % self.beat_length == 0
        return on_beat

    @cached_property
    def upper(self) -> BoolArray:
        """Mask of the `slices.members` other than the bass."""
        upper: BoolArray = self.slices.sounding & (self.slices.members != self.bass[:, None])
        return upper

    @cached_property
    def approach(self) -> IntArray:
        """Per note: semitones from the previous note, or 0 after a rest."""
        return np.where(self.previous < 0, 0, self.notes.midi - self.notes.midi[self.previous])

    @cached_property
    def departure(self) -> IntArray:
        """Per note: semitones to the next note, or 0 before a rest."""
        return np.where(self.following < 0, 0, self.notes.midi[self.following] - self.notes.midi)

    @cached_property
    def falls_by_step(self) -> BoolArray:
        """Per note: whether the next note is a step lower."""
        return np.isin(self.departure, (-1, -2))

    @cached_property
    def member_degree(self) -> IntArray:
        """The degree of each of `slices.members` above the bass; 0 for the bass and padding."""
        tpc = self.notes.tpc[self.slices.members]
        return compute_degree_above(self.bass_tpc[:, None], tpc) * self.upper

    @cached_property
    def doubles_bass(self) -> BoolArray:
        """Mask of the `slices.members` that double the bass line, as choir basses do."""
        members, bass = self.slices.members, self.bass[:, None]
        doubles: BoolArray = self.member_degree == 8
        for motion in (self.approach, self.departure):
            doubles &= (motion[members] - motion[bass]) % 12 == 0
        return doubles

    @cached_property
    def independent(self) -> BoolArray:
        """Mask of the `slices.members` that neither are the bass nor double its line."""
        return self.upper & ~self.doubles_bass

    @cached_property
    def attacked(self) -> BoolArray:
        """Mask of the `slices.members` that begin at their slice's onset."""
        attacked: BoolArray = self.notes.onset[self.slices.members] == self.onset[:, None]
        return attacked

    @cached_property
    def by_degree(self) -> IntArray:
        """Shape (slices, 7): the row that represents each of `DEGREES`.

        Among doublings, prefer a note that does not double the bass, then the earliest onset, then
        one that falls by step as a dissonance would, then the lowest in the score.
        """
        members, notes = self.slices.members, self.notes
        order = np.lexsort((notes.midi, -notes.part, ~self.falls_by_step, notes.onset))
        rank = np.argsort(order)[members] + len(notes) * self.doubles_bass
        return np.column_stack(
            [_select_min_cost(members, rank, self.member_degree == degree) for degree in DEGREES]
        )

    @cached_property
    def diatonic_tpc(self) -> IntArray:
        """Shape (slices, 7): the tpc that each degree's number denotes with no accidental."""
        bass, signature = self.bass_tpc[:, None], self.signature[:, None]
        return compute_diatonic_tpc(bass, DEGREES[None, :], signature)

    @cached_property
    def degree_tpc(self) -> IntArray:
        """Shape (slices, 7): the sounding tpc of each degree, or else its `diatonic_tpc`."""
        return np.where(self.by_degree < 0, self.diatonic_tpc, self.notes.tpc[self.by_degree])

    @cached_property
    def altered(self) -> BoolArray:
        """Shape (slices, 7): whether the degree needs an accidental."""
        altered: BoolArray = self.degree_tpc != self.diatonic_tpc
        return altered

    @cached_property
    def suspended(self) -> BoolArray:
        """Shape (slices, 7): whether the degree is prepared, then falls a step over one bass."""
        rows, notes = self.by_degree, self.notes
        repeated = (self.previous[rows] >= 0) & (self.approach[rows] == 0)
        prepared = (notes.onset[rows] < self.onset[:, None]) | repeated
        resolves = self.falls_by_step[rows] & (notes.end[rows] == np.roll(self.onset, -1)[:, None])
        suspended: BoolArray = prepared & resolves & np.roll(self.same_bass, -1)[:, None]
        return suspended & (rows >= 0)

    def contains_tpc(self, tpc: IntArray, slice_indices: IntArray) -> BoolArray:
        """Return whether each `tpc`, shape (slices, n), sounds in its one of `slice_indices`."""
        members = self.slices.members[slice_indices][:, None, :]
        mask: BoolArray = np.any((tpc[:, :, None] == self.notes.tpc[members]) & (members >= 0), 2)
        return mask


class FiguredExample(NamedTuple):
    """A score with its written figures."""

    texture: Texture
    figuring: Figuring


def build_texture(score: Score) -> Texture:
    notes = score.notes.drop_grace_notes()
    if not len(notes):
        raise UserError("the score has only grace notes")
    slices = build_onset_slices(notes)
    staff = compute_staff_indices(notes)
    voice = np.unique(staff * 1000 + notes.voice, return_inverse=True)[1]
    members = slices.members
    in_bass = is_on_bass_staff(notes)
    bass_candidates = slices.sounding & in_bass[members]
    bass_row = np.argmax(in_bass)
    # On a staff with several voices, the bass is the voice with the lowest mean pitch over the
    # piece and the bar, so that a tenor may cross it.
    voice_and_bar = voice * len(score.bars) + score.bars.find_rows(notes.onset)
    height = _compute_mean_pitch(notes, voice) + _compute_mean_pitch(notes, voice_and_bar)
    bass = _select_min_cost(members, height[members], bass_candidates)
    chord_rank = _compute_chord_ranks(slices, voice)
    return Texture(
        bars=score.bars,
        slices=slices,
        bass=np.where(bass < 0, slices.lowest, bass),
        bass_staff=(int(notes.part[bass_row]), int(notes.staff[bass_row])),
        bass_resting=bass < 0,
        previous=_find_predecessors(notes, staff, voice, chord_rank),
        following=_find_predecessors(replace(notes, onset=-notes.end), staff, voice, chord_rank),
    )


def format_suspensions(texture: Texture) -> list[str]:
    """Return, per slice, the suspensions that resolve in the next: "4-3", "9-8 4-3" or "".

    A 6-5 is included, as in the omission rules. A suspended bass is "2-3".
    """
    notes, bass = texture.notes, texture.bass
    prepared = texture.bass_held | ((texture.previous[bass] >= 0) & (texture.approach[bass] == 0))
    second_row = texture.by_degree[:, 0]
    bass_suspended = (
        prepared
        & texture.falls_by_step[bass]
        & (notes.end[bass] == np.roll(texture.onset, -1))
        & (second_row >= 0)
        & (notes.onset[second_row] == texture.onset)
        & texture.on_beat
    )
    mask = np.column_stack([texture.suspended[:, np.array([2, 7, 6, 4]) - 2], bass_suspended])
    names = ("9-8", "7-6", "6-5", "4-3", "2-3")
    return [" ".join(compress(names, row)) for row in mask.tolist()]


def _select_min_cost(members: IntArray, cost: IntArray, allowed: BoolArray) -> IntArray:
    """Return the first `allowed` member of minimum `cost` in each row of `members`, or -1."""
    best = np.where(allowed, cost, INFINITE_COST).argmin(axis=1)
    return np.where(allowed.any(axis=1), members[np.arange(len(members)), best], -1)


def _compute_mean_pitch(notes: Notes, group: IntArray) -> IntArray:
    """Return, per note, the mean pitch of its `group` in cents."""
    index = np.unique(group, return_inverse=True)[1]
    return (100 * np.bincount(index, notes.midi) // np.bincount(index)).astype(np.int64)[index]


def _compute_chord_ranks(slices: Slices, voice: IntArray) -> IntArray:
    """Return, per note, the number of notes of its written voice that sound below its onset."""
    notes = slices.notes
    members = slices.members[np.searchsorted(slices.onset, notes.onset)]
    below = (members >= 0) & (voice[members] == voice[:, None])
    count: IntArray = (below & (notes.midi[members] < notes.midi[:, None])).sum(axis=1)
    return count


def _find_predecessors(
    notes: Notes, staff: IntArray, voice: IntArray, chord_rank: IntArray
) -> IntArray:
    """Return, per note, the row on its staff that ends at its onset, preferring its own voice."""
    times, index = np.unique(notes.onset - 1, return_inverse=True)
    candidates = build_slices(notes, times).members[index]
    cost = (
        np.abs(notes.midi[candidates] - notes.midi[:, None])
        + 12 * (chord_rank[candidates] != chord_rank[:, None])
        + 24 * (voice[candidates] != voice[:, None])
    )
    adjacent = (candidates >= 0) & (notes.end[candidates] == notes.onset[:, None])
    return _select_min_cost(candidates, cost, adjacent & (staff[candidates] == staff[:, None]))
