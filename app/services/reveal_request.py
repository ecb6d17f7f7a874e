"""The view names that `reveal` accepts. Imports no NumPy, so that `--help` stays fast."""

from collections.abc import Sequence
from typing import Literal, cast, get_args

from analysis.errors import UserError

View = Literal["solo", "open", "texture", "keyboard"]
VIEWS: tuple[View, ...] = get_args(View)
DEFAULT_VIEWS: tuple[View, ...] = ("solo", "open", "texture")
SECOND_VOICE_VIEWS: frozenset[View] = frozenset({"texture", "keyboard"})


def parse_views(texts: Sequence[str]) -> tuple[View, ...]:
    """Parse view names, which may be comma-separated. Return `DEFAULT_VIEWS` if there are none."""
    names = [name.strip().lower() for text in texts for name in text.split(",")]
    if unknown := [name for name in names if name not in VIEWS]:
        raise UserError(f"unknown view {unknown[0]!r}: choose from {', '.join(VIEWS)}")
    return cast(tuple[View, ...], tuple(dict.fromkeys(names))) or DEFAULT_VIEWS
