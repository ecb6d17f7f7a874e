"""Sign-in and sign-out: exchanging the token for a session cookie."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response

from app.web.auth import AccessPolicy
from app.web.sessions import get_cookie_name, get_session_id, start_session
from app.web.templating import render_template

router = APIRouter()


@router.get("/sign-in")
def render_sign_in_page(
    request: Request, destination: Annotated[str, Query(alias="next")] = "/"
) -> Response:
    return render_template(request, "sign_in.html", next=destination)


@router.post("/sign-in")
def sign_in(
    request: Request,
    token: Annotated[str, Form()] = "",
    destination: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    access = _get_access_policy(request)
    if not access.is_valid_token(token.strip()):
        return render_template(request, "sign_in.html", status=401, next=destination)
    return start_session(request, access, destination)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    _get_access_policy(request).close_session(get_session_id(request))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(get_cookie_name(request))
    return response


def _get_access_policy(request: Request) -> AccessPolicy:
    access: AccessPolicy = request.app.state.access
    return access
