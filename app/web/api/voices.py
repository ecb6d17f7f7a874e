"""API routes for generating, reading and editing second voices."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from analysis.generation import options
from analysis.generation.options import DEFAULT_CHOICES, MAX_SEED, Difficulty, Style
from analysis.parameters.builtins import DEFAULT_VOICE
from analysis.score.instruments import InstrumentName
from app.services import queries, voices
from app.services.compare import plan_comparison
from app.services.corpus import ScoreFile
from app.services.evaluate import evaluate_voices
from app.services.explanations import Explanation, explain_note
from app.services.revise import build_edit_import_job
from app.services.voice_library import VoiceRemoval, label_voice, remove_voices
from app.web.api.pieces import FILE_BODY_SCHEMA, DryRunQuery, FileBody, FileNameQuery
from app.web.api.runs import MAX_COMPARED_VOICES, Run, queue_jobs
from app.web.dependencies import Db, Id, Paging, RequestBody, Text, VoiceDependency
from app.web.pools import DOWNLOAD_POOL
from store.queries.library import VoiceNote, VoiceSummary
from store.queries.paging import Page
from store.queue.leases import MAX_ID

router = APIRouter(tags=["Voices"])

PinsField = Annotated[
    tuple[Text, ...],
    Field(description="Notes or rests that the voice must have: 12:1=G2, 4:3=rest."),
]


class VoicesBody(RequestBody):
    piece_ids: list[Id] = Field(default=[], max_length=1000)
    corpus: Text | None = Field(default=None, description="Every piece of this corpus.")
    params: list[Text] = Field(
        default=[DEFAULT_VOICE], min_length=1, max_length=20, description="Each NAME or NAME@N."
    )
    seeds: Text | None = Field(default=None, description='Such as "7", "1-20" or "1,2,5".')
    part: Text | None = Field(default=None, description="The solo's number or name.")
    analysis: Text | None = Field(default=None, description="An attached analyst to follow.")
    instrument: InstrumentName = DEFAULT_CHOICES.instrument
    style: Style = DEFAULT_CHOICES.style
    difficulty: Difficulty = DEFAULT_CHOICES.difficulty
    pins: PinsField = ()

    def to_request(self) -> voices.VoiceRequest:
        choices = options.Options(
            instrument=self.instrument, style=self.style, difficulty=self.difficulty
        )
        spec = options.VoiceSpec(
            options=choices, part=self.part, analysis=self.analysis, pins=self.pins
        )
        return voices.VoiceRequest(
            piece_ids=self.piece_ids,
            corpus=self.corpus,
            params=self.params,
            seeds=[self.seeds] if self.seeds else [],
            voice=spec,
        )


class EditBody(RequestBody):
    bars: Text | None = Field(default=None, description='Such as "12" or "5-8".')
    pins: PinsField = ()
    unpins: tuple[Text, ...] = Field(default=(), description="Stored pins to remove, such as 12:1.")
    seed: int | None = Field(
        default=None,
        ge=0,
        le=MAX_SEED,
        description="With neither pin nor seed, each call gives another line.",
    )


class VoiceChanges(RequestBody):
    name: Text | None = Field(default=None, description="An empty one removes the name.")
    starred: bool | None = None


class MetricValue(BaseModel):
    hits: int
    total: int
    percent: float | None


@router.get("/voices")
def list_voices(
    database: Db, paging: Paging, piece_id: Id | None = None, starred: bool = False
) -> Page[VoiceSummary]:
    """Stored voices, newest first."""
    return queries.list_voice_summaries(database, paging, piece_id=piece_id, starred=starred)


@router.post("/voices", status_code=202)
def queue_voices(database: Db, body: VoicesBody) -> Run:
    """Queue a second voice for each piece, parameter version and seed.

    A voice that is stored already is reused.
    """
    plan = voices.plan_voices(database, body.to_request())
    return queue_jobs(database, plan.description, plan.jobs)


@router.post("/comparisons", status_code=202)
def queue_comparison(database: Db, body: VoicesBody) -> Run:
    """Queue the voices of a comparison, which `GET /runs/{run_id}/comparison` then gives.

    The first version is the baseline. One that is too large is refused before anything is queued.
    """
    plan = plan_comparison(database, body.to_request(), MAX_COMPARED_VOICES)
    return queue_jobs(database, plan.description, plan.jobs)


@router.get("/voices/{voice_id}")
def get_voice_detail(database: Db, entry: VoiceDependency) -> VoiceSummary:
    """One voice, and how it was asked for."""
    return queries.get_voice_summary(database, entry.voice)


@router.patch("/voices/{voice_id}")
def update_voice(database: Db, entry: VoiceDependency, changes: VoiceChanges) -> VoiceSummary:
    """Name or star a voice."""
    return label_voice(database, entry.voice.id, **changes.model_dump())


@router.delete("/voices/{voice_id}")
def remove_voice(
    database: Db, entry: VoiceDependency, dry_run: DryRunQuery = False
) -> VoiceRemoval:
    """Remove a voice. Its edits stay, as edits of its parent."""
    return remove_voices(database, [entry.voice.id], dry_run=dry_run)


@router.post("/revisions", status_code=202, openapi_extra={"requestBody": FILE_BODY_SCHEMA})
def upload_edited_voice(
    database: Db,
    content: FileBody,
    name: FileNameQuery,
    voice: Annotated[Id | None, Query(description="The voice that was edited, if known.")] = None,
) -> Run:
    """Store the last part of a duet as a voice, with its bowings and other marks.

    The body is the file itself. Its parent is the stored voice most like it, if there is one.
    """
    job = DOWNLOAD_POOL.run(build_edit_import_job, database, ScoreFile(name, content), voice)
    return queue_jobs(database, f"revise {name}", [job])


@router.get("/voices/{voice_id}/measures")
def get_voice_metrics(database: Db, entry: VoiceDependency) -> dict[str, MetricValue]:
    """Its doublings, clashes, parallels, steps and so on."""
    metrics = evaluate_voices(database, [entry])[entry.voice.id]
    return {
        name: MetricValue(**ratio._asdict(), percent=ratio.percent)
        for name, ratio in metrics.items()
    }


@router.get("/voices/{voice_id}/notes")
def list_notes(database: Db, entry: VoiceDependency, paging: Paging) -> Page[VoiceNote]:
    """Its notes in order. Onsets and durations are in quarter notes."""
    return queries.list_voice_notes(database, entry.voice, paging)


@router.get("/voices/{voice_id}/notes/{position}")
def explain_note_route(
    database: Db, entry: VoiceDependency, position: Annotated[int, Path(ge=0, le=MAX_ID)]
) -> Explanation:
    """Why one note was chosen, in words and as cost terms. Positions count from 0."""
    return explain_note(database, entry.voice, position)


@router.post("/voices/{voice_id}/edits", status_code=202)
def queue_voice_edit(database: Db, entry: VoiceDependency, body: EditBody) -> Run:
    """Queue a new voice with some bars rewritten; the rest stays.

    If there is no other line, the run fails and says so. With `unpins` alone, no note changes.
    """
    plan = voices.plan_rewrite(database, entry.voice.id, **body.model_dump())
    return queue_jobs(database, plan.description, plan.jobs)
