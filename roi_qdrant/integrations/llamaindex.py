"""LlamaIndex: a node postprocessor and a retriever. The query image is `QueryBundle.image_path`."""

import asyncio
from typing import Any

from pydantic import ConfigDict, Field

from roi_qdrant.errors import InputError
from roi_qdrant.index import ImageIndex
from roi_qdrant.integrations.shared import KEY, annotated, examples, image_id, needs_extra, reorder
from roi_qdrant.search.hits import Hit

with needs_extra("llamaindex"):
    from llama_index.core.callbacks import CallbackManager
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import BaseNode, ImageNode, NodeWithScore, QueryBundle
    from llama_index.core.vector_stores.utils import metadata_dict_to_node


class RegionReranker(BaseNodePostprocessor):
    """Re-orders nodes by their images' regions. A query with no example leaves their order alone."""

    model_config = ConfigDict(extra="forbid")

    index: ImageIndex = Field(exclude=True)
    top_n: int | None = Field(default=None, gt=0)
    words: bool = False  # whether the query's text describes what the images should show
    id_key: str | None = None
    rerank_kwargs: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def class_name(cls) -> str:
        return "RegionReranker"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None or (like := _examples(query_bundle, self.words)) is None:
            return nodes[: self.top_n]
        found = [
            (
                image_id(one.metadata, one.node_id, self.id_key),
                one.score,
                None if self.id_key else _payload(one.node),
            )
            for one in nodes
        ]
        order = reorder(self.index, like, found, self.top_n, self.rerank_kwargs)
        return [_scored(nodes[place].node, hit) for place, hit in order]


class RegionRetriever(BaseRetriever):
    """Searches by the query's image, its text, or both. With `words`, the text describes the picture."""

    def __init__(
        self,
        index: ImageIndex,
        similarity_top_k: int = 10,
        search_kwargs: dict[str, Any] | None = None,
        callback_manager: CallbackManager | None = None,
        *,
        words: bool = False,
    ) -> None:
        if not isinstance(index, ImageIndex):
            raise InputError(f"give an open index, such as ImageIndex.open(store), not {index!r:.60}")
        super().__init__(callback_manager)
        self._index, self._words = index, words
        self._options: dict[str, Any] = {"limit": similarity_top_k} | (search_kwargs or {})

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        options: dict[str, Any] = {"text": None if self._words else query_bundle.query_str or None}
        hits = self._index.search(_examples(query_bundle, self._words), **options | self._options)
        return [_scored(_node(hit), hit) for hit in hits]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _examples(query: QueryBundle, words: bool) -> Any:
    return examples(query.image_path, query.query_str if words else None)


def _node(hit: Hit) -> BaseNode:
    if "_node_content" in hit.metadata:  # LlamaIndex wrote the point
        return metadata_dict_to_node(hit.metadata)
    # With the text, two images of equal metadata are not taken for one node.
    return ImageNode(
        id_=str(hit.id), image_path=hit.path, text=hit.path or str(hit.id), metadata=hit.metadata
    )


def _payload(node: BaseNode) -> dict[str, Any]:
    return node.metadata | {"_node_content": {"image_path": getattr(node, "image_path", None)}}


def _scored(node: BaseNode, hit: Hit) -> NodeWithScore:
    # Scores and file paths have no place in a prompt or an embedding.
    hidden = {
        name: [*dict.fromkeys([*getattr(node, name), KEY])]
        for name in ("excluded_llm_metadata_keys", "excluded_embed_metadata_keys")
    }
    copy = node.model_copy(update={"metadata": annotated(node.metadata, hit), **hidden})
    return NodeWithScore(node=copy, score=hit.score)
