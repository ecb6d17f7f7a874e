"""A score scheduled in time: the common input of MIDI, audio and the timemap.

Times are in playback ticks, with repeats expanded.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.errors import UserError
from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.audio.dynamics import compute_dynamic_levels
from analysis.rendering.audio.fine_positions import find_fine_positions
from analysis.rendering.audio.ornaments import PlayedNotes, realize_ornaments, spread_chords
from analysis.rendering.audio.playback_order import PlaybackOrder, build_playback_order
from analysis.rendering.audio.tempo_map import TempoMap, build_tempo_map
from analysis.rendering.audio.timbres import Player, assign_players
from analysis.rendering.options import DEFAULT_PLAYBACK, TEMPO_RANGE, Playback, validate_range
from analysis.rendering.roles import get_solo_index, resolve_part_names
from analysis.rendering.tempo import compute_bar_tempos
from analysis.rendering.written import WrittenNote, read_written_notes
from analysis.score.limits import check_limit
from analysis.score.metre import compute_bar_offsets, compute_beat_lengths
from analysis.score.table import QUARTER, Score

GRACE_SECONDS = 0.08
MAX_PLAYED_NOTES = 1_000_000
GRACE_STRESS, BEAT_STRESS, OFFBEAT_STRESS, ACCENT_STRESS = 0.7, 0.9, 0.78, 1.15
ACCENT_TAGS = {"accent", "strong-accent", "sf", "sfz", "fz"}
STACCATO_TAGS = {"staccato", "staccatissimo", "spiccato"}


@dataclass(frozen=True, eq=False)
class Performance:
    score: Score
    playback: Playback
    players: tuple[Player, ...]  # one per part
    audible: BoolArray  # one flag per part
    tempo: float  # initial tempo, in quarter notes per minute
    playback_order: PlaybackOrder
    tempo_map: TempoMap
    grace_ticks: IntArray  # duration of a short grace note, per written bar
    written_notes: list[WrittenNote]
    notes: PlayedNotes

    def compute_note_times(self) -> dict[str, list[tuple[float, float]]]:
        pitched = [note for note in self.written_notes if note.pitch is not None]
        onset, duration = np.array([(note.onset, note.duration) for note in pitched]).T
        rows, onset, duration = _unfold_with_graces(
            self.playback_order, self.grace_ticks, pitched, onset, duration
        )
        starts, ends = self.tempo_map.to_seconds(onset), self.tempo_map.to_seconds(onset + duration)
        times = defaultdict(list)
        for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True):
            times[pitched[row].id].append((start, end))
        return dict(times)

    def list_clicks(self) -> tuple[IntArray, BoolArray]:
        """Return the tick of each metronome click and whether it is a downbeat."""
        ticks, is_downbeat = self.playback_order.list_beats()
        is_count_in = ticks < self.playback_order.start
        enabled = np.where(is_count_in, self.playback.count_in, self.playback.click)
        return ticks[enabled], is_downbeat[enabled]


def build_performance(
    document: Element, playback: Playback = DEFAULT_PLAYBACK, *, repeats: bool = True
) -> Performance:
    score, solo = read_score(document), get_solo_index(document)
    bars = score.bars
    muted = resolve_part_names(score, solo, playback.mute)
    if len(muted) == len(score.parts) and not playback.click:
        raise UserError("every part is muted and the click is off, so there is nothing to hear")
    order = build_playback_order(
        bars, playback, find_fine_positions(document, bars), repeats=repeats
    )
    notes_per_bar = np.bincount(bars.find_rows(score.notes.onset), minlength=len(bars))
    check_limit(int(notes_per_bar[order.bar_rows].sum()), MAX_PLAYED_NOTES, "notes as played")
    tempos = compute_bar_tempos(document, score)
    if playback.tempo:
        tempos = tempos * playback.tempo / tempos[order.bar_rows[0]]
    for tempo in (tempos[order.bar_rows].min(), tempos[order.bar_rows].max()):
        validate_range("every tempo", float(tempo), TEMPO_RANGE, "quarter notes per minute")
    written = read_written_notes(document, bars)
    grace_ticks = np.ceil(tempos / 60 * GRACE_SECONDS * 96).astype(np.int64) * (QUARTER // 96)
    written_by_row = _match_written_notes(score, written)
    notes = _build_played_notes(document, score, written_by_row, order, grace_ticks)
    if (lead_in := -int(notes.onset.min(initial=0))) > 0:  # grace notes precede the first beat
        order = replace(order, start=order.start + lead_in)
        notes = replace(notes, onset=notes.onset + lead_in)
    ritardando = not (playback.steady or playback.click)
    tempo_map = build_tempo_map(order, tempos, written, ritardando=ritardando)
    players = assign_players(document, score)
    is_bowed = np.array([player.timbre.decay is None for player in players])
    notes = spread_chords(notes, is_bowed, tempo_map)
    notes = realize_ornaments(notes, score, written_by_row, tempo_map)
    return Performance(
        score=score,
        playback=playback,
        players=players,
        audible=np.array([part not in muted for part in range(len(score.parts))]),
        tempo=float(tempos[order.bar_rows[0]]),
        playback_order=order,
        tempo_map=tempo_map,
        grace_ticks=grace_ticks,
        written_notes=written,
        notes=notes[np.argsort(notes.onset, kind="stable")],
    )


def _match_written_notes(score: Score, written: list[WrittenNote]) -> list[WrittenNote]:
    """Return, for each row of `score.notes`, the written note that starts it."""
    notes_by_key = defaultdict(list)
    for note in written:
        notes_by_key[note.part, note.onset, note.pitch, note.duration > 0].append(note)
    notes = score.notes
    columns = notes.part, notes.onset, notes.midi, notes.duration > 0
    return [notes_by_key[key].pop(0) for key in zip(*(c.tolist() for c in columns), strict=True)]


def _unfold_with_graces(
    order: PlaybackOrder,
    grace_ticks: IntArray,
    written: list[WrittenNote],
    onset: IntArray,
    duration: IntArray,
) -> tuple[IntArray, IntArray, IntArray]:
    """Apply `order.unfold_spans`; put short graces before the beat and appoggiaturas on it."""
    # A note tied into the selected bars is reattacked at their start.
    first_tick = order.bars.onset[order.bar_rows[0]]
    is_tied_in = (onset < first_tick) & (onset + duration > first_tick)
    skipped = np.where(is_tied_in, first_tick - onset, 0)
    rows, start, length = order.unfold_spans(onset + skipped, duration - skipped)
    graces = np.array([(note.grace_position, note.appoggiatura_ticks) for note in written])
    lead, appoggiatura = graces[rows].T
    grace_length = grace_ticks[order.bars.find_rows(onset[rows])]
    is_main, appoggiatura = length > 0, np.where(skipped[rows] > 0, 0, appoggiatura)
    start = start + is_main * appoggiatura - lead * grace_length
    length = np.select([is_main, lead > 0], [length - appoggiatura, grace_length], appoggiatura)
    return rows, start, length


def _merge_ties(played: list[WrittenNote], onset: IntArray, duration: IntArray) -> BoolArray:
    """Return a mask of the attacked notes, merging ties across jumps into `duration` in place."""
    is_attacked = np.ones(len(played), dtype=bool)
    if tied_rows := [row for row, note in enumerate(played) if note.continues_tie]:
        ends = (onset + duration).tolist()
        row_by_end = {(note.part, note.pitch, ends[row]): row for row, note in enumerate(played)}
        for row in tied_rows:
            part, pitch = played[row].part, played[row].pitch
            if (held_row := row_by_end.get((part, pitch, onset[row]), row)) != row:
                duration[held_row] += duration[row]
                row_by_end[part, pitch, ends[row]], is_attacked[row] = held_row, False
    return is_attacked


def _build_played_notes(
    document: Element,
    score: Score,
    written: list[WrittenNote],
    order: PlaybackOrder,
    grace_ticks: IntArray,
) -> PlayedNotes:
    notes, bars = score.notes, score.bars
    chord_keys = [(note.part, note.onset) for note in written]

    def propagate_to_chords(flags: Iterable[object]) -> BoolArray:
        flagged = {key for key, flag in zip(chord_keys, flags, strict=True) if flag}
        return np.array([key in flagged for key in chord_keys])

    position = compute_bar_offsets(bars, notes.onset)
    stress = np.select(
        [
            np.array([note.grace_position > 0 for note in written]),
            propagate_to_chords(note.notations.keys() & ACCENT_TAGS for note in written),
            position == 0,
            position % compute_beat_lengths(bars)[bars.find_rows(notes.onset)] == 0,
        ],
        [GRACE_STRESS, ACCENT_STRESS, 1.0, BEAT_STRESS],
        OFFBEAT_STRESS,
    )
    rows, onset, duration = _unfold_with_graces(
        order, grace_ticks, written, notes.onset, notes.duration
    )
    is_attacked = _merge_ties([written[row] for row in rows], onset, duration)
    rows, onset, duration = rows[is_attacked], onset[is_attacked], duration[is_attacked]
    is_staccato = propagate_to_chords(note.notations.keys() & STACCATO_TAGS for note in written)
    return PlayedNotes(
        onset=onset,
        duration=duration,
        midi=notes.midi[rows],
        part=notes.part[rows],
        stress=stress[rows],
        dynamic=compute_dynamic_levels(document, bars, notes, get_solo_index(document))[rows],
        slurred=propagate_to_chords(note.slurred for note in written)[rows],
        staccato=is_staccato[rows],
        source=rows,
    )
