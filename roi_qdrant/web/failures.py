"""Every failure as JSON, with its status and a line that names the cause."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as AnyHTTPException

from roi_qdrant import errors

_RETRY_SOON = {"Retry-After": "1"}
_STATUSES: dict[type, int] = {
    errors.UnknownImageError: 404,
    errors.ImageTooLargeError: 413,
    errors.InputError: 422,
    errors.StoreBusyError: 503,
    errors.StoreUnreachableError: 503,
}
_log = logging.getLogger("roi_qdrant")


def overloaded(what: str) -> HTTPException:
    return HTTPException(429, f"too many {what} are waiting: try again shortly", _RETRY_SOON)


def failure(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # As ASCII, because a message may quote input that is not valid Unicode.
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


def answer_failures(app: FastAPI) -> None:
    for kind in (errors.RoiQdrantError, RequestValidationError, AnyHTTPException, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case AnyHTTPException():
            return failure(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return failure(422, _cause(error.errors()[0]))
        case errors.ImageError(path=str()):  # uploads have no path, so the request is not at fault
            return failure(404, f"the stored image's file cannot be read: {error.reason}")
        case errors.RoiQdrantError():
            status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
            if status >= 500:
                _log.error("%s", error)
            return failure(status, str(error), _RETRY_SOON if status == 503 else None)
    return failure(500, "the service failed: its log has the cause")


def _cause(problem: Mapping[str, Any]) -> str:
    field = ".".join(map(str, problem["loc"][1:])) or "the request"
    if "Expected UploadFile" in problem["msg"]:
        return f"{problem['loc'][1]}: send the image itself as a file; paths and URLs are never opened"
    if problem["type"] == "extra_forbidden":
        return f"{field}: no such field"
    return f"{field}: {problem['msg'].removeprefix('Value error, ')}"
