"""Chord progression statistics of a corpus, and the occurrences of each progression."""

from dataclasses import dataclass, fields
from typing import Literal

from sqlalchemy import ColumnElement, Connection, column, func, select, table

from store.queries.paging import Page, PageRange, load_page
from store.tables.slices import piece_slices

Mode = Literal["major", "minor"]


@dataclass(frozen=True)
class Progression:
    from_numeral: str
    to_numeral: str
    count: int
    probability: float  # conditional on a chord change from `from_numeral`


@dataclass(frozen=True)
class Occurrence:
    piece_id: int
    piece: str
    bwv: str | None
    bar: str
    beat: float
    onset: float  # of the second chord, in quarter notes
    to_key: str
    from_roman: str
    to_roman: str
    start: float  # of the first chord, which may span several slices
    end: float  # of the second chord


def list_progression_stats(connection: Connection, corpus: str, mode: Mode) -> list[Progression]:
    """Return the progressions of `corpus` in `mode`, most frequent first."""
    names = [field.name for field in fields(Progression)]
    stats = table("progression_stats", *map(column, (*names, "corpus", "mode")))
    query = select(*(stats.c[name] for name in names)).filter_by(corpus=corpus, mode=mode)
    order = stats.c["count"].desc(), stats.c.from_numeral, stats.c.to_numeral
    return [Progression(*row) for row in connection.execute(query.order_by(*order))]


def list_progression_occurrences(
    connection: Connection,
    corpus: str,
    mode: Mode,
    from_numeral: str,
    to_numeral: str,
    page_range: PageRange,
) -> Page[Occurrence]:
    """Return a page of the occurrences that `list_progression_stats` counts for two numerals."""
    names = [field.name for field in fields(Occurrence) if field.name not in ("start", "end")]
    filters = {
        "corpus": corpus,
        "to_mode": mode,
        "from_numeral": from_numeral,
        "to_numeral": to_numeral,
    }
    transitions = table("transitions", *map(column, (*names, *filters, "from_key", "position")))
    transition, neighbour = transitions.c, piece_slices.c
    slice_end = neighbour.onset + neighbour.duration

    def select_nearest(
        time: ColumnElement[float], *conditions: ColumnElement[bool], backward: bool
    ) -> ColumnElement[float]:
        subquery = select(time).where(neighbour.piece_id == transition.piece_id, *conditions)
        order = neighbour.position.desc() if backward else neighbour.position
        return subquery.correlate(transitions).order_by(order).limit(1).scalar_subquery()

    def differs_from(numeral: str) -> ColumnElement[bool]:
        return (neighbour.key != transition.to_key) | (neighbour.numeral != numeral)

    is_earlier = neighbour.position < transition.position
    is_later = neighbour.position > transition.position
    start_time = select_nearest(slice_end, is_earlier, differs_from(from_numeral), backward=True)
    end_time = select_nearest(neighbour.onset, is_later, differs_from(to_numeral), backward=False)
    query = (
        select(
            *(transition[name] for name in names),
            func.coalesce(start_time, 0.0).label("start"),
            func.coalesce(end_time, select_nearest(slice_end, backward=True)).label("end"),
        )
        .select_from(transitions)
        .filter_by(**filters)
        .where(transition.from_key == transition.to_key)
        .where(transition.from_numeral != transition.to_numeral)
        .order_by(transition.piece, transition.piece_id, transition.onset)
    )
    return load_page(connection, query, page_range, Occurrence)
