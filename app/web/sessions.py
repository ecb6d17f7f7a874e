"""The session cookie, which a browser receives in exchange for the token."""

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from app.web.auth import SESSION_LIFETIME_SECONDS, AccessPolicy

# Browsers treat a backslash as a slash, and a leading "//" as another host.
LOCAL_PATH_PATTERN = re.compile(r"/(?!/)[!-\[\]-~]*")


def get_cookie_name(request: Request) -> str:
    """Return a name that includes the server's port, as all ports of a host share cookies."""
    _, port = request.scope.get("server") or ("", "")
    return f"hidden_voices_session_{port}"


def get_session_id(request: Request) -> str:
    return request.cookies.get(get_cookie_name(request), "")


def start_session(request: Request, access: AccessPolicy, destination: str) -> Response:
    """Set a new session's cookie, and redirect to `destination` if it is a local path."""
    response = RedirectResponse(
        destination if LOCAL_PATH_PATTERN.fullmatch(destination) else "/", 303
    )
    response.set_cookie(
        get_cookie_name(request),
        access.open_session(),
        max_age=SESSION_LIFETIME_SECONDS,
        httponly=True,
        samesite="lax",
        # Behind a TLS-terminating proxy, only the Origin header shows the https scheme.
        secure=request.headers.get("origin", request.url.scheme).startswith("https"),
    )
    return response
