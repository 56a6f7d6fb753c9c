"""The endpoints. Their docstrings are their entries in the OpenAPI page."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response

from roi_qdrant.errors import UnknownImageError
from roi_qdrant.images.decode import Page
from roi_qdrant.web import answers, forms
from roi_qdrant.web.form_route import FormRoute, QueryRoute
from roi_qdrant.web.lane import Lane
from roi_qdrant.web.pictures import to_jpeg
from roi_qdrant.web.reader import Reader
from roi_qdrant.web.uploads import Uploads

_JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"description": "A JPEG without metadata.", "content": {"image/jpeg": {}}}},
}


def _multipart() -> Any:
    return Form(media_type="multipart/form-data")


def _route(api: APIRouter, method: str, path: str, **options: Any) -> Callable[[Callable[..., Any]], None]:
    kind = FormRoute if method == "POST" else QueryRoute
    return partial(api.add_api_route, path, methods=[method], route_class_override=kind, **options)


def search_routes(api: APIRouter, reader: Reader, reads: Lane, scans: Lane) -> None:
    @_route(api, "POST", "/search")
    async def search(form: Annotated[forms.SearchForm, _multipart()]) -> answers.Hits:
        """Find the images most like the examples, or like boxes in them, taken together."""
        return await reads.run(reader.search, form)

    @_route(api, "POST", "/search/objects")
    async def search_objects(form: Annotated[forms.ObjectsForm, _multipart()]) -> answers.Objects:
        """Find the things in one image, and search for each."""
        return await reads.run(reader.search_objects, form)

    @_route(api, "POST", "/duplicates")
    async def duplicates(form: Annotated[forms.DuplicatesForm, _multipart()]) -> answers.Duplicates:
        """Groups of copies in the whole index, or those that the uploads belong to. Nothing is changed."""
        return await scans.run(reader.duplicates, form)

    @_route(api, "POST", "/rerank")
    async def rerank(form: Annotated[forms.RerankForm, _multipart()]) -> answers.Hits:
        """Re-order another system's results by a blend of its scores and their likeness to the examples."""
        return await reads.run(reader.rerank, form)

    @_route(api, "POST", "/hybrid")
    async def hybrid(form: Annotated[forms.HybridForm, _multipart()]) -> answers.Hits:
        """Run your query on the attached collection, and blend it with our matches. Needs --allow-hybrid."""
        return await reads.run(reader.hybrid, form)

    @_route(api, "POST", "/features")
    async def features(form: Annotated[forms.FeaturesForm, _multipart()]) -> answers.Features:
        """Describe one image, or a box in it, with the index's profile. Nothing is stored."""
        return await reads.run(reader.features, form)

    @_route(api, "POST", "/preview", **_JPEG)
    async def preview(form: Annotated[forms.PreviewForm, _multipart()]) -> Response:
        """An upload as searches see it: upright, in sRGB, whatever its format. Nothing is stored."""
        return Response(await reads.run(reader.preview, form), media_type="image/jpeg")


def browse_routes(api: APIRouter, reader: Reader, reads: Lane, fetches: Lane) -> None:
    @_route(api, "GET", "/info")
    async def info() -> answers.Info:
        """What the index holds."""
        return await reads.run(reader.info)

    @_route(api, "GET", "/images")
    async def list_images(form: Annotated[forms.Listing, Query()]) -> answers.Images:
        """The searchable images, a page at a time, in a fixed order."""
        return await reads.run(reader.images, form)

    # Ids go in the query, not the path: clients and proxies rewrite paths that hold "/" or "..".
    @_route(api, "GET", "/image")
    async def get_image(form: Annotated[forms.OneImage, Query()]) -> answers.Record:
        """One image's record."""
        return answers.Record.model_validate(await reads.run(reader.record, form.id))

    @_route(api, "GET", "/thumbnail", **_JPEG)
    async def thumbnail(form: Annotated[forms.Thumbnail, Query()], request: Request) -> Response:
        """An indexed image, upright and shrunk."""
        record = await reads.run(reader.record, form.id)
        if record.path is None:
            raise UnknownImageError(f"image {form.id!r} was indexed without a file")
        version = {"ETag": f'"{record.hash}-{form.side}"'}
        if request.headers.get("if-none-match") == version["ETag"]:
            return Response(status_code=304, headers=version)
        file = await fetches.run(reader.file, form.id) if record.url else Page(record.path, record.page)
        return Response(await reads.run(to_jpeg, file, form.side), 200, version, "image/jpeg")


def write_routes(api: APIRouter, reader: Reader, uploads: Uploads | None, writes: Lane) -> None:
    def writable() -> Uploads:
        if uploads is None:
            raise HTTPException(403, "this service is read-only: start it with --allow-write")
        return uploads

    @_route(api, "POST", "/images")
    async def add_image(form: Annotated[forms.AddForm, _multipart()]) -> answers.Record:
        """Add an image, or replace one. It can be found as soon as this answers. Needs --allow-write."""
        add = writable().add
        record = await writes.run(lambda: add(reader.read([form.image])[0], form.id, form.metadata))
        return answers.Record.model_validate(record)

    @_route(api, "DELETE", "/image")
    async def remove_image(form: Annotated[forms.OneImage, Query()]) -> answers.Removed:
        """Take an image out of the index. Only an uploaded file is deleted. Needs --allow-write."""
        return answers.Removed(removed=await writes.run(writable().remove, form.id))
