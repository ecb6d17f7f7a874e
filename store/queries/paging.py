"""Offset pagination."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, func, select


class PageRange(NamedTuple):
    offset: int = 0
    limit: int = 50


@dataclass(frozen=True)
class Page[Item]:
    items: list[Item]
    total: int
    offset: int
    limit: int


def load_page[Item](
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    page_range: PageRange,
    item_type: type[Item],
) -> Page[Item]:
    """Load one page of `query`, which is ordered and has a column for each field of `item_type`."""
    total = connection.scalar(select(func.count()).select_from(query.order_by(None).subquery()))
    rows = connection.execute(query.offset(page_range.offset).limit(page_range.limit)).mappings()
    return Page([item_type(**row) for row in rows], total or 0, *page_range)
