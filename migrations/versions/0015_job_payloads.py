"""Convert the payloads of unfinished jobs, and the results of finished imports."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

VOICE_OPTIONS = ("instrument", "style", "difficulty")
EXTRACT_RESULT_LISTS = ("corrected", "namesakes", "notices", "refused")

jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "kind", "state")),
    *(sa.column(name, sa.JSON) for name in ("payload", "result")),
)


def upgrade() -> None:
    connection = op.get_bind()
    unfinished = connection.execute(jobs.select().where(jobs.c.state != "done"))
    _update_jobs("payload", {job.id: _convert_payload(job.kind, job.payload) for job in unfinished})
    imports = connection.execute(jobs.select().filter_by(kind="extract", state="done"))
    defaults = dict.fromkeys(EXTRACT_RESULT_LISTS, ())
    _update_jobs("result", {job.id: defaults | job.result for job in imports})


def _convert_payload(kind: str, payload: dict[str, Any]) -> dict[str, Any]:
    if kind == "generate":
        request = payload["request"]
        request["options"] = {name: request.pop(name) for name in VOICE_OPTIONS if name in request}
    elif kind == "extract":
        return {"path": "", "given_licence": "", "upbeat": None} | payload
    elif kind == "assemble":
        return {"continues": False} | payload
    return payload


def _update_jobs(column: str, values: dict[int, dict[str, Any]]) -> None:
    if values:
        update = jobs.update().where(jobs.c.id == sa.bindparam("job_id"))
        op.get_bind().execute(update, [{"job_id": id_, column: v} for id_, v in values.items()])
