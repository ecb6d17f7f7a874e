"""Export options as query parameters, with the same names as on the command line."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Query

from analysis.rendering.options import Playback
from app.services.export_request import ExportRequest, build_option_group, list_group_options


def _build_query_dependency(group: type, parser: Callable[..., object]) -> Any:
    """Return a dependency that calls `parser` with the options of `group`.

    `to`, `parts` and `book` are omitted, because one URL returns one file.
    """
    parser.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(
                option.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=option.default,
                annotation=Annotated[option.type, Query(description=option.description)],
            )
            for option in list_group_options(group)
            if option.name not in ("to", "parts", "book")
        ]
    )
    return Depends(parser)


async def _parse_playback(**values: Any) -> Playback:
    return build_option_group(Playback, values)


async def _parse_export(**values: Any) -> Callable[..., ExportRequest]:
    return lambda to, parts="score": build_option_group(
        ExportRequest, values | {"to": to, "parts": parts}
    )


PlaybackQuery = Annotated[Playback, _build_query_dependency(Playback, _parse_playback)]
# A factory: call it with the format, and optionally `parts`, to get the ExportRequest.
ExportQuery = Annotated[
    Callable[..., ExportRequest], _build_query_dependency(ExportRequest, _parse_export)
]
