"""A voicing as a sequence of choices: the note count, then each note from the bass up.

Each choice is a move: a change in the note count, or the semitones from the corresponding note of
the previous slice. Input pitches are relative to that note and to the key signature, so the inputs
are transposition-invariant except for register.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import IntArray, Table
from analysis.models.transitions.next_chord.history import MAX_VOICING_SIZE, History, Pitches

MAX_MOVE = 36
MOVES = np.arange(-MAX_MOVE, MAX_MOVE + 1)


@dataclass(frozen=True, eq=False)
class NoteChoices(Table):
    one_hot_indices: NDArray[np.int16]  # indices of the inputs that are 1
    dense_inputs: NDArray[np.float16]  # precede the one-hot inputs
    origin_classes: NDArray[np.int8]  # (choices, 2): semitones above the tonic and the bass
    origin: IntArray  # the value that the move is added to
    min_move: IntArray
    max_move: IntArray


def build_note_choices(
    past: History, step: int, chosen: Pitches, size: IntArray
) -> tuple[NoteChoices, int]:
    """Return the inputs for choice `step` after each slice of `past`, and the input width.

    Step 0 chooses the size. Step n chooses the nth note, given `size` and the lower notes in
    `chosen`.
    """
    rows, is_note = np.arange(len(past)), step > 0
    size = size if is_note else past.size
    below = max(step - 1, 0)

    def map_index(note: int | IntArray) -> IntArray:
        """Map a note index in the new slice to one in the old; outer notes stay outer."""
        stretched = note * (past.size - 1) / np.maximum(size - 1, 1)
        return np.rint(stretched).astype(np.int64).clip(0, MAX_VOICING_SIZE - 1)

    old = past.voicing.astype(np.int64)
    index = map_index(below)
    origin = old[rows, index]
    new = chosen[:, :below].astype(np.int64)
    moves = new - old[rows[:, None], map_index(np.arange(below)[:, None]).T]
    bass, lower_pitch = (new[:, 0], new[:, -1]) if below else (old[:, 0], old[:, 0])
    recalled = past.matched_voicing.astype(np.int64)
    on_match = (new == recalled[:, :below]).all(axis=1) & (size == past.matched_size)
    suggested = recalled[:, below] - origin if is_note else past.matched_size - size
    outer = (0, 1, (past.size - 2).clip(min=0), -1)
    sixteenths = np.floor(4 * (past.beat - 1))

    # (value, minimum, maximum); each value is clipped to its bounds and one-hot encoded.
    categorical: list[tuple[Any, int, int]] = [
        (step, 0, 6), ((size - step) * is_note, 0, 4), (past.size, 2, 8), (size - past.size, -2, 2),
        (sixteenths // 2, 0, 11), (sixteenths % 4, 0, 3), (past.metre, 0, 3),
        (np.ceil(2 * past.onset_gap), 0, 5), (past.fermata, 0, 1), (past.phrase, 0, 6),
        (past.phrase_time // 1, 0, 16), (past.roughness // 0.02, 9, 19),
        (origin // 2, 19, 41), ((origin - past.tonic) % 12, 0, 11), ((origin - bass) % 12, 0, 11),
        ((bass - past.tonic) % 12, 0, 11), ((old[:, -1] - past.tonic) % 12, 0, 11),
        ((old[:, -1] - origin) % 12, 0, 11), ((origin - old[:, 0]) % 12, 0, 11),
        (old[rows, (index + 1).clip(max=MAX_VOICING_SIZE - 1)] - origin, 0, 13),
        (origin - old[rows, (index - 1).clip(min=0)], 0, 13), (origin - lower_pitch, -3, 13),
        *((past.moves[rows, back, index], -5, 5) for back in range(3)),
        (past.last_change[rows, index], -5, 5), (past.age[rows, index], 0, 4),
        *((past.last_change[rows, note], -3, 3) for note in outer),
        *((past.age[rows, note], 0, 2) for note in outer),
        (moves[:, 0] if below else 0, -7, 7), (moves[:, -1] if below else 0, -5, 5),
        ((moves != 0).sum(axis=1), 0, 3),
        (past.match_level * on_match, 0, 5), (past.match_level, 0, 5),
        (np.where(on_match & (past.match_level > 0), suggested.clip(-12, 12), 13), -12, 13),
    ]  # fmt: skip
    new_chroma = np.zeros((len(rows), 2, 12), dtype=np.float16)
    new_chroma[rows[:, None], 0, new % 12] = 1
    new_chroma[rows[:, None], 1, np.where(moves != 0, new, bass[:, None]) % 12] = 1
    chroma = np.concatenate([past.chroma, new_chroma], axis=1)
    rotated = [
        np.take_along_axis(chroma, ((np.arange(12) + start[:, None]) % 12)[:, None], axis=2)
        for start in (origin, past.tonic)
    ]
    dense = np.concatenate(rotated, axis=1).reshape(len(rows), 2 * chroma.shape[1] * 12)

    one_hot, width = np.empty((len(rows), len(categorical)), dtype=np.int16), dense.shape[1]
    for column, (value, minimum, maximum) in enumerate(categorical):
        one_hot[:, column] = np.clip(value, minimum, maximum)
        one_hot[:, column] += width - minimum
        width += maximum - minimum + 1
    origin_classes = (np.column_stack([origin - past.tonic, origin - bass]) % 12).astype(np.int8)
    start = origin if is_note else size
    min_value = lower_pitch if below else 0 if is_note else 1
    max_value = 127 if is_note else MAX_VOICING_SIZE
    min_move = (min_value - start).clip(max=MAX_MOVE)
    return NoteChoices(one_hot, dense, origin_classes, start, min_move, max_value - start), width
