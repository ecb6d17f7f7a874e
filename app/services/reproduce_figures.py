"""Recomputing the figured-bass paper's three accuracies from the stored `bcfb` corpus."""

from analysis.evaluation.figure_validation import summarize_folds
from analysis.models.options import DEFAULT_FOLD_COUNT, PUBLISHED_ACCURACY
from app.services.reproduction import Finding, RunJobs
from worker.job import collect_results
from worker.tasks.figures import EvaluateFoldResult, build_fold_jobs, build_split_job
from worker.tasks.fitting import build_training_set_job

BCFB_CORPUS = "bcfb"


def compute_figured_bass_findings(run_jobs: RunJobs) -> list[Finding]:
    training = build_training_set_job(BCFB_CORPUS)
    split = build_split_job(training, fold_count=DEFAULT_FOLD_COUNT, seed=0)
    jobs = [
        job
        for method in PUBLISHED_ACCURACY
        for job in build_fold_jobs(
            split, method, fold_count=DEFAULT_FOLD_COUNT, seed=0, store_predictions=False
        )
    ]
    outcomes = run_jobs("reproduce the figured-bass paper", jobs)
    folds = collect_results(outcomes, EvaluateFoldResult)
    findings = []
    for method, published in PUBLISHED_ACCURACY.items():
        report = summarize_folds([fold.tally for fold in folds if fold.method == method])
        note = (
            f"± {report['standard_error']} over {DEFAULT_FOLD_COUNT} folds "
            f"of {report['slices']} slices in all; strict {report['strict']}"
        )
        quantity = f"Figured bass, {method}: adjusted accuracy, %"
        findings.append(Finding(quantity, published, report["adjusted"], note))
    return findings
