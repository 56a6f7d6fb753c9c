"""The ASGI application: the API, the page, and the guard in front of both."""

import mimetypes
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from roi_qdrant.index import ImageIndex
from roi_qdrant.web import answers
from roi_qdrant.web.access import Keys
from roi_qdrant.web.failures import answer_failures
from roi_qdrant.web.guard import Guard
from roi_qdrant.web.lane import Lane
from roi_qdrant.web.reader import Reader
from roi_qdrant.web.readiness import Readiness
from roi_qdrant.web.routes import browse_routes, search_routes, write_routes
from roi_qdrant.web.settings import Settings
from roi_qdrant.web.uploads import Uploads

_STATIC = Path(__file__).with_name("static")
_KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


def create_app(index: ImageIndex, settings: Settings | None = None) -> FastAPI:
    """The service over an index that stays yours to close."""
    settings = settings or Settings()
    reader = Reader(settings)
    uploads = Uploads(index, settings.uploads) if settings.uploads else None
    reads = Lane("requests", settings.threads or min(os.cpu_count() or 1, 4), settings.max_pending)
    # A write can wait a long time for a graph to be built. It must not take the searches' threads or places.
    writes = Lane("writes", 1, max(settings.max_pending // 4, 1))
    scans = Lane("searches for duplicates", 1, 4)  # each reads the whole index
    fetches = Lane("fetches", 8, max(settings.max_pending // 2, 1))  # a slow server must hold up no search

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(reads), closing(writes), closing(scans), closing(fetches):
            yield

    app = FastAPI(
        title="roi-qdrant",
        summary="Region-aware image search and re-ranking.",
        version=version("roi-qdrant"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": answers.Failure, "description": "The request was refused."},
            "5XX": {"model": answers.Failure, "description": "The store failed; after a 503, try again."},
        },
    )
    search_routes(app.router, reader, reads, scans)
    browse_routes(app.router, reader, reads, fetches)
    write_routes(app.router, reader, uploads, writes)
    _probe_routes(app, Readiness(index))
    _page_routes(app)
    answer_failures(app)
    app.add_middleware(Guard, settings=settings, keys=Keys(index, settings))
    if settings.has_key:
        schema = app.openapi()  # FastAPI keeps it
        schema["components"]["securitySchemes"] = _KEY_SCHEMES
        schema["security"] = [{name: []} for name in _KEY_SCHEMES]
    return app


def _probe_routes(app: FastAPI, readiness: Readiness) -> None:
    @app.get("/healthz", openapi_extra={"security": []})
    async def health() -> answers.Health:
        """Answers while the process is serving, however busy. It needs no key, and does not ask the store."""
        return answers.Health(status="ok")

    @app.get("/readyz", openapi_extra={"security": []})
    async def ready() -> answers.Health:
        """Answers 200 if the store can be read now, and otherwise 503. It needs no key."""
        if not await readiness.check():
            raise HTTPException(503, "the store does not answer", {"Retry-After": "1"})
        return answers.Health(status="ok")


def _page_routes(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        return FileResponse(_STATIC / "reference.html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers will not run
    app.mount("/static", StaticFiles(directory=_STATIC))
