"""The autoregressive part of the next-chord model, which can generate any voicing note by note."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from analysis.arrays import FloatArray, IntArray, Table
from analysis.blocks import iter_blocks
from analysis.ml.network import Layers
from analysis.models.transitions.next_chord import history, network
from analysis.models.transitions.next_chord.choices import (
    MAX_MOVE,
    MOVES,
    NoteChoices,
    build_note_choices,
)
from analysis.models.transitions.next_chord.history import MAX_VOICING_SIZE, History, Pitches
from analysis.models.transitions.passages import Passage, Voicing

BEAM_WIDTH = 8


@dataclass(frozen=True, eq=False)
class VoicingModel:
    layers: Layers

    @classmethod
    def fit(
        cls,
        passages: Sequence[Passage],
        *,
        epochs: int,
        seed: int,
        progress: Callable[[float], None],
    ) -> Self:
        past, voicing, size = _build_examples(passages)

        def sample_epoch(rng: np.random.Generator) -> tuple[NoteChoices, IntArray]:
            # Shift some tonics by a fifth, since pieces modulate and signatures can lack a flat.
            tonic = (past.tonic + rng.choice([0, 5, 7], len(past))) % 12
            steps = _generate_target_moves(replace(past, tonic=tonic), voicing, size)
            _, choices, targets = zip(*steps, strict=True)
            return _concatenate_tables(choices), np.concatenate(targets)

        width = build_note_choices(past[:1], 0, voicing[:1], size[:1])[1]
        layers = network.fit_layers(
            sample_epoch, input_count=width, epochs=epochs, seed=seed, progress=progress
        )
        return cls(layers)

    def predict_probabilities(self, passages: Sequence[Passage]) -> FloatArray:
        """Return the probability of each transition of each passage."""
        past, voicing, size = _build_examples(passages)
        log_total = np.zeros(len(past))
        for block in iter_blocks(len(past)):
            steps = _generate_target_moves(past[block], voicing[block], size[block])
            for rows, choices, targets in steps:
                scores = network.predict_move_log_probabilities(self.layers, choices)
                log_total[block][rows] += scores[np.arange(len(targets)), targets]
        return np.exp(log_total)

    def predict_top_voicings(self, passages: Sequence[Passage]) -> list[dict[Voicing, float]]:
        """Return the top voicings and their probabilities for each transition of each passage."""
        past = _build_examples(passages)[0]
        blocks = iter_blocks(len(past))
        return [best for block in blocks for best in self._run_beam_search(past[block])]

    def _run_beam_search(self, past: History) -> list[dict[Voicing, float]]:
        """Run a beam search. Column 0 of a hypothesis is its size; the rest are its notes."""
        rows = np.arange(len(past))[:, None]
        hypotheses = np.zeros((len(past), BEAM_WIDTH, 1 + MAX_VOICING_SIZE), dtype=np.int8)
        log_total = np.full((len(past), BEAM_WIDTH), -np.inf)
        log_total[:, 0] = 0
        for step in range(1 + MAX_VOICING_SIZE):
            row, beam = np.nonzero((hypotheses[:, :, 0] >= step) & (log_total > -np.inf))
            if not len(row):
                break
            size, chosen = hypotheses[row, beam, 0].astype(np.int64), hypotheses[row, beam, 1:]
            choices = build_note_choices(past[row], step, chosen, size)[0]
            # A finished hypothesis has one continuation, with log probability 0.
            scores = np.tile(np.where(MOVES == 0, 0, -np.inf), (*log_total.shape, 1))
            scores[row, beam] = network.predict_move_log_probabilities(self.layers, choices)
            origin = np.zeros(log_total.shape, dtype=np.int64)
            origin[row, beam] = choices.origin
            scores = (scores + log_total[:, :, None]).reshape(len(past), -1)
            best = np.argpartition(-scores, BEAM_WIDTH)[:, :BEAM_WIDTH]
            parent, move = np.divmod(best, len(MOVES))
            hypotheses, log_total = hypotheses[rows, parent], scores[rows, best]
            hypotheses[:, :, step] = origin[rows, parent] + MOVES[move]
        return [
            {
                tuple(notes[1 : 1 + notes[0]]): probability
                for notes, probability in zip(*beam, strict=True)
            }
            for beam in zip(hypotheses.tolist(), np.exp(log_total).tolist(), strict=True)
        ]


def _build_examples(passages: Sequence[Passage]) -> tuple[History, Pitches, IntArray]:
    """Return the history before each transition, its target voicing and that voicing's size."""
    histories = [history.build_history(p)[np.flatnonzero(p.follows) - 1] for p in passages]
    targets = [target for passage in passages for _, target in passage.list_transitions()]
    size = np.array([len(target) for target in targets]).clip(max=MAX_VOICING_SIZE)
    return _concatenate_tables(histories), history.pad_voicings(targets), size


def _generate_target_moves(
    past: History, voicing: Pitches, size: IntArray
) -> Iterator[tuple[IntArray, NoteChoices, IntArray]]:
    """Yield, for each step, the rows that have it, their choices and their target moves."""
    for step in range(size.max() + 1):
        rows = np.flatnonzero(size >= step)
        choices = build_note_choices(past[rows], step, voicing[rows], size[rows])[0]
        value = voicing[rows, step - 1] if step else size[rows]
        yield rows, choices, (value - choices.origin).clip(-MAX_MOVE, MAX_MOVE) + MAX_MOVE


def _concatenate_tables[Rows: Table](tables: Sequence[Rows]) -> Rows:
    columns = ([getattr(table, field.name) for table in tables] for field in fields(tables[0]))
    return type(tables[0])(*map(np.concatenate, columns))
