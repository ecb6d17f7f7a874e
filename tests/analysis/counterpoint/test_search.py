"""The search against brute force, and its time and memory complexity."""

import tracemalloc
from itertools import product

import numpy as np
import pytest

from analysis.generation.counterpoint import search
from analysis.generation.counterpoint.costs import compute_rule_costs
from analysis.generation.counterpoint.search import CounterpointSearch
from tests.analysis.counterpoint.support import make_engine_input, make_rule_context
from tests.support.engines import analyse_cached
from tests.support.tunes import MENUET, build_tune

JIG = "G3*1/2 B3*1/2 D4*1/2 C4*1/2 A3*1/2 F#3*1/2 | G3*1/2 E3*1/2 C3*1/2 D3*3/2 | " * 2 + "G3*3"
OPTIONS = [{}, {"seed": 1}, {"style": "duet"}, {"difficulty": "easy"}, {"instrument": "violin"}]


def make_search(solo, **options):
    return CounterpointSearch(
        make_rule_context(make_engine_input(solo, analyse_cached(solo), **options))
    )


def sum_rule_costs(searcher, rows):
    """Return the cost of the path through divisions `rows`, summed over notes and rules."""
    path = searcher.divisions[np.array(rows)]
    costs = compute_rule_costs(searcher.context, path, searcher.skeleton.classes, path.segment < 0)[
        1
    ]
    return sum(cost.sum() for cost in costs.values())


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    ("solo", "time"), [("B3*1/2 C4*1/2 A3 | G3", "2/4"), ("B3*3/2 | A3*1/2 F#3 | G3*3/2", "3/8")]
)
def test_the_search_finds_the_minimum_cost_path(solo, time, options):
    searcher = make_search(build_tune(solo, time=time), **options)
    divisions = searcher.divisions
    paths = [
        list(rows)
        for rows in product(
            *(np.flatnonzero(divisions.segment == index) for index in np.unique(divisions.segment))
        )
        if divisions.target[rows[0]] == divisions.source[rows[1]]
        and divisions.target[rows[1]] == divisions.source[rows[2]]
    ]
    assert len(paths) > 50
    min_cost = min(searcher.cost[rows].sum() for rows in paths)
    assert searcher.cost[searcher.find_min_cost_path(searcher.cost)].sum() == pytest.approx(
        min_cost
    )


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    "solo", [build_tune(MENUET), build_tune(JIG, time="6/8")], ids=["menuet", "jig"]
)
def test_note_costs_sum_to_the_search_cost_of_any_path(solo, options):
    searcher, rng = make_search(solo, **options), np.random.default_rng(0)
    for cost in (searcher.cost, *rng.random((5, len(searcher.cost)))):
        rows = searcher.find_min_cost_path(cost)
        assert sum_rule_costs(searcher, rows) == pytest.approx(searcher.cost[rows].sum())


def test_chunk_size_does_not_change_the_result(monkeypatch):
    solo = build_tune(MENUET)
    unchunked = make_search(solo).decode_voice()[0]
    monkeypatch.setattr(search, "SEGMENTS_PER_CHUNK", 5)
    chunked = make_search(solo).decode_voice()[0]
    assert np.array_equal([unchunked.onset, unchunked.midi], [chunked.onset, chunked.midi])


def test_work_and_memory_are_linear_in_length():
    def profile_search(repeats):
        solo = build_tune("|".join([MENUET] * repeats))
        engine_input = make_engine_input(solo, analyse_cached(solo))
        tracemalloc.start()
        searcher = CounterpointSearch(make_rule_context(engine_input))
        voice = searcher.decode_voice()[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert voice.end[-1] == solo.length
        return len(searcher.divisions), peak

    (work, memory), (long_work, long_memory) = profile_search(10), profile_search(100)
    assert long_work < 11 * work
    assert long_memory < min(11 * memory, 60e6)
