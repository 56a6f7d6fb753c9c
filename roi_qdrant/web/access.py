"""Which images a request may see. A route has no index but the one that its key gives it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fastapi import HTTPException
from starlette.datastructures import Headers

from roi_qdrant.index import ImageIndex
from roi_qdrant.index.reading import Reading
from roi_qdrant.index.view import View
from roi_qdrant.store.scope import Scope
from roi_qdrant.web.settings import Settings

_callers: ContextVar[Reading] = ContextVar("the caller's index")  # no default: without a key, nothing is read


def callers_index() -> Reading:
    return _callers.get()


def callers_scope() -> Scope | None:
    """None for the key that sees everything."""
    return index.scope if isinstance(index := callers_index(), View) else None


@contextmanager
def answering_from(index: Reading) -> Iterator[None]:
    token = _callers.set(index)
    try:
        yield
    finally:
        _callers.reset(token)


class Keys:
    def __init__(self, index: ImageIndex, settings: Settings) -> None:
        self._open_to_all = None if settings.has_key else index
        # By digest, so that the time of a look-up says nothing of a key.
        self._indexes: dict[bytes, Reading] = {_digest(settings.key): index} if settings.key else {}
        for key, filter in settings.bound_keys.items():
            view = self._indexes[_digest(key)] = View(index, Scope(filter))
            if view.scope.filter.negates:  # a misspelt field would then pass every image, so it is refused
                index.images(1, filter=filter)

    def index_for(self, headers: Headers) -> Reading:
        if self._open_to_all:
            return self._open_to_all
        bearers = (one.partition(" ") for one in headers.getlist("authorization"))
        offered = [token.strip() for scheme, _, token in bearers if scheme.lower() == "bearer"]
        offered += headers.getlist("x-api-key")
        known = {digest for digest in map(_digest, offered) if digest in self._indexes}
        if len(known) == 1:
            return self._indexes[known.pop()]
        wrong = "the API key is wrong" if any(offered) else "this service needs its API key"
        how = "send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`"
        cause = "the request holds two different keys: send one" if known else f"{wrong}: {how}"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
