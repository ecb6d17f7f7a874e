"""API routes for parameter versions, their lineage and their plots."""

from functools import lru_cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from analysis.errors import NotFoundError
from analysis.parameters.settings import Setting
from app.services import parameters
from app.services.fits import build_corpus_fit_job, prepare_fits
from app.web import files
from app.web.api.runs import Run, queue_jobs
from app.web.dependencies import Db, RequestBody, Text
from store.database import Database
lazy from analysis.rendering import plots

router = APIRouter(tags=["Parameters"])

MAX_FIT_CORPORA = 100

VersionPath = Annotated[Text, Path(description="NAME@N, or NAME for its latest version.")]
PlotName = Literal["roughness", "intervals", "ranks", "bic"]


class VersionSummary(BaseModel):
    params: str
    engine: str
    parent: str | None
    components: str
    description: str


class PieceCredit(BaseModel):
    name: str
    sha256: str
    licence: str = ""


class ComponentSummary(BaseModel):
    digest: str
    corpus: str
    pieces: list[PieceCredit]
    settings: dict[str, Any]
    seed: int | None
    code_version: str
    report: dict[str, Any]


class VersionDetail(BaseModel):
    params: str
    engine: str
    description: str
    digest: str
    lineage: list[str] = Field(description="Its parent, then that one's parent, and so on.")
    settings: dict[str, Any]
    setting_help: dict[str, Setting] = Field(description="What each setting means and takes.")
    components: dict[str, ComponentSummary]

    @property
    def plots(self) -> list[PlotName]:
        available = {*self.settings, *self.components}
        requirements: dict[PlotName, str] = {
            "roughness": "curve",
            "intervals": "curve",
            "ranks": "boltzmann",
            "bic": "phrases",
        }
        return [plot for plot, required in requirements.items() if required in available]


class DeriveVersionBody(RequestBody):
    base: Text
    name: Text
    changes: dict[Text, bool | int | float | Text] = Field(min_length=1)


class FitBody(RequestBody):
    kind: Literal["boltzmann", "phrases", "analysis"]
    corpus: Text | Annotated[list[Text], Field(min_length=1, max_length=MAX_FIT_CORPORA)]
    base: Text | None = Field(
        default=None,
        description="The version whose other parts are kept; else the latest of `name`.",
    )
    name: Text


@router.get("/parameters")
def list_versions_route(database: Db) -> list[VersionSummary]:
    """Every parameter version."""
    return [VersionSummary(**row) for row in parameters.list_versions(database)]


@router.post("/parameters", status_code=201)
def derive_version_route(database: Db, body: DeriveVersionBody) -> VersionDetail:
    """Make a new version with some settings changed. One that changes nothing is refused."""
    version = parameters.derive_version(database, body.base, body.name, body.changes)
    return get_version_detail(database, version.label)


@router.post("/fits", status_code=202)
def fit_version(database: Db, body: FitBody) -> Run:
    """Queue a fit of the weights, the phrase model or the analysis, as the next version of a name.

    Its options are those of the version that it starts from.
    """
    fit_plan = prepare_fits(database, {body.kind: {}}, name=body.name, base=body.base)
    corpora = [body.corpus] if isinstance(body.corpus, str) else body.corpus
    job = build_corpus_fit_job(database, fit_plan, corpora)
    return queue_jobs(database, f"fit {body.kind} on {', '.join(corpora)}", [job])


@router.get("/parameters/{reference}")
def get_version_detail(database: Db, reference: VersionPath) -> VersionDetail:
    """A version's settings and lineage, and how each of its components was fitted."""
    return VersionDetail(**parameters.describe_version(database, reference))


@router.get("/parameters/{reference}/file", **files.declare_file_responses(".json"))
def export_version_route(database: Db, reference: VersionPath) -> Response:
    """The version as `params export` writes it."""
    label = get_version_detail(database, reference).params
    content = parameters.export_version(database, label)
    return files.build_attachment_response(label, ".json", content)


@router.get("/parameters/{reference}/plots/{plot}", **files.declare_file_responses(".svg"))
def get_version_plot(
    database: Db, reference: VersionPath, plot: PlotName, narrow: files.NarrowQuery = False
) -> Response:
    """The roughness curve, the Boltzmann fit's ranks, or the phrase model's BIC."""
    version = get_version_detail(database, reference)
    if plot not in version.plots:
        raise NotFoundError(f"{version.params} has no {plot} plot")
    return files.build_svg_response(_render_version_plot(database, version.params, plot, narrow))


@lru_cache(maxsize=64)
def _render_version_plot(database: Database, label: str, plot: PlotName, narrow: bool) -> bytes:
    version = get_version_detail(database, label)
    match plot:
        case "roughness":
            figure = plots.plot_roughness(version.settings["curve"])
        case "intervals":
            figure = plots.plot_interval_roughness(version.settings["curve"])
        case "ranks":
            figure = plots.plot_chord_ranks(version.components["boltzmann"].report)
        case "bic":
            figure = plots.plot_bic(version.components["phrases"].report)
    if narrow:
        figure.set_size_inches(files.NARROW_PLOT_INCHES)
    return plots.render_figure(figure)
