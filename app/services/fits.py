"""Fitting models on a corpus to create the next parameter version of a name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from analysis.components import Json, convert_to_struct
from analysis.errors import UserError
from analysis.models import options as fit_options
from analysis.models.network.options import AnalysisFit, NetworkFit
from analysis.parameters.builtins import DEFAULT_FIGURES, DEFAULT_VOICE, read_builtin_versions
from analysis.parameters.engines import VOICE_ENGINES, get_voice_engine
from app.services.queries import list_corpus_pieces
from store.database import Database
from store.names import normalize_unicode
from store.queries import parameters as parameter_queries
from store.queries.parameters import Version
from store.queue.runs import JobSpec
from worker.tasks import boltzmann, figures, network, phrases, transitions
from worker.tasks.fitting import build_training_set_job, build_version_job


class FitKind(NamedTuple):
    options_type: type[msgspec.Struct]
    plan: Callable[..., JobSpec]  # takes the training set's job and the options
    default_base: str = DEFAULT_VOICE
    fine_tunes: bool = False  # `plan` also takes the id of the base version


FIT_KINDS = frozendict(
    boltzmann=FitKind(fit_options.BoltzmannFit, boltzmann.plan_boltzmann_fit),
    phrases=FitKind(fit_options.PhraseFit, phrases.plan_phrase_fit),
    transitions=FitKind(fit_options.TransitionFit, transitions.plan_transition_fit),
    line=FitKind(NetworkFit, network.plan_network_fit),
    analysis=FitKind(AnalysisFit, network.plan_analysis_fit, fine_tunes=True),
    figures=FitKind(fit_options.FiguresFit, figures.plan_figures_fit, DEFAULT_FIGURES),
)


@dataclass(frozen=True)
class FitPlan:
    """Validated fits that together create one parameter version."""

    name: str
    base: Version
    extends_latest: bool  # no base was given, so use the latest version of `name` at completion
    options: dict[str, msgspec.Struct]  # keyed by fit kind
    remarks: list[str]  # notices to show to the user

    def build_job(self, training: JobSpec) -> JobSpec:
        fit_jobs = []
        for kind, options in self.options.items():
            base_ids = [self.base.id] if FIT_KINDS[kind].fine_tunes else []
            fit_jobs.append(FIT_KINDS[kind].plan(training, options, *base_ids))
        return build_version_job(self.name, self.base, fit_jobs, continues=self.extends_latest)


def prepare_fits(
    database: Database, requested: dict[str, Json], *, name: str, base: str | None
) -> FitPlan:
    """Validate `requested`, the options by fit kind. The base version supplies the others."""
    name = parameter_queries.validate_version_name(name)
    with database.read() as connection:
        latest = parameter_queries.find_latest_version(connection, name)
        default_base = FIT_KINDS[next(iter(requested))].default_base
        reference = base or (name if latest else default_base)
        base_version = parameter_queries.find_version(connection, reference)
        remarks, options = [], {}
        if latest and latest != base_version:
            remarks.append(
                f"This starts from {base_version.label}, and takes nothing from {latest.label}."
            )
        for kind, explicit in requested.items():
            remarks += _validate_fit_kind(kind, base_version)
            base_options = _load_inherited_options(connection, kind, base_version)
            inherited = {k: v for k, v in base_options.items() if k not in explicit}
            if inherited:
                flags = " ".join(f"--{k.replace('_', '-')} {v}" for k, v in inherited.items())
                remarks.append(f"Keeping {flags} from {base_version.label}.")
            options[kind] = convert_to_struct(inherited | explicit, FIT_KINDS[kind].options_type)
    return FitPlan(name, base_version, base is None, options, remarks)


def build_corpus_fit_job(database: Database, fit_plan: FitPlan, corpora: Sequence[str]) -> JobSpec:
    """Return the final job of `fit_plan` on the stored `corpora`; raise if it cannot start."""
    corpora = list(dict.fromkeys(map(normalize_unicode, corpora)))
    pieces = [piece for corpus in corpora for piece in list_corpus_pieces(database, corpus)]
    if "analysis" in fit_plan.options:
        with database.read() as connection:
            network.find_training_labels(connection, pieces)
    training = build_training_set_job(corpora[0])
    for corpus in corpora[1:]:
        training = build_training_set_job(corpus, after=[training])
    return fit_plan.build_job(training)


def _validate_fit_kind(kind: str, version: Version) -> list[str]:
    """Return notices for a fit of `kind`; raise UserError if `version` cannot use that model."""
    is_voice_engine = version.engine in VOICE_ENGINES
    components = (
        get_voice_engine(version.engine).components if is_voice_engine else (version.engine,)
    )
    if kind in (*components, "analysis") or (
        kind == "boltzmann" and set(fit_options.FITTED_WEIGHTS) <= set(version.settings)
    ):
        return []
    if kind == "transitions" and is_voice_engine:
        return [
            "No engine reads the transition model, so the voices stay the same. "
            "The fit is for its report and the `surprises` view."
        ]
    raise UserError(
        f"{version.label} is for the {version.engine} engine, with no {kind} model: "
        "give another --name, or --from a version that has one"
    )


def _load_inherited_options(connection: Connection, kind: str, version: Version) -> Json:
    """Return the non-default fit options from `version`'s settings and its user-fitted model.

    Options of a built-in model are not inherited, because some make a fit run for hours.
    """
    builtin_digests = {
        candidate.components.get(kind)
        for candidate in parameter_queries.load_all_versions(connection)
        if candidate.name in read_builtin_versions()
    }
    values: Json = {}
    if (digest := version.components.get(kind)) and digest not in builtin_digests:
        provenance, _ = parameter_queries.load_component_metadata(connection, digest)
        values = provenance.settings | {"seed": provenance.seed or 0}
    values |= version.settings
    defaults = msgspec.structs.asdict(FIT_KINDS[kind].options_type())
    return {
        name: values[name] for name, value in defaults.items() if values.get(name, value) != value
    }
