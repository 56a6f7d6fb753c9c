"""Haystack: a ranker and a retriever component."""

import asyncio
import threading
from dataclasses import asdict, replace
from typing import Any
from uuid import UUID, uuid5

from roi_qdrant.errors import InputError
from roi_qdrant.filters.qdrant import as_json
from roi_qdrant.index import ImageIndex
from roi_qdrant.integrations.shared import annotated, examples, given, image_id, needs_extra, reorder
from roi_qdrant.models import Box, Weights
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.scoring import RegionFilter

with needs_extra("haystack"):
    from haystack import Document, component, default_to_dict
    from haystack.dataclasses import ByteStream

_OBJECTS: dict[str, Any] = {"weights": Weights, "regions": RegionFilter}  # saved as mappings
_POINT_IDS = UUID("3896d314-1e95-4a3a-b45a-945f9f0b541d")  # QdrantDocumentStore's namespace for document ids


class _OnIndex:
    """`index` is an open one, or a folder or URL, which unlike an open one can be saved with a pipeline."""

    def __init__(self, index: ImageIndex | str, collection: str) -> None:
        self.index, self.collection = index, collection
        self._opened: ImageIndex | None = None
        self._opening = threading.Lock()

    def warm_up(self) -> None:
        self._ready()

    def close(self) -> None:
        """Closes the index only if this component opened it."""
        opened, self._opened = self._opened, None
        if opened:
            opened.close()

    def _ready(self) -> ImageIndex:
        if isinstance(self.index, ImageIndex):
            return self.index
        with self._opening:
            self._opened = self._opened or ImageIndex.open(self.index, self.collection, create=False)
            return self._opened

    def _saved(self, **settings: Any) -> dict[str, Any]:
        if isinstance(self.index, ImageIndex):
            raise InputError("an open index cannot be saved with a pipeline: give its folder or URL instead")
        return default_to_dict(self, index=str(self.index), collection=self.collection, **settings)


@component
class RegionReranker(_OnIndex):
    """Re-orders documents by their images' regions."""

    def __init__(
        self,
        index: ImageIndex | str,
        collection: str = "images",
        top_k: int | None = None,
        id_key: str | None = None,
        rerank_kwargs: dict[str, Any] | None = None,
    ) -> None:
        _OnIndex.__init__(self, index, collection)  # `component` rebuilds the class, which breaks super()
        self.top_k, self.id_key, self.rerank_kwargs = top_k, id_key, _restored(rerank_kwargs)

    def to_dict(self) -> dict[str, Any]:
        return self._saved(top_k=self.top_k, id_key=self.id_key, rerank_kwargs=_savable(self.rerank_kwargs))

    @component.output_types(documents=list[Document])
    def run(
        self,
        documents: list[Document],
        image: Any = None,
        box: Box | None = None,
        top_k: int | None = None,
        words: str | None = None,
    ) -> dict[str, list[Document]]:
        found = [
            (
                image_id(one.meta, uuid5(_POINT_IDS, one.id), self.id_key),
                one.score,
                None if self.id_key else {"meta": one.meta},
            )
            for one in documents
        ]
        limit, options = self.top_k if top_k is None else top_k, self.rerank_kwargs | given(box=box)
        order = reorder(self._ready(), examples(_source(image), words), found, limit, options)
        return {"documents": [_scored(documents[place], hit) for place, hit in order]}

    @component.output_types(documents=list[Document])
    async def run_async(
        self,
        documents: list[Document],
        image: Any = None,
        box: Box | None = None,
        top_k: int | None = None,
        words: str | None = None,
    ) -> dict[str, list[Document]]:
        return await asyncio.to_thread(self.run, documents, image, box, top_k, words)


@component
class RegionRetriever(_OnIndex):
    """Finds the documents whose images are most like one. `filter` is Qdrant's, not Haystack's."""

    def __init__(
        self,
        index: ImageIndex | str,
        collection: str = "images",
        top_k: int = 10,
        search_kwargs: dict[str, Any] | None = None,
    ) -> None:
        _OnIndex.__init__(self, index, collection)
        self.top_k, self.search_kwargs = top_k, _restored(search_kwargs)

    def to_dict(self) -> dict[str, Any]:
        return self._saved(top_k=self.top_k, search_kwargs=_savable(self.search_kwargs))

    @component.output_types(documents=list[Document])
    def run(
        self,
        image: Any = None,
        box: Box | None = None,
        filter: Any = None,
        top_k: int | None = None,
        words: str | None = None,
    ) -> dict[str, list[Document]]:
        options = given(limit=self.top_k) | self.search_kwargs | given(box=box, filter=filter, limit=top_k)
        hits = self._ready().search(examples(_source(image), words), **options)
        return {"documents": [_scored(_document(hit), hit) for hit in hits]}

    @component.output_types(documents=list[Document])
    async def run_async(
        self,
        image: Any = None,
        box: Box | None = None,
        filter: Any = None,
        top_k: int | None = None,
        words: str | None = None,
    ) -> dict[str, list[Document]]:
        return await asyncio.to_thread(self.run, image, box, filter, top_k, words)


def _savable(options: dict[str, Any]) -> dict[str, Any]:
    plain = {
        name: asdict(options[name]) for name, kind in _OBJECTS.items() if isinstance(options.get(name), kind)
    }
    return options | plain | given(filter=as_json(options.get("filter")))


def _restored(options: dict[str, Any] | None) -> dict[str, Any]:
    return {
        name: _OBJECTS[name](**value) if name in _OBJECTS and isinstance(value, dict) else value
        for name, value in (options or {}).items()
    }


def _source(image: Any) -> Any:
    return image.data if isinstance(image, ByteStream) else image


def _document(hit: Hit) -> Document:
    if {"id", "content", "meta"} <= hit.metadata.keys():  # Haystack wrote the point
        return Document.from_dict(dict(hit.metadata))
    return Document(id=str(hit.id), meta=given(file_path=hit.path) | hit.metadata)


def _scored(document: Document, hit: Hit) -> Document:
    return replace(document, score=hit.score, meta=annotated(document.meta, hit))
