"""The transition heat map page and the SQL console page."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from app.services import queries
from app.services.library import list_corpus_names
from app.services.progressions import count_progressions
from app.services.sql import list_view_columns
from app.web.dependencies import Db, OffsetQuery, Text
from app.web.templating import render_template
from store.cookbook import list_recipes
from store.queries.paging import PageRange
from store.queries.progressions import Mode, Progression

router = APIRouter()

OCCURRENCES_PER_PAGE = 4
# Probability thresholds at which a heat map cell takes the next darker shade.
SHADE_THRESHOLDS = (0, 0.02, 0.05, 0.1, 0.25, 0.5)
# A chord with at least this probability in any row gets a column, even if it is rare overall.
MIN_COLUMN_PROBABILITY = 0.1
DEGREE_NUMERALS = ("i", "ii", "iii", "iv", "v", "vi", "vii")


@router.get("/transitions")
def render_transitions_page(
    request: Request,
    database: Db,
    corpus: Text = "",
    mode: Mode = "major",
    chords: Annotated[int, Query(ge=2, le=60)] = 14,
    source: Annotated[Text, Query(alias="from")] = "",
    target: Annotated[Text, Query(alias="to")] = "",
    offset: OffsetQuery = 0,
) -> HTMLResponse:
    corpora = list_corpus_names(database)
    corpus = corpus or _choose_default_corpus(corpora)
    counts = count_progressions(database, corpus, mode)
    progressions = counts.progressions
    successors = defaultdict(list)
    for item in progressions:
        successors[item.from_numeral].append(item)
    ranked = _rank_numerals_by_count(progressions)
    rows = [numeral for numeral in ranked if numeral in successors][:chords]
    columns = {*rows}.union(*(_select_column_numerals(successors[numeral]) for numeral in rows))
    cells = {(item.from_numeral, item.to_numeral): item for item in progressions}
    selected = cells.get((source, target)) or next(iter(progressions), None)
    paging = PageRange(offset, OCCURRENCES_PER_PAGE)
    occurrences = selected and queries.list_progression_occurrences(
        database, corpus, mode, selected.from_numeral, selected.to_numeral, paging
    )
    return render_template(
        request,
        "transitions.html",
        corpora=list(dict.fromkeys([*corpora, corpus])) if corpora else [],
        has_chorales="chorales" in corpora,
        counts=counts,
        corpus=corpus,
        mode=mode,
        chords=chords,
        rows=sorted(rows, key=_compute_numeral_sort_key),
        columns=sorted(columns, key=_compute_numeral_sort_key),
        successors=successors,
        get_shade=lambda probability: bisect(SHADE_THRESHOLDS, probability),
        selected=selected,
        occurrences=occurrences,
    )


@router.get("/sql")
def render_sql_page(request: Request, database: Db, corpus: Text = "") -> HTMLResponse:
    corpora = list_corpus_names(database)
    return render_template(
        request,
        "sql.html",
        recipes=list_recipes(),
        corpora=corpora,
        corpus=corpus if corpus in corpora else _choose_default_corpus(corpora),
        views=list_view_columns(database),
    )


def _choose_default_corpus(corpora: list[str]) -> str:
    return corpora[0] if corpora and "chorales" not in corpora else "chorales"


def _rank_numerals_by_count(progressions: list[Progression]) -> list[str]:
    counts: Counter[str] = Counter()
    for item in progressions:
        counts.update({item.from_numeral: item.count, item.to_numeral: item.count})
    return [numeral for numeral, _ in counts.most_common()]


def _select_column_numerals(successors: list[Progression]) -> list[str]:
    """Return the numerals of the first two `successors` (by count) and of any probable one."""
    probable = [item for item in successors if item.probability >= MIN_COLUMN_PROBABILITY]
    return [item.to_numeral for item in successors[:2] + probable]


def _compute_numeral_sort_key(numeral: str) -> list[object]:
    """Return a key that sorts numerals by scale degree, with applied chords last."""
    names = re.findall("[iv]+", numeral.lower())
    degrees = [DEGREE_NUMERALS.index(name) for name in names if name in DEGREE_NUMERALS]
    return [len(degrees), degrees[::-1], len(numeral), numeral]
