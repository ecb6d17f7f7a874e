"""A second voice as a continuo part, figured from the stored harmony and optionally realized."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analysis.arrays import IntArray
from analysis.figured_bass import notation
from analysis.figured_bass.comparison import remove_implied_numbers
from analysis.figured_bass.musicxml import write_part_figures
from analysis.figured_bass.notation import Figure, Figuring, Stack, compute_degree_above
from analysis.figured_bass.realization import ContinuoChords, realize_right_hand
from analysis.figured_bass.texture import build_texture
from analysis.harmony.note_roles import is_chord_tone
from analysis.harmony.tables import Harmonies
from analysis.io.musicxml.marks import Mark
from analysis.io.musicxml.reader import Element
from analysis.io.musicxml.writer import add_part
from analysis.score.instruments import INSTRUMENTS, Instrument
from analysis.score.metre import build_beat_grid
from analysis.score.note_comparison import select_main_notes
from analysis.score.slices import build_slices
from analysis.score.table import Notes, Score
from analysis.theory.pitch import get_pitch_class

CONTINUO_ALGORITHM_VERSION = 1  # increment when the same voice would get different figures
DIMINISHED_FIFTH = -6  # on the line of fifths
HARPSICHORD = Instrument("Harpsichord", "Hpd.", 53, 89, 89, ("treble",), 7)
CONTINUO_BASS = replace(
    HARPSICHORD, name="Continuo", abbreviation="B.c.", lowest=36, clefs=("bass",)
)
# A voice that lies above the solo for more than this fraction of its duration is a descant.
MAX_FRACTION_ABOVE_SOLO = 1 / 3
MIN_BASS_MIDI, MAX_BASS_MIDI = INSTRUMENTS["cello"].lowest, 55


def add_continuo(
    root: Element,
    score: Score,
    notes: Notes,
    harmony: Harmonies,
    *,
    instrument: Instrument,
    realize: bool,
    marks: Sequence[Mark] = (),
) -> None:
    """Add the right hand if `realize` is set, then the voice. `score` must be read from `root`.

    The voice is figured unless it is a descant, in which case a figured bass staff precedes it.
    """
    voice = select_main_notes(notes)
    bass = build_continuo_bass(score, voice, harmony)
    chords = build_continuo_chords(score, bass, harmony)
    if realize and len(chords):
        add_part(root, score, realize_right_hand(chords), instrument=HARPSICHORD, id_prefix="k")
    if bass is not voice:
        figured_part = add_part(root, score, bass, instrument=CONTINUO_BASS, id_prefix="c")
    voice_part = add_part(root, score, notes, instrument=instrument, marks=marks)
    if len(chords):
        part = voice_part if bass is voice else figured_part
        bass_texture = build_texture(replace(score, notes=bass))
        write_part_figures(part, bass_texture, _figure_chords(score, bass, chords))


def is_descant(score: Score, voice: Notes) -> bool:
    lowest_row = build_slices(score.notes, voice.onset).lowest
    is_above = (lowest_row >= 0) & (voice.midi > score.notes.midi[lowest_row])
    return bool(voice.duration[is_above].sum() > MAX_FRACTION_ABOVE_SOLO * voice.duration.sum())


def build_continuo_bass(score: Score, voice: Notes, harmonies: Harmonies) -> Notes:
    """Return `voice` or, if it is a descant, a line of the bass notes of `harmonies`."""
    if not is_descant(score, voice):
        return voice
    solo = score.notes.drop_grace_notes()
    onset = np.union1d(harmonies.onset, score.bars.onset)
    span_index = np.searchsorted(onset, solo.onset, side="right") - 1
    ceiling = np.full(len(onset), MAX_BASS_MIDI)
    np.minimum.at(ceiling, span_index, solo.midi)
    # The bass rests where the solo rests.
    solo_sounds = np.isin(np.arange(len(onset)), span_index) | (build_slices(solo, onset).size > 0)
    duration = np.diff(onset, append=score.length)[solo_sounds]
    tpc = harmonies.bass[harmonies.at(onset[solo_sounds])]
    pitch_classes, ceilings = get_pitch_class(tpc).tolist(), ceiling[solo_sounds].tolist()
    midi = [(MIN_BASS_MIDI + MAX_BASS_MIDI) // 2]
    for pitch_class, max_midi in zip(pitch_classes, ceilings, strict=True):
        min_midi = MIN_BASS_MIDI + (pitch_class - MIN_BASS_MIDI) % 12
        candidates = range(min_midi, max(max_midi, min_midi) + 1, 12)
        midi.append(min(candidates, key=lambda pitch: abs(pitch - midi[-1])))
    return Notes.from_arrays(onset[solo_sounds], duration, midi[1:], tpc)


def compute_voice_figures(score: Score, notes: Notes, harmony: Harmonies) -> Figuring:
    """Return the figures that `add_continuo` writes under the bass `notes`."""
    return _figure_chords(score, notes, build_continuo_chords(score, notes, harmony))


def build_continuo_chords(score: Score, notes: Notes, harmony: Harmonies) -> ContinuoChords:
    """Return a chord for each harmony change and each bass entry, downbeat or move on a beat.

    A chord lasts until the next chord or a rest in the bass, and is held over passing notes.
    """
    solo = score.notes.drop_grace_notes()
    beats = build_beat_grid(score.bars)
    tones = harmony.tones
    change_onsets = harmony.onset[np.any(tones != np.roll(tones, 1, axis=0), axis=1)]
    is_entry = notes.onset != np.roll(notes.end, 1)
    on_downbeat = np.isin(notes.onset, beats.onset[beats.index == 0])
    moves_on_beat = np.isin(notes.onset, beats.onset) & (notes.tpc != np.roll(notes.tpc, 1))
    moves_on_beat &= is_chord_tone(notes.midi, harmony[harmony.at(notes.onset)])
    # A repeat or an ending must be able to start with its own chord.
    section_onsets = score.bars.onset[score.bars.offset > 0]
    bass_onsets = notes.onset[is_entry | on_downbeat | moves_on_beat]
    onset = np.unique(np.concatenate([change_onsets, section_onsets, bass_onsets]))
    bass_row = build_slices(notes, onset).lowest
    onset, bass_row = onset[bass_row >= 0], bass_row[bass_row >= 0]
    rest_onsets = notes.end[np.roll(is_entry, -1)]
    next_rest = rest_onsets[np.searchsorted(rest_onsets, onset + 1)]
    end = np.minimum(np.append(onset[1:], score.length), next_rest)
    last_row = np.searchsorted(notes.onset, end) - 1
    top_row = build_slices(solo, onset).highest
    tones = _match_solo_accidentals(tones[harmony.at(onset)], solo, onset, end)
    tones = _match_bass_spelling(tones, notes.tpc[bass_row])
    return ContinuoChords(
        onset=onset,
        duration=end - onset,
        tones=_reduce_to_three_tones(tones, notes.tpc[bass_row]),
        bass=notes.midi[bass_row],
        last_bass=notes.midi[last_row],
        highest_bass=np.maximum(np.maximum.reduceat(notes.midi, bass_row), notes.midi[last_row]),
        solo=np.where(top_row < 0, -1, solo.midi[top_row]),
    )


def _match_solo_accidentals(
    tones: IntArray, solo: Notes, onset: IntArray, end: IntArray
) -> IntArray:
    """Return `tones` with the solo's accidental wherever it differs, to avoid cross-relations."""
    chord = np.searchsorted(end, solo.onset, side="right")
    overlaps = np.append(onset, solo.end.max(initial=0))[chord] < solo.end
    chord, tpc = chord[overlaps], solo.tpc[overlaps]
    note, tone_index = np.nonzero((tones[chord] - tpc[:, None]) % 7 == 0)
    exact = tones[chord[note], tone_index] == tpc[note]
    adjusted = tones.copy()
    for mask in (~exact, exact):
        adjusted[chord[note[mask]], tone_index[mask]] = tpc[note[mask]]
    # Omit a seventh instead of altering it.
    is_triad = (adjusted[:, 3] != tones[:, 3]) | (tones[:, 3] == tones[:, 0])
    adjusted[is_triad, 3] = adjusted[is_triad, 0]
    return adjusted


