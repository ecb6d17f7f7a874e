"""The comparison form, and the comparison pages for one piece or a corpus."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from app.services import queries
from app.services.export import VoiceEntry
from app.services.library import list_corpus_names
from app.services.parameters import diff_versions, list_voice_version_labels
from app.services.sheets import VOICE_ID_PREFIXES, load_comparable_voices
from app.web.api import pieces, runs, voices
from app.web.dependencies import MAX_PAGE_ROWS, Db, Id, Text
from app.web.pages.forms import VoiceFields
from app.web.templating import render_template
from store.database import Database
from store.queries.paging import PageRange

router = APIRouter()


class CompareForm(VoiceFields):
    """The page's query parameters. They hold the whole form, so Back and reload preserve it."""

    voice: tuple[Id, ...] = ()  # two or more are compared; a single one is treated as `like`
    like: tuple[Id, ...] = ()  # voices whose piece, options and versions prefill the form
    keep: tuple[Id, ...] = ()  # voices to compare without regenerating
    corpus: Text = ""
    piece: Id | None = None
    params: tuple[Text, ...] = ()
    baseline: Text = ""


@router.get("/compare")
def render_compare_page(
    request: Request, database: Db, form: Annotated[CompareForm, Query()]
) -> HTMLResponse:
    entries = load_comparable_voices(database, form.voice or form.like)
    if len(form.voice) < 2:
        return _render_compare_form(request, database, _prefill_form(database, form, entries))
    piece = queries.get_piece_summary(database, entries[0].piece.id)
    return render_template(
        request,
        "comparison.html",
        piece=piece,
        prefixes=VOICE_ID_PREFIXES,
        voices=[voices.get_voice_detail(database, entry) for entry in entries],
        metrics=[voices.get_voice_metrics(database, entry) for entry in entries],
        differences=diff_versions(database, [e.params for e in entries if e.voice.version_id]),
    )


@router.get("/runs/{run_id}/comparison")
def render_run_comparison_page(
    request: Request, database: Db, run: runs.RunDependency, baseline: Text | None = None
) -> HTMLResponse:
    comparison = runs.get_run_comparison(database, run, baseline)
    first_voice_id = runs.get_run_results(database, run).voice_ids[0]
    seeds = [row.seeds for row in comparison.measures[:1] if row.seeds != "none"]
    form_query = urlencode(
        {"like": first_voice_id, "params": comparison.versions, "seeds": seeds}, doseq=True
    )
    return render_template(
        request, "run_comparison.html", run=run, comparison=comparison, form_query=form_query
    )


def _prefill_form(database: Database, form: CompareForm, like: list[VoiceEntry]) -> CompareForm:
    """Fill unset fields of `form` from `like` or, if that is empty, from the latest voice."""
    if not like:
        latest = [] if form.corpus else voices.list_voices(database, PageRange(limit=1)).items
        defaults = {"piece": latest[0].piece_id, "part": str(latest[0].part)} if latest else {}
        return CompareForm.model_validate(defaults | form.model_dump(exclude_defaults=True))
    # Edited, pinned and manual voices cannot be regenerated from the form's options.
    edited = [
        e for e in like if e.voice.parent_id or e.voice.options.pins or not e.voice.version_id
    ]
    generated = [entry for entry in like if entry not in edited]
    source = (generated or edited)[0]
    summary = voices.get_voice_detail(database, source)
    inherited = source.voice.options.choices | {
        "piece": summary.piece_id,
        "part": str(summary.part),
        "seeds": "" if summary.seed is None else str(summary.seed),
        "analysis": summary.analyst or "",
        "params": [entry.params for entry in generated],
        "keep": [entry.voice.id for entry in edited],
    }
    return CompareForm.model_validate(inherited | form.model_dump(exclude_defaults=True))


def _render_compare_form(request: Request, database: Database, form: CompareForm) -> HTMLResponse:
    corpora, versions = list_corpus_names(database), list_voice_version_labels(database)
    stored_ids = queries.filter_existing_piece_ids(database, [form.piece] if form.piece else [])
    form_pieces = [queries.get_piece_summary(database, piece_id) for piece_id in stored_ids]
    selected = [label for label in dict.fromkeys(form.params) if label in versions]
    if not form.corpus:  # otherwise the form was submitted, so keep the user's selection
        form.corpus = form_pieces[0].corpus if form_pieces else next(iter(corpora), "")
        unselected = [label for label in versions if label not in selected]
        selected += unselected[: max(2 - len(selected) - len(form.keep), 0)]
    form.params = tuple(selected)
    corpus_pieces = pieces.list_pieces(database, PageRange(limit=MAX_PAGE_ROWS), form.corpus).items
    form_pieces = [piece for piece in form_pieces if piece.corpus == form.corpus]
    piece_labels = {str(p.id): f"{p.title} ({p.name})" for p in corpus_pieces + form_pieces}
    kept_voices = [
        voices.get_voice_detail(database, entry)
        for entry in load_comparable_voices(database, form.keep)
    ]
    return render_template(
        request,
        "compare.html",
        form=form,
        corpora=corpora,
        pieces=piece_labels.items(),
        versions=versions,
        kept_voices=[
            voice for voice in kept_voices if form_pieces and voice.piece_id == form_pieces[0].id
        ],
    )
