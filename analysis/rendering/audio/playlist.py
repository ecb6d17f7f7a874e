"""A sequence of performances, with pauses between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from analysis.io.musicxml.reader import Element, read_score
from analysis.rendering.audio.performance import Performance, build_performance
from analysis.rendering.options import Playback
from analysis.rendering.titles import Credits, find_da_capo_movements, read_credits, split_title

MOVEMENT_PAUSE_SECONDS = 3.0
PAIR_PAUSE_SECONDS = 0.5


@dataclass(frozen=True)
class PlaylistItem:
    title: str
    pause_seconds: float  # silence before the item
    performance: Performance


@dataclass(frozen=True)
class Playlist:
    title: str
    credits: Credits
    items: list[PlaylistItem]


def build_playlist(title: str | None, documents: Sequence[Element], playback: Playback) -> Playlist:
    """Return the movements in order, with a da capo (without repeats) after each dance pair."""
    scores = [read_score(document) for document in documents]
    titles = [split_title(score)[1] for score in scores]
    da_capo_flags = find_da_capo_movements(titles)
    items = []
    for index, (is_second, is_first) in enumerate(pairwise([*da_capo_flags, False])):
        pause = PAIR_PAUSE_SECONDS if is_second else MOVEMENT_PAUSE_SECONDS if index else 0
        # A dance pair has one final ritardando, at the end of its da capo.
        options = replace(playback, steady=True) if is_first or is_second else playback
        performance = build_performance(documents[index], options)
        items.append(PlaylistItem(titles[index], pause, performance))
        if is_second:
            da_capo = build_performance(documents[index - 1], playback, repeats=False)
            items.append(PlaylistItem(f"{titles[index - 1]} da capo", PAIR_PAUSE_SECONDS, da_capo))
    title = title or ": ".join(filter(None, split_title(scores[0])))
    return Playlist(title, read_credits(documents), items)
