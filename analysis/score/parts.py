"""Select the solo part of a score."""

from collections.abc import Iterable

import numpy as np

from analysis.errors import UserError
from analysis.score.table import Score


def choose_part(score: Score, selector: str | None) -> int:
    """Return the index of the part with this 1-based number, id or name.

    If `selector` is None, return the index of the only pitched part.
    """
    pitched: list[int] = np.unique(score.notes.drop_grace_notes().part).tolist()
    choices = format_part_choices(score, pitched)
    if selector is None:
        if len(pitched) > 1:
            raise UserError(
                f"the score has several parts; choose one with --part: {choices}"
                + ". To store a duet's own second voice, use `revise`" * (len(pitched) == 2)
            )
        return pitched[0]
    matches = find_matching_parts(score, selector.strip())
    if len(matches) != 1:
        problem = "several parts are" if matches else "no part is"
        raise UserError(f"{problem} called {selector!r}; choose with --part from: {choices}")
    if matches[0] not in pitched:
        part = format_part_choices(score, matches)
        raise UserError(
            f"part {part} has only percussion or rests; choose with --part from: {choices}"
        )
    return matches[0]


def format_part_choices(score: Score, parts: Iterable[int]) -> str:
    return ", ".join(f"{row + 1} ({_format_part_label(score, row)})" for row in parts)


def find_matching_parts(score: Score, selector: str) -> list[int]:
    rows = range(len(score.parts))
    return (
        [row for row in rows if selector == str(row + 1)]
        or [row for row in rows if selector == score.parts[row].id]
        or [row for row in rows if selector.casefold() == _format_part_label(score, row).casefold()]
    )


def _format_part_label(score: Score, row: int) -> str:
    part = score.parts[row]
    return " ".join((part.name or part.id).split())
