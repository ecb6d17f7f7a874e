"""Recomputing the Hidden Voices paper's results from the stored `paper-chorales` corpus."""

from dataclasses import replace

import numpy as np

from analysis.components import Json
from analysis.models.options import PAPER_PROTOCOL, BoltzmannFit, PhraseFit
from analysis.models.roughness import compute_interval_roughness, compute_pure_tone_curve
from analysis.models.transitions.boltzmann import extract_four_voice_transitions, index_chords
from analysis.models.transitions.chain import MIN_OUTGOING, fit_markov_chain
from analysis.rendering import plots
from app.services.published_corpora import PAPER_CHORALES, import_published_corpus
from app.services.reproduction import Finding, RunJobs
from store.database import Database
from store.queries.parameters import load_component_metadata
from store.queries.passages import load_passages
from store.queries.pieces import find_piece, list_corpus_pieces
from worker.job import collect_results
from worker.tasks import boltzmann, phrases
from worker.tasks.fitting import FitResult, build_training_set_job

TABLE_1_ROUGHNESS = frozendict(
    {  # published values, in order of interval size
        "unison": 0.276,
        "minor 2nd": 0.383,
        "major 2nd": 0.415,
        "minor 3rd": 0.392,
        "major 3rd": 0.373,
        "perfect 4th": 0.360,
        "tritone": 0.354,
        "perfect 5th": 0.302,
        "minor 6th": 0.315,
        "major 6th": 0.296,
        "minor 7th": 0.292,
        "major 7th": 0.256,
        "octave": 0.182,
    }
)
PUBLISHED_STATE_COUNT = 8
WEIGHT_FITS = frozendict(
    {
        "paper's protocol": PAPER_PROTOCOL,
        "all transitions": BoltzmannFit(candidates="seen"),
        "all transitions and chords": BoltzmannFit(),
    }
)
PHRASE_FIT_LABEL = "phrase model"


def run_paper_fits(database: Database, run_jobs: RunJobs, phrase_fit: PhraseFit) -> dict[str, Json]:
    """Import missing chorales, run the fits and return their reports. No version is stored."""
    import_jobs = import_published_corpus(database, PAPER_CHORALES).jobs
    with database.read() as connection:
        missing = [
            job
            for job in import_jobs
            if not find_piece(connection, f"{PAPER_CHORALES}/{job.label}")
        ]
    if missing:
        run_jobs(f"extract {PAPER_CHORALES}", missing)
    training = build_training_set_job(PAPER_CHORALES)
    fits = {
        name: boltzmann.plan_boltzmann_fit(training, settings)
        for name, settings in WEIGHT_FITS.items()
    }
    fits[PHRASE_FIT_LABEL] = phrases.plan_phrase_fit(training, phrase_fit)
    outcomes = run_jobs("reproduce", [replace(job, label=name) for name, job in fits.items()])
    with database.read() as connection:
        return {
            job.label: load_component_metadata(connection, fit.component)[1]
            for job in outcomes
            for fit in collect_results([job], FitResult)
        }


def compute_paper_findings(database: Database, reports: dict[str, Json]) -> list[Finding]:
    return [
        *_compute_roughness_findings(),
        *_compute_corpus_findings(database),
        *_compute_weight_findings(reports),
        *_compute_phrase_findings(reports[PHRASE_FIT_LABEL]),
    ]


def render_paper_plots(reports: dict[str, Json]) -> dict[str, dict[str, bytes]]:
    """Return the plot images, keyed by file stem and then by suffix."""
    figures = {
        "figure-1": plots.plot_roughness(),
        "figure-2": plots.plot_chord_ranks(reports["paper's protocol"]),
        "bic": plots.plot_bic(reports[PHRASE_FIT_LABEL]),
    }
    return {
        stem: {f".{name}": plots.render_figure(figure, name) for name in ("png", "svg")}
        for stem, figure in figures.items()
    }


def _compute_roughness_findings() -> list[Finding]:
    computed = compute_interval_roughness("table-1")[plots.MIDDLE_C, plots.MIDDLE_C :].tolist()
    table = [
        Finding(f"Table 1: {name}", published, round(roughness, 3))
        for (name, published), roughness in zip(TABLE_1_ROUGHNESS.items(), computed, strict=False)
    ]
    curves = compute_pure_tone_curve("table-1"), compute_pure_tone_curve("sethares")
    table_peak_hz, equation_peak_hz = (round(hz[roughness.argmax()]) for hz, roughness in curves)
    peak_note = f"equation 1 as printed peaks at {equation_peak_hz}"
    return [
        *sorted(table, key=lambda finding: finding.computed),
        Finding("Figure 1: peak, Hz", 96, table_peak_hz, peak_note),
    ]


def _compute_corpus_findings(database: Database) -> list[Finding]:
    with database.read() as connection:
        pieces = list_corpus_pieces(connection, PAPER_CHORALES)
        passages = load_passages(connection, [piece.id for piece in pieces]).values()
    transitions = [extract_four_voice_transitions(passage) for passage in passages]
    chords, moves = index_chords(transitions, np.arange(len(passages)), "table-1")
    chain = fit_markov_chain(moves.source, moves.target)
    vocabulary_note = f"of {len(chords)}, those left {MIN_OUTGOING} times or more"
    return [
        Finding("chorales", 433, len(pieces), f"files; {len(passages)} have a transition"),
        Finding("chord states", 30_323, sum(len(passage.voicings) for passage in passages)),
        Finding("transitions", 29_895, len(moves), "repeated chords are not filtered"),
        Finding("unique chords", 647, len(chain.states), vocabulary_note),
        Finding("entropy rate, bits", 3.55, round(chain.entropy_rate, 2), "smoothed"),
    ]


def _compute_weight_findings(reports: dict[str, Json]) -> list[Finding]:
    paper_report = reports["paper's protocol"]
    transition_count = paper_report["transitions"]
    findings = []
    for fit in WEIGHT_FITS:
        report = reports[fit]
        for name, published in (("lambda1", 0.0225), ("lambda2", 0.1855)):
            expected = published if report is paper_report else None
            note = f"standard error {report[f'{name}_error']:.2g}"
            findings.append(Finding(f"{name}, {fit}", expected, round(report[name], 4), note))
    nll, uniform_nll = (paper_report[key] * transition_count for key in ("nll", "uniform_nll"))
    uniform_note = f"on {transition_count} transitions; a uniform guess has {uniform_nll:.2f}"
    return [
        *findings,
        Finding("negative log likelihood", 4701.82, round(nll, 2), uniform_note),
        Finding("rank 1, percent", 15.1, round(100 * paper_report["rank_1"], 1), "in sample"),
        Finding("median rank", 5, paper_report["median_rank"]),
    ]


def _compute_phrase_findings(report: Json) -> list[Finding]:
    bics = [c["bic"] for c in report["candidates"] if c["states"] == PUBLISHED_STATE_COUNT]
    spread_note = f"its starts differ by {max(bics) - min(bics):.0f}"
    bic_note, quantity = f"BIC {report['bic']:.2f}", f"BIC at {PUBLISHED_STATE_COUNT} states"
    return [
        Finding("phrase states", PUBLISHED_STATE_COUNT, report["states"], bic_note),
        Finding(quantity, 163_351.83, round(min(bics), 2), spread_note),
    ]
