"""Recomputing the analyses and metrics that another algorithm version stored."""

from itertools import chain

from analysis import algorithm_versions
from store.database import Database
from store.queries.stale import find_pieces_with_stale_metrics, find_stale_pieces
lazy from store.queue.runs import enqueue_run, list_unfinished_run_ids
lazy from worker.runtime.local import run_to_completion
lazy from worker.tasks.analysis import AnalysePayload
lazy from worker.tasks.metrics import RecomputeMetricsPayload


def recompute_stale_results(database: Database) -> None:
    """Run the jobs in this process's own pool, so that an upgrade needs no worker.

    An interrupted or concurrent upgrade has queued them already, and its run is continued.
    """
    with database.read() as connection:
        unanalysed = find_stale_pieces(connection, algorithm_versions.COMBINED_ANALYSIS)
        without_metrics = find_pieces_with_stale_metrics(
            connection, algorithm_versions.COMBINED_METRICS
        )
    if not (unanalysed or without_metrics):
        return
    analyses = {id_: [AnalysePayload(id_).to_job_spec(name)] for id_, name in unanalysed}
    metrics = [
        RecomputeMetricsPayload(id_).to_job_spec(name, *analyses.get(id_, ()))
        for id_, name in without_metrics
    ]
    with database.write() as connection:
        kinds = AnalysePayload.kind, RecomputeMetricsPayload.kind
        pending = {run_id for kind in kinds for run_id in list_unfinished_run_ids(connection, kind)}
        jobs = chain(*analyses.values(), metrics)
        run_ids = sorted(pending) or [enqueue_run(connection, "analyse", jobs)]
    for run_id in run_ids:
        run_to_completion(database, run_id)
    if pending:  # it may have been queued by an earlier release, for fewer pieces
        recompute_stale_results(database)
