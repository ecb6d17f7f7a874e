"""Performance metadata for the playback controls."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from analysis.io.musicxml.reader import Element
from analysis.rendering.audio.performance import build_performance
from analysis.rendering.options import Playback
from analysis.rendering.roles import get_solo_index

Role = Literal["solo", "second", "bass", "other"]


@dataclass(frozen=True)
class PartSummary:
    number: int  # 1-based, as accepted by `Playback.mute`
    name: str
    # "bass" is the source's original bass, which plays with the second voice unless muted.
    role: Role


@dataclass(frozen=True)
class PlaybackSummary:
    tempo: float  # initial tempo, in quarter notes per minute
    passes: list[float]  # start of each loop iteration, then the end, in seconds
    parts: list[PartSummary]


def summarize_playback(document: Element, playback: Playback) -> PlaybackSummary:
    performance, solo = build_performance(document, playback), get_solo_index(document)
    score, order = performance.score, performance.playback_order
    notes, last_part = score.notes, len(score.parts) - 1
    # The lower pitch quartile detects a keyboard's left hand as well as a bass instrument.
    source_parts = sorted(set(notes.part.tolist()) - {last_part})
    low_pitches = {part: np.quantile(notes.midi[notes.part == part], 0.25) for part in source_parts}
    bass_part = min(low_pitches, key=low_pitches.__getitem__, default=solo)
    # If one part has several roles, the later entry applies.
    roles: dict[int, Role] = {bass_part: "bass", last_part: "second", solo: "solo"}
    parts = [
        PartSummary(index + 1, part.name, roles.get(index, "other"))
        for index, part in enumerate(score.parts)
    ]
    loop_seconds = performance.tempo_map.to_seconds(order.onsets[[*order.loop_starts, -1]])
    return PlaybackSummary(performance.tempo, loop_seconds.tolist(), parts)
