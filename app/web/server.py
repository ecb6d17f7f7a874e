"""The FastAPI application factory and its Uvicorn server."""

import mimetypes
from importlib.metadata import version
from pathlib import Path
from socket import socket

import uvicorn
from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from app.services import queries
from app.web import api, pages
from app.web.auth import AccessPolicy
from app.web.dependencies import Db
from app.web.errors import ErrorResponse, add_error_handlers
from app.web.middleware import SecurityMiddleware
from app.web.pools import DOWNLOAD_POOL, INTERACTIVE_POOL, MAX_PROCESSES_PER_PIECE
from store.database import Database

SHUTDOWN_TIMEOUT_SECONDS = 15  # for in-flight requests; SQL queries are the longest
# The Windows registry may map these to text/plain, which browsers refuse to execute or render.
STATIC_MEDIA_TYPES = frozendict(
    {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
)
API_SUMMARY = "Second voices for solo scores, and the corpus analysis behind them."
# Only for the OpenAPI document: SecurityMiddleware authenticates every route.
BEARER_SCHEME = HTTPBearer(
    auto_error=False, description="HIDDEN_VOICES_TOKEN, or else the token that `serve` printed."
)

health_router = APIRouter(tags=["Server"])


@health_router.get("/health")
def check_health(database: Db) -> dict[str, str]:
    """Whether the server reaches its database. Needs no token."""
    queries.get_schema_revision(database)
    return {"status": "ok"}


def create_app(database: Database, access: AccessPolicy) -> ASGIApp:
    app = FastAPI(
        title="Hidden Voices",
        summary=API_SUMMARY,
        version=version("hidden-voices"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name.removesuffix("_route"),
    )
    app.state.database, app.state.access = database, access
    error_response = {"model": ErrorResponse, "description": "The request was refused."}
    for router in api.ROUTERS:
        app.include_router(
            router,
            prefix="/api",
            responses={"4XX": error_response},
            dependencies=[Depends(BEARER_SCHEME)],
        )
    app.include_router(health_router)
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False)
    for suffix, media_type in STATIC_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    add_error_handlers(app)
    # Outermost, so that 500 responses also get the security headers.
    return SecurityMiddleware(app, access)


class Server(uvicorn.Server):
    def __init__(self, database: Database, access: AccessPolicy) -> None:
        config = uvicorn.Config(
            create_app(database, access),
            ws="none",
            log_level="warning",
            # URLs may contain a title, a search term or the token.
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket] | None = None) -> None:
        INTERACTIVE_POOL.prestart_processes(MAX_PROCESSES_PER_PIECE + 1)
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket] | None = None) -> None:
        INTERACTIVE_POOL.close()
        DOWNLOAD_POOL.close()
        await super().shutdown(sockets)
