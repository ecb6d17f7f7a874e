"""The pages for the parameter version tree and for a single version."""

from collections import defaultdict

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from analysis.parameters.engines import VOICE_ENGINES
from app.services import queries
from app.services.library import list_corpus_names
from app.services.parameters import diff_versions
from app.web.api import parameters
from app.web.api.parameters import VersionPath, VersionSummary
from app.web.dependencies import Db, Id, OffsetQuery
from app.web.templating import render_template
from store.queries.paging import Page, PageRange

router = APIRouter()

VERSIONS_PER_PAGE = 50
# Engines declare their main settings first. In a long list, the remaining ones are collapsed.
MAIN_SETTING_COUNT, MAX_EXPANDED_SETTINGS = 17, 30


@router.get("/parameters")
def render_versions_page(request: Request, database: Db, offset: OffsetQuery = 0) -> HTMLResponse:
    tree = _sort_depth_first(parameters.list_versions_route(database))
    page = Page(tree[offset : offset + VERSIONS_PER_PAGE], len(tree), offset, VERSIONS_PER_PAGE)
    return render_template(request, "parameters.html", version_tree=page)


@router.get("/parameters/{reference}")
def render_version_page(
    request: Request, database: Db, reference: VersionPath, voice: Id | None = None
) -> HTMLResponse:
    version = parameters.get_version_detail(database, reference)
    version_id = queries.find_version(database, version.params).id
    voices = queries.list_voice_summaries(database, PageRange(), version_id=version_id)
    voice_ids = [summary.id for summary in voices.items]
    shown_count = MAIN_SETTING_COUNT if len(version.settings) > MAX_EXPANDED_SETTINGS else None
    return render_template(
        request,
        "version.html",
        version=version,
        main_settings=list(version.settings)[:shown_count],
        is_voice_engine=version.engine in VOICE_ENGINES,
        differences=diff_versions(database, [*version.lineage[:1], version.params]),
        corpora=list_corpus_names(database),
        voices=voices,
        voice=voice if voice in voice_ids else next(iter(voice_ids), None),
    )


def _sort_depth_first(versions: list[VersionSummary]) -> list[tuple[int, VersionSummary]]:
    """Return (depth, version) pairs, with each version followed by its descendants."""
    children = defaultdict(list)
    for version in reversed(versions):
        children[version.parent].append(version)
    ordered, stack = [], [(0, version) for version in children[None]]
    while stack:
        depth, version = stack.pop()
        ordered.append((depth, version))
        stack += [(depth + 1, child) for child in children[version.params]]
    return ordered
