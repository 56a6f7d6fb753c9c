"""LangChain: a document compressor and a retriever."""

import asyncio
from collections.abc import Sequence
from typing import Any, Self

from pydantic import ConfigDict, Field

from roi_qdrant.index import ImageIndex
from roi_qdrant.integrations.shared import annotated, examples, given, image_id, needs_extra, reorder
from roi_qdrant.models import Box
from roi_qdrant.search.hits import Hit

with needs_extra("langchain"):
    from langchain_core.callbacks import Callbacks
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.retrievers import BaseRetriever


class RegionReranker(BaseDocumentCompressor):
    """Re-orders documents by their images. The query is a path, unless `words` or `image` is set."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    index: ImageIndex
    top_n: int | None = None
    image: Any = Field(default=None, repr=False)
    words: bool = False  # whether the chain's query describes what the images should show
    id_key: str | None = None
    score_key: str | None = None  # LangChain's retrievers give no score, so by default their order counts
    rerank_kwargs: dict[str, Any] = Field(default_factory=dict)

    def for_image(self, image: Any, box: Box | None = None) -> Self:
        """A copy for a chain whose query is text."""
        options = self.rerank_kwargs | given(box=box)
        return self.model_copy(update={"image": image, "rerank_kwargs": options})

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> Sequence[Document]:
        found = [
            (
                image_id(one.metadata, one.metadata.get("_id", one.id), self.id_key),
                one.metadata.get(self.score_key) if self.score_key else None,
                None if self.id_key else {"metadata": one.metadata},
            )
            for one in documents
        ]
        image = query if self.image is None else self.image
        like = examples(self.image, query) if self.words else image
        return [
            documents[place].model_copy(update={"metadata": annotated(documents[place].metadata, hit)})
            for place, hit in reorder(self.index, like, found, self.top_n, self.rerank_kwargs)
        ]


class RegionRetriever(BaseRetriever):
    """`invoke(image, **options)` is `ImageIndex.search`."""

    model_config = ConfigDict(extra="forbid")

    index: ImageIndex
    k: int = 4
    words: bool = False  # whether a string is a description, and not a path
    search_kwargs: dict[str, Any] = Field(default_factory=dict)

    def _get_relevant_documents(self, query: Any, *, run_manager: Any, **options: Any) -> list[Document]:
        options.pop("verbose", None)  # LangChain's own
        options = {"limit": self.k} | _with_limit(self.search_kwargs) | _with_limit(options)
        return [*map(_document, self.index.search(examples(None, query) if self.words else query, **options))]

    async def _aget_relevant_documents(
        self, query: Any, *, run_manager: Any, **options: Any
    ) -> list[Document]:
        return await asyncio.to_thread(
            self._get_relevant_documents, query, run_manager=run_manager, **options
        )


def _with_limit(options: dict[str, Any]) -> dict[str, Any]:
    return {"limit" if name == "k" else name: value for name, value in options.items()}


def _document(hit: Hit) -> Document:
    match hit.metadata:
        case {"page_content": str(content), "metadata": dict() | None as stored}:  # LangChain wrote the point
            metadata = {**(stored or {}), "_id": hit.id}
        case metadata:
            content = hit.path or ""
    return Document(content, id=str(hit.id), metadata=annotated(metadata, hit))
