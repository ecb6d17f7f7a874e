"""ASGI middleware: host, origin, authentication and size checks, and security headers."""

import base64
import hashlib
import re
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from analysis.rendering.engraving.systems import read_music_font_css
from analysis.score.limits import MAX_FILE_BYTES
from app.web.auth import AccessPolicy
from app.web.sessions import get_session_id, start_session

UPLOAD_PATHS = re.compile(r"/api/(pieces(/\d+/analyses)?|revisions)")
MAX_BODY_BYTES = 200_000
SAFE_METHODS = ("GET", "HEAD")
PUBLIC_PATHS = ("/health", "/sign-in", "/sign-out")

# An SVG with figured bass has one inline style element for its font, allowed by this hash.
FONT_STYLE_HASH = base64.b64encode(hashlib.sha256(read_music_font_css().encode()).digest()).decode()
SECURITY_HEADERS = frozendict(
    {
        "Content-Security-Policy": (
            f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{FONT_STYLE_HASH}'; "
            "img-src 'self'; font-src data:; media-src 'self'; connect-src 'self'; "
            "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
)


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):
                    headers["Cache-Control"] = "no-cache"
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        handler = self._check_request(request) or self.app
        await handler(scope, _limit_body_size(receive, _get_body_limit(request)), send_with_headers)

    def _check_request(self, request: Request) -> Response | None:
        """Return an error or redirect response, or None to pass `request` to the application."""
        headers, path = request.headers, request.scope["path"]
        local_address = (request.scope.get("server") or ("",))[0]
        if not self.access.is_allowed_host(headers.get("host", ""), local_address=local_address):
            return _build_error_response(
                400, "unknown Host header: start the server with --allow-host NAME"
            )
        if _is_cross_site(request):
            return _build_error_response(403, "requests from another site are refused")
        if self._is_sign_in_link(request):
            return start_session(request, self.access, self._format_url_without_token(request))
        is_public = path in PUBLIC_PATHS or path.startswith("/static/")
        if not (is_public or self._is_authenticated(request)):
            return self._build_auth_challenge(request)
        if "\0" in path or b"%00" in request.scope["query_string"]:
            return _build_error_response(400, "the address holds a NUL character")
        if int(headers.get("content-length", 0)) > _get_body_limit(request):
            return _build_error_response(413, _format_size_error(_get_body_limit(request)))
        if UPLOAD_PATHS.fullmatch(path) and "multipart/" in headers.get("content-type", "").lower():
            return _build_error_response(
                415, "send the file as the body, not in a form: curl --data-binary @FILE"
            )
        return None

    def _is_sign_in_link(self, request: Request) -> bool:
        """Return whether `request` is for a page and has the generated token in its query."""
        return (
            self.access.link_token is not None
            and request.method in SAFE_METHODS
            and not request.scope["path"].startswith("/api/")
            and self.access.is_valid_token(request.query_params.get("token", ""))
        )

    def _format_url_without_token(self, request: Request) -> str:
        """Return the path and query of `request`, for a redirect that must not contain a token."""
        query = urlencode(
            [
                (name, value)
                for name, value in request.query_params.multi_items()
                if name != "token" and not self.access.is_valid_token(value)
            ]
        )
        return quote(request.scope["path"], safe="/@") + (query and f"?{query}")

    def _build_auth_challenge(self, request: Request) -> Response:
        if request.method in SAFE_METHODS and accepts_html(request):
            next_url = self._format_url_without_token(request)
            return RedirectResponse(f"/sign-in?{urlencode({'next': next_url})}", 303)
        response = _build_error_response(
            401,
            "sign in, or send the header `Authorization: Bearer TOKEN`; the token is "
            "HIDDEN_VOICES_TOKEN, or else in the link that `serve` printed",
        )
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def _is_authenticated(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and self.access.is_valid_token(token)
        return has_token or self.access.is_valid_session(get_session_id(request))


def accepts_html(request: Request) -> bool:
    """Return whether the Accept header of `request` includes text/html."""
    return "text/html" in request.headers.get("accept", "")


def _is_cross_site(request: Request) -> bool:
    """Return whether `request` is from another site or port and is not a page navigation."""
    headers = request.headers
    if fetch_site := headers.get("sec-fetch-site"):
        is_navigation = (
            request.method in SAFE_METHODS and headers.get("sec-fetch-dest") == "document"
        )
        return fetch_site not in ("same-origin", "none") and not is_navigation
    # Over plain HTTP, browsers send Sec-Fetch-Site only to loopback, so fall back to Origin.
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers["host"].lower()


def _build_error_response(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)


def _get_body_limit(request: Request) -> int:
    return MAX_FILE_BYTES if UPLOAD_PATHS.fullmatch(request.scope["path"]) else MAX_BODY_BYTES


def _format_size_error(max_bytes: int) -> str:
    return f"too large: the limit is {max_bytes:,} bytes"


def _limit_body_size(receive: Receive, max_bytes: int) -> Receive:
    """Wrap `receive` to raise HTTP 413 once a body of undeclared length exceeds `max_bytes`."""
    received_bytes = 0

    async def receive_with_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:
            raise HTTPException(413, _format_size_error(max_bytes))
        return message

    return receive_with_limit
