"""Choose the engine for what the user calls a store."""

import inspect
import os
import re
from pathlib import Path
from typing import Any

from roi_qdrant.engines.base import Engine, ServerOptions
from roi_qdrant.errors import InputError


def is_url(store: object) -> bool:
    return isinstance(store, str) and "://" in store


def connect(store: Any, name: str, options: ServerOptions, wait: float) -> Engine:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,199}", name)):
        raise InputError(f"a collection's name is made of letters, digits, _ . and -, not {name!r}")
    if not isinstance(options, ServerOptions):
        raise InputError(f"server is given like ServerOptions(grpc=True), not as a {type(options).__name__}")
    if isinstance(store, str) and re.fullmatch(r"[\w.-]+:\d+/?|:memory:|", store):
        raise InputError(f"the store {store!r} is neither a folder nor a URL like http://localhost:6333")
    if isinstance(store, str | os.PathLike) and not is_url(store):
        from roi_qdrant.engines.edge.engine import open_edge

        return open_edge(Path(store).expanduser().resolve() / name, wait)

    from roi_qdrant.engines.server.engine import ServerEngine
    from roi_qdrant.engines.server.remote import Remote

    check_client(store)
    engine = ServerEngine(Remote(store, options), name)
    try:
        engine.check_version()
    except BaseException:
        engine.close()
        raise
    return engine


def check_client(client: Any) -> None:
    if inspect.iscoroutinefunction(getattr(client, "query_points", None)):
        raise InputError("an AsyncQdrantClient goes with AsyncImageIndex, not ImageIndex")
    if not is_url(client) and not hasattr(client, "query_points"):
        raise InputError(f"expected a URL or a QdrantClient, not {client!r:.60}")
