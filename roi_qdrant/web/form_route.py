"""A route whose one parameter, `form`, is a model read from a multipart body."""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect

from roi_qdrant.errors import InputError

_FORM_TYPES = ("multipart/form-data", "application/x-www-form-urlencoded")


class FormRoute(APIRoute):
    """FastAPI still documents it, but does not read the form: it would inspect the type of every field on
    every request, which was a third of what HTTP added to a search."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model: type[BaseModel] = get_type_hints(self.endpoint)["form"]
        repeatable = {name for name, field in model.model_fields.items() if field.default == []}

        async def handle(request: Request) -> Response:
            sent = await _read(request)
            try:
                answer = await self.endpoint(_validated(model, repeatable, sent))
            finally:
                await sent.close()
            if isinstance(answer, Response):
                return answer
            return Response(answer.model_dump_json(exclude_unset=True), media_type="application/json")

        return handle


async def _read(request: Request) -> FormData:
    if request.scope["query_string"]:
        raise InputError("send the fields in the form, as curl -F does, and not in the address")
    if not request.headers.get("content-type", _FORM_TYPES[0]).lower().startswith(_FORM_TYPES):
        raise HTTPException(415, "send the fields as multipart/form-data, as curl -F does")
    try:
        return await request.form(max_files=100, max_fields=200)
    except (ValueError, ClientDisconnect):
        raise HTTPException(400, "the form is malformed or cut short") from None


def _validated(model: type[BaseModel], repeatable: set[str], sent: FormData) -> BaseModel:
    values: dict[str, Any] = {}
    for name, value in sent.multi_items():
        if name in repeatable:
            values.setdefault(name, []).append(value)
        elif name in values:
            raise InputError(f"{name}: give it only once")
        elif value != "":  # as an HTML form sends a field that is left blank
            values[name] = value
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [{**problem, "loc": ("body", *problem["loc"])} for problem in error.errors()]
        raise RequestValidationError(problems) from None
