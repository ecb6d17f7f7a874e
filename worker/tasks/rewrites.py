"""A request to rewrite some bars of a stored voice, and the search for notes that differ."""

from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import Connection

from analysis.components import Json
from analysis.errors import UserError
from analysis.generation.constraints import format_pin_name
from analysis.generation.engine import Engine, EngineInput, Voice
from analysis.generation.options import MAX_SEED, Pin, VoiceSpec
from analysis.generation.pins import parse_pins
from analysis.generation.rewriting import rewrite_span, update_pins
from analysis.score.bar_positions import format_bar_position, parse_bar_position, parse_bar_range
from analysis.score.note_comparison import has_same_notes
from analysis.score.table import Bars, Notes
from store.queries import voices

MAX_SEED_ATTEMPTS = 12


@dataclass(frozen=True, eq=False)
class Rewrite:
    request: VoiceSpec
    parent: voices.StoredVoice
    parent_voice: Voice
    by_hand: Notes  # the parent's notes that a user wrote
    span: range  # in ticks
    pins: tuple[Pin, ...]  # of the new voice
    relatives: list[Notes]  # the parent's edits and its own parent, which the user has seen

    @classmethod
    def from_request(
        cls, connection: Connection, parent: voices.StoredVoice, request: VoiceSpec, bars: Bars
    ) -> Self:
        span = range(*parse_bar_range(request.bars, bars)) if request.bars else range(0)
        new_pins = parse_pins(request.pins, bars)
        if outside := [pin for pin in new_pins if pin.onset not in span]:
            bar_position = format_bar_position(outside[0].onset, bars)
            raise UserError(f"the pin at {bar_position} lies outside bars {request.bars}")
        unpinned_onsets = {parse_bar_position(text, bars) for text in request.unpins}
        if unknown := unpinned_onsets - {pin.onset for pin in parent.options.pins}:
            bar_position = format_bar_position(min(unknown), bars)
            raise UserError(f"voice {parent.id} has no pin at {bar_position}")
        relatives = voices.list_voice_edits(connection, parent)
        if parent.parent_id:
            relatives.append(voices.get_voice(connection, parent.parent_id))
        return cls(
            request,
            parent,
            Voice(voices.load_voice_notes(connection, parent), marks=parent.marks),
            voices.load_voice_notes(connection, parent, by_hand=True),
            span,
            update_pins(parent.options.pins, new_pins, unpinned_onsets),
            [voices.load_voice_notes(connection, voice) for voice in relatives],
        )

    @property
    def identity(self) -> object:
        return self.parent.identity, self.span.start, self.span.stop

    @property
    def requires_new_notes(self) -> bool:
        """Whether the request has no seed, pin or unpin, so that each call must give new notes."""
        return self.request.seed is None and not self.request.pins and not self.request.unpins

    def generate_voice(self, engine: Engine, engine_input: EngineInput) -> tuple[Voice, int | None]:
        """Return the new voice and its seed. A duplicate is rejected unless a pin is removed."""
        known_notes = [self.parent_voice.notes, *self.relatives * self.requires_new_notes]
        for seed in self._list_seeds():
            seeded_input, must_differ = replace(engine_input, seed=seed), seed is not None
            voice = rewrite_span(
                engine, seeded_input, self.parent_voice, self.span, must_differ=must_differ
            )
            is_duplicate = any(has_same_notes(voice.notes, notes) for notes in known_notes)
            if self.request.unpins or not is_duplicate:
                return voice, seed
        location = f"{self._bar_range_text} of voice {self.parent.id}"
        if self.request.seed is not None:
            raise UserError(f"seed {self.request.seed} changes nothing in {location}; try another")
        raise UserError(
            f"there is no other line for {location}, so nothing was stored: "
            "include more bars, or pin another note"
        )

    def build_edit_columns(self, bars: Bars) -> Json:
        """Return the columns of `lines` that describe this edit."""
        old_pins, new_pins = self.parent.options.pins, self.pins
        changes = [
            *[f"rewrote {self._bar_range_text}"] * bool(self.span),
            *(
                f"pinned {format_bar_position(pin.onset, bars)}={format_pin_name(pin)}"
                for pin in new_pins
                if pin not in old_pins
            ),
            *(f"unpinned {bar_position}" for bar_position in self.request.unpins),
        ]
        return {
            "edited_bars": self.request.bars,
            "change": ", ".join(changes),
            "document": self.parent.document,
        }

    @property
    def _bar_range_text(self) -> str:
        first, _, last = (self.request.bars or "").partition("-")
        return f"bar {first}" if last in ("", first) else f"bars {first}-{last}"

    def _list_seeds(self) -> list[int | None]:
        """List the seeds to try. With pins, None (the lowest-cost voice) comes first."""
        if self.request.seed is not None:
            return [self.request.seed]
        skipped_count = MAX_SEED_ATTEMPTS * len(self.relatives) * self.requires_new_notes
        first_seed = (self.parent.seed or 0) + skipped_count + 1
        seeds = [seed % MAX_SEED for seed in range(first_seed, first_seed + MAX_SEED_ATTEMPTS)]
        return [*seeds] if self.requires_new_notes else [None, *seeds]
