"""Time `corpus add chorales` against music21, and the cookbook queries on 10x the chorales.

python -m benchmarks.corpus [--only import|cookbook]
"""

import argparse
import time
from contextlib import closing

from app.services.sql import run_sql
from benchmarks import harness
from benchmarks.inputs import duplicate_pieces
from store.cookbook import list_recipes
from store.database import open_database
from tests.support.servers import Postgres

CHORDIFY_SCRIPT = """
from music21 import converter
from analysis.io.chorales import list_chorale_files
for path in list_chorale_files():
    converter.parse(path, forceSource=True, storePickle=False).chordify()
"""


def benchmark_corpus_import() -> None:
    timings = []
    for _ in range(3):
        with harness.create_workspace() as workspace:
            timings.append(workspace.time_cli("corpus", "add", "chorales"))
    with harness.create_workspace() as workspace:
        baseline = workspace.time_python("-c", CHORDIFY_SCRIPT)
    harness.print_table_header(harness.COMPARISON_COLUMNS)
    harness.print_comparison_row("`corpus add chorales`", harness.compute_median(timings), baseline)


def time_cookbook_queries(database_url: str | None) -> list[float]:
    with harness.create_workspace(database_url) as workspace:
        workspace.time_cli("corpus", "add", "chorales")
        options = "--corpus", "chorales", "--name", "quick", "--folds", 2, "--epochs", 1
        workspace.time_cli("fit", "transitions", *options)
        database = open_database(workspace.database_url)
        duplicate_pieces(database)
        seconds = []
        for recipe in list_recipes():
            start = time.perf_counter()
            run_sql(database, recipe.sql, timeout_seconds=600)
            seconds.append(time.perf_counter() - start)
        database.engine.dispose()
    return seconds


def benchmark_cookbook() -> None:
    with closing(Postgres()) as server:
        times = [time_cookbook_queries(url) for url in (None, server.new_database())]
    harness.print_table_header(["Query", "SQLite, s", "PostgreSQL, s"])
    for recipe, *seconds in zip(list_recipes(), *times, strict=True):
        harness.print_table_row([recipe.name, *(f"{duration:.2f}" for duration in seconds)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["import", "cookbook"])
    only = parser.parse_args().only
    if only != "cookbook":
        benchmark_corpus_import()
    if only != "import":
        benchmark_cookbook()
