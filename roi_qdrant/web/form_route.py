"""Routes that read their parameter `form` from one place, and refuse whatever they would not read."""

from collections import Counter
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
Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class QueryRoute(APIRoute):
    """Its fields are in the address. FastAPI alone would keep the last of two, and pass over a body."""

    def get_route_handler(self) -> Handler:
        model, answer = get_type_hints(self.endpoint).get("form"), super().get_route_handler()
        repeatable = _repeatable(model) if model else set()

        async def handle(request: Request) -> Response:
            if await _has_body(request):
                raise InputError(
                    f"a {request.method} takes no body: send the fields in the address, as curl -G does"
                )
            if request.query_params and not model:
                raise InputError(f"{next(iter(request.query_params))}: no such field")
            _refuse_repeats(request.query_params.multi_items(), repeatable)
            return await answer(request)

        return handle


class FormRoute(APIRoute):
    """Its fields are in the body. FastAPI still documents them, but does not read them: it would inspect the
    type of every field on every request, which was a third of what HTTP added to a search."""

    def get_route_handler(self) -> Handler:
        model: type[BaseModel] = get_type_hints(self.endpoint)["form"]
        repeatable = _repeatable(model)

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


def _repeatable(model: type[BaseModel]) -> set[str]:
    return {name for name, field in model.model_fields.items() if field.default == []}


def _refuse_repeats(fields: list[tuple[str, Any]], repeatable: set[str]) -> None:
    for name, count in Counter(name for name, _ in fields).items():
        if count > 1 and name not in repeatable:
            raise InputError(f"{name}: give it only once")


async def _has_body(request: Request) -> bool:
    try:
        return bool(await request.body())
    except ClientDisconnect:
        return True


async def _read(request: Request) -> FormData:
    if request.scope["query_string"]:
        raise InputError("send the fields in the form, as curl -F does, and not in the address")
    if not request.headers.get("content-type", _FORM_TYPES[0]).lower().startswith(_FORM_TYPES):
        raise HTTPException(415, "send the fields as multipart/form-data, as curl -F does")
    try:
        return await request.form(max_files=100, max_fields=200)
    except ValueError, ClientDisconnect:
        raise HTTPException(400, "the form is malformed or cut short") from None


def _validated(model: type[BaseModel], repeatable: set[str], sent: FormData) -> BaseModel:
    # An HTML form sends even a field that is left blank.
    given = [(name, value) for name, value in sent.multi_items() if value != "" or name in repeatable]
    _refuse_repeats(given, repeatable)
    values: dict[str, Any] = {}
    for name, value in given:
        if name in repeatable:
            values.setdefault(name, []).append(value)
        else:
            values[name] = value
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [{**problem, "loc": ("body", *problem["loc"])} for problem in error.errors()]
        raise RequestValidationError(problems) from None
