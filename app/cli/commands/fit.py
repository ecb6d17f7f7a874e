"""The `fit` commands: each fits one model on a corpus and stores a new parameter version."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from analysis.models import options as models
from analysis.models.network.options import AnalysisFit, NetworkFit
from app.cli import options
from app.cli.output import exit_on_problems, print_records, print_rows, print_status
from app.cli.progress import submit_and_wait
lazy from app.services.connection import connect_database
lazy from app.services.fits import build_corpus_fit_job, prepare_fits
lazy from app.services.runs import collect_problems
lazy from store.queries.parameters import get_version, load_component_metadata
lazy from worker.job import collect_results
lazy from worker.tasks.fitting import AssembleResult

commands = typer.Typer(
    name="fit", help="Fit a model on a corpus, as a new version.", no_args_is_help=True
)

BOLTZMANN, PHRASES = models.BoltzmannFit(), models.PhraseFit()
TRANSITIONS, NETWORK, ANALYSIS = models.TransitionFit(), NetworkFit(), AnalysisFit()


def _build_option(default: object, help_text: str, **limits: Any) -> Any:
    """Return a Typer option whose help says that the base version supplies the default."""
    return typer.Option(help=help_text, show_default=f"the version's, else {default}", **limits)


BaseVersionOption = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="PARAMS",
        help="The base version. Default: the latest of --name, else the default version.",
    ),
]
RestartsOption = Annotated[
    int | None, _build_option(PHRASES.restarts, "Random starts for each number of states.")
]
IterationsOption = Annotated[
    int | None, _build_option(PHRASES.iterations, "Maximum Baum-Welch iterations from one start.")
]


@dataclass(frozen=True)
class FitOptions:
    """The options of every `fit` command."""

    corpora: Annotated[
        list[str], typer.Option("--corpus", help="A corpus to train on. May be repeated.")
    ]
    name: options.VersionNameOption
    base: BaseVersionOption = None
    seed: Annotated[int | None, _build_option(0, "Seed of the fit.", min=0, max=2**31 - 1)] = None
    no_wait: options.NoWaitOption = False
    row_format: options.FormatOption = "table"

    def run(self, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Run a fit of `kind`, store the new parameter version, and return the fit's report."""
        database = connect_database(create=False)
        settings = settings | drop_unset_options(seed=self.seed)
        plan = prepare_fits(database, {kind: settings}, name=self.name, base=self.base)
        job = build_corpus_fit_job(database, plan, self.corpora)
        for remark in plan.remarks:
            print_status(remark)
        description = f"fit {kind} on {', '.join(self.corpora)}"
        outcomes = submit_and_wait(database, description, [job], no_wait=self.no_wait)
        exit_on_problems(collect_problems(outcomes))
        version_id = collect_results(outcomes, AssembleResult)[0].version_id
        with database.read() as connection:
            version = get_version(connection, version_id)
            print_status(f"Stored {version.label}.")
            return load_component_metadata(connection, version.components[kind])[1]


add_fit_options = options.add_option_group(FitOptions, "fit")