def _match_bass_spelling(tones: IntArray, bass: IntArray) -> IntArray:
    """Replace each tone that has the letter or pitch class of `bass` with `bass` itself."""
    fifths = tones - bass[:, None]
    return np.where((fifths % 7 == 0) | (fifths % 12 == 0), bass[:, None], tones)


def _reduce_to_three_tones(tones: IntArray, bass: IntArray) -> IntArray:
    """Omit the fifth of a seventh chord over a non-chord bass, or its root over its tonic."""
    has_four_tones = (tones != bass[:, None]).all(axis=1) & (tones[:, 3] != tones[:, 0])
    is_over_tonic = tones[:, [0]] == bass[:, None] + 1
    reduced = np.where(is_over_tonic, tones[:, [1, 2, 3, 1]], tones[:, [0, 1, 0, 3]])
    return np.where(has_four_tones[:, None], reduced, tones)


def _figure_chords(score: Score, notes: Notes, chords: ContinuoChords) -> Figuring:
    """Return the figures of `chords`, with extension lines for passing notes under a held chord."""
    first = np.searchsorted(notes.onset, chords.onset, side="right") - 1
    stop = np.searchsorted(notes.onset, chords.onset + chords.duration)
    signatures = score.bars.fifths[score.bars.find_rows(chords.onset)].tolist()
    leap_count = np.cumsum(~np.isin(np.abs(np.diff(notes.midi, prepend=0)), (0, 1, 2, 12)))
    basses, tones = notes.tpc[first].tolist(), list(map(set, chords.tones.tolist()))
    figuring: Figuring = {}
    for row, onset in enumerate(chords.onset.tolist()):
        bass = basses[row]
        same_bass = row > 0 and basses[row - 1] == notes.tpc[stop[row - 1] - 1] == bass
        previous = tones[row - same_bass]
        stack = _build_chord_stack(bass, tones[row], signatures[row], previous=previous)
        if not stack and row + 1 < len(chords) and first[row + 1] == first[row]:
            next_degrees = {compute_degree_above(bass, tone) for tone in tones[row + 1]}
            stack = _build_explicit_triad(next_degrees)
        elif not stack and leap_count[stop[row] - 1] > leap_count[first[row]]:
            stack = (Figure(5),)  # without a line, the leap would imply a new chord
        if stack:
            passing_onsets = notes.onset[first[row] + 1 : stop[row]].tolist()
            stacks = notation.add_extension_lines(stack, len(passing_onsets))
            figuring.update(zip([onset, *passing_onsets], stacks, strict=True))
    return figuring


