"""Exception handlers that return a one-line error, as JSON or as an HTML page."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response

from analysis.errors import LimitExceededError, NotFoundError, ScoreParseError, UserError
from app.web.middleware import accepts_html
from app.web.templating import render_template
from store.outages import is_outage

ERROR_STATUSES = frozendict({NotFoundError: 404, LimitExceededError: 413, ScoreParseError: 422})


class ErrorResponse(BaseModel):
    detail: str


def add_error_handlers(app: FastAPI) -> None:
    expected_errors = UserError, HTTPException, RequestValidationError, ClientDisconnect
    for error_type in (*expected_errors, Exception):
        app.add_exception_handler(error_type, _handle_error)
    app.add_exception_handler(OperationalError, _handle_database_outage)


def _handle_database_outage(request: Request, error: Exception) -> Response:
    """Return 503 for a database outage. Re-raise any other error, so that it is logged."""
    if not is_outage(error):
        raise error
    unavailable = HTTPException(503, "the database does not answer: try again shortly")
    return _handle_error(request, unavailable)


def _handle_error(request: Request, error: Exception) -> Response:
    status, message = _get_status_and_message(error)
    if accepts_html(request):
        return render_template(request, "error.html", status=status, message=message)
    return JSONResponse({"detail": message}, status, getattr(error, "headers", None))


def _get_status_and_message(error: Exception) -> tuple[int, str]:
    match error:
        case UserError():
            statuses = (code for kind, code in ERROR_STATUSES.items() if isinstance(error, kind))
            return next(statuses, 400), str(error)
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            first_error = error.errors()[0]
            if isinstance(first_error.get("input"), bytes):
                return 422, "send the body as JSON, with `Content-Type: application/json`"
            location = ".".join(map(str, first_error["loc"][1:])) or "the request"
            return 422, f"{location}: {first_error['msg']}".encode(errors="replace").decode()
        case ClientDisconnect():
            return 400, "the client disconnected before the request was complete"
    return 500, "something went wrong in the server; its log has the details"