def drop_unset_options(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@commands.command("boltzmann")
@add_fit_options
def fit_boltzmann(
    fit: FitOptions,
    curve: Annotated[
        models.Curve | None, _build_option(BOLTZMANN.curve, "The roughness curve.")
    ] = None,
    candidates: Annotated[
        models.CandidateSet | None,
        _build_option(
            BOLTZMANN.candidates, "All the corpus's chords, or those seen after each chord."
        ),
    ] = None,
    limit: Annotated[
        int | None, _build_option("all", "Fit the first N transitions; 0 for all.")
    ] = None,
    optimizer: Annotated[
        models.Optimizer | None, _build_option(BOLTZMANN.optimizer, "How to find the maximum.")
    ] = None,
    paper_protocol: Annotated[
        bool,
        typer.Option("--paper-protocol", help="Seen candidates, 2,000 transitions, Nelder-Mead."),
    ] = False,
    folds: Annotated[
        int | None, _build_option(BOLTZMANN.folds, "Folds of the held-out likelihood.")
    ] = None,
) -> None:
    """Fit the weights of motion and roughness to four-voice transitions."""
    protocol_fields = ("candidates", "limit", "optimizer") if paper_protocol else ()
    settings = {name: getattr(models.PAPER_PROTOCOL, name) for name in protocol_fields}
    settings |= drop_unset_options(
        curve=curve, candidates=candidates, limit=limit, optimizer=optimizer, folds=folds
    )
    if limit == 0:
        settings["limit"] = None
    report = fit.run("boltzmann", settings)
    print_status(
        "These are the weights for four voices; the version's lambda2 is a sixth, for one."
    )
    rows = [row for row in report.items() if fit.row_format == "json" or row[0] != "rank_counts"]
    print_rows(["measure", "value"], rows, fit.row_format)


@commands.command("phrases")
@add_fit_options
def fit_phrases(
    fit: FitOptions,
    min_states: Annotated[
        int | None, _build_option(PHRASES.min_states, "Minimum state count.")
    ] = None,
    max_states: Annotated[
        int | None, _build_option(PHRASES.max_states, "Maximum state count.")
    ] = None,
    restarts: RestartsOption = None,
    iterations: IterationsOption = None,
    line: Annotated[
        models.PhraseInput | None,
        _build_option(
            PHRASES.line, "Learn the melody, or the top notes of the paper's chord states."
        ),
    ] = None,
) -> None:
    """Fit the phrase model, choosing its number of states by BIC."""
    settings = drop_unset_options(min_states=min_states, max_states=max_states, line=line)
    settings |= drop_unset_options(restarts=restarts, iterations=iterations)
    report = fit.run("phrases", settings)
    best = report["states"], report["restart"]
    rows = [
        row | {"chosen": (row["states"], row["restart"]) == best} for row in report["candidates"]
    ]
    print_records(rows, fit.row_format)


@commands.command("transitions")
@add_fit_options
def fit_transitions(
    fit: FitOptions,
    least_outgoing: Annotated[
        int | None,
        _build_option(
            TRANSITIONS.least_outgoing, "Minimum transitions from a voicing in the chain."
        ),
    ] = None,
    folds: Annotated[
        int | None, _build_option(TRANSITIONS.folds, "Folds of the held-out scores.")
    ] = None,
    epochs: Annotated[
        int | None, _build_option(TRANSITIONS.epochs, "Passes over the corpus.")
    ] = None,
) -> None:
    """Fit the chain of voicings and a next-chord model, and store each slice's surprise.

    No engine reads these models, so the version's voices stay the same.
    """
    settings = drop_unset_options(least_outgoing=least_outgoing, folds=folds, epochs=epochs)
    print_rows(["measure", "value"], fit.run("transitions", settings).items(), fit.row_format)


@commands.command("line")
@add_fit_options
def fit_network(
    fit: FitOptions,
    networks: Annotated[int | None, _build_option(NETWORK.networks, "Networks to average.")] = None,
    channels: Annotated[
        int | None, _build_option(NETWORK.channels, "Width of each network.")
    ] = None,
    layers: Annotated[int | None, _build_option(NETWORK.layers, "Depth of each network.")] = None,
    epochs: Annotated[int | None, _build_option(NETWORK.epochs, "Passes over the corpus.")] = None,
    focus: Annotated[
        str | None, typer.Option(metavar="PREFIX", help="Favour the pieces with this name prefix.")
    ] = None,
) -> None:
    """Fit the line model on pieces with a real bass. Needs the `train` extra."""
    settings = drop_unset_options(
        networks=networks, channels=channels, layers=layers, epochs=epochs, focus=focus
    )
    print_records(fit.run("line", settings)["held_out"], fit.row_format)


@commands.command("analysis")
@add_fit_options
def fit_analysis(
    fit: FitOptions,
    epochs: Annotated[int | None, _build_option(ANALYSIS.epochs, "Passes over the corpus.")] = None,
    folds: Annotated[
        int | None, _build_option(ANALYSIS.folds, "Hold out one of this many groups of works.")
    ] = None,
) -> None:
    """Adapt the analysis to the labels attached to a corpus. Needs the `train` extra.

    It prints the agreement on held-out works. `analysis run` applies the new version.
    """
    report = fit.run("analysis", drop_unset_options(epochs=epochs, folds=folds))
    if unlabelled_count := report["unlabelled_pieces"]:
        print_status(f"Pieces skipped because they have no analyst's labels: {unlabelled_count}.")
    rows = report["held_out"]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    print_rows(columns, [list(map(row.get, columns)) for row in rows], fit.row_format)


@commands.command("figures")
@add_fit_options
def fit_figures(
    fit: FitOptions,
    method: Annotated[
        models.FiguringMethod | None, _build_option("ensemble", "The model type.")
    ] = None,
    folds: Annotated[
        int | None, _build_option(models.DEFAULT_FOLD_COUNT, "Cross-validation folds; 0 for none.")
    ] = None,
) -> None:
    """Learn to figure a bass from the figured pieces of a corpus."""
    report = fit.run("figures", drop_unset_options(method=method, folds=folds))
    print_records([report], fit.row_format)