def _build_explicit_triad(next_degrees: set[int]) -> Stack:
    """Return explicit figures for a triad that `next_degrees` follow over the same bass note."""
    return tuple(map(Figure, (8,) if 7 in next_degrees else (5, 3) if 4 in next_degrees else (5,)))


def _build_chord_stack(bass: int, tones: set[int], signature: int, *, previous: set[int]) -> Stack:
    """Return the figures for `tones`, including any that differ from the `previous` chord.

    `previous` is the chord that this one replaces over the same bass.
    """
    pitches = {compute_degree_above(bass, tone): tone for tone in sorted(tones - {bass})}
    unaltered = {n: notation.compute_diatonic_tpc(bass, n, signature) for n in pitches}
    diatonic_numbers = {number for number, tpc in pitches.items() if tpc == unaltered[number]}
    moved = {number for number, tpc in pitches.items() if tpc not in previous}
    numbers = remove_implied_numbers(set(pitches), unaltered=diatonic_numbers, suspended=set())
    numbers |= (set(pitches) - diatonic_numbers) | moved
    if pitches.get(5) == bass + DIMINISHED_FIFTH and 7 not in numbers:
        numbers.add(5)
    if 2 in numbers:
        numbers |= {4, 5} & set(pitches)
    if not numbers and previous - tones:
        return (Figure(8),)
    cancelled = {compute_degree_above(bass, tone) for tone in previous - tones}
    return tuple(
        notation.build_figure(n, pitches[n], unaltered[n], cancels=n in cancelled)
        for n in sorted(numbers, reverse=True)
    )
