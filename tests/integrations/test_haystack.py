"""Haystack pipelines on a collection that `QdrantDocumentStore` wrote."""

from tests.frameworks import COUNT, NAMES, NEAR_FIRST, vector_of

# isort: split
import asyncio

import pytest
from haystack import Document, Pipeline
from haystack.dataclasses import ByteStream
from haystack_integrations.components.retrievers.qdrant import QdrantEmbeddingRetriever
from haystack_integrations.document_stores.qdrant import QdrantDocumentStore
from qdrant_client import models

from roi_qdrant import ImageIndex, InputError, RegionFilter, Weights
from roi_qdrant.integrations.haystack import RegionReranker, RegionRetriever

DOCUMENTS = [
    Document(content=name, meta={"file_path": name, "shop": n % 2}, embedding=vector_of(name))
    for n, name in enumerate(NAMES)
]


@pytest.fixture(scope="module")
def store(module_address):
    store = QdrantDocumentStore(**module_address, index="products", embedding_dim=2, progress_bar=False)
    store.write_documents(DOCUMENTS)
    return store


@pytest.fixture(scope="module")
def index(store, shared_photos):
    with ImageIndex.open(store._client) as index:
        assert index.attach("products", "meta.file_path", shared_photos, workers=0).added == COUNT
        yield index


def chained(retriever, reranker):
    pipeline = Pipeline()
    pipeline.add_component("retriever", retriever)
    pipeline.add_component("reranker", reranker)
    pipeline.connect("retriever.documents", "reranker.documents")
    return pipeline


def test_the_reranker_after_their_retriever(store, index, shared_photos):
    reranker = RegionReranker(index, top_k=3, rerank_kwargs={"share": 1})
    inputs = {"query_embedding": NEAR_FIRST, "image": ByteStream.from_file_path(shared_photos / "004.jpg")}
    answer = chained(QdrantEmbeddingRetriever(store), reranker).run(
        inputs, include_outputs_from={"retriever"}
    )
    before, found = answer["retriever"]["documents"], answer["reranker"]["documents"]
    assert [one.content for one in before] == NAMES
    assert (len(found), found[0].id) == (3, DOCUMENTS[4].id)
    assert found[0].meta["roi"]["host_score"] == before[4].score
    assert found[0].score == found[0].meta["roi"]["score"] > found[1].score
    assert asyncio.run(reranker.run_async(before, inputs["image"]))["documents"] == found
    assert "roi" not in before[4].meta


def test_the_retriever_returns_their_documents(index, shared_photos):
    retriever, query = RegionRetriever(index), shared_photos / "003.jpg"
    shop = {"must": [{"key": "meta.shop", "match": {"value": 1}}]}
    found = retriever.run(query, filter=shop)["documents"]
    assert [(one.id, one.content) for one in found] == [(DOCUMENTS[n].id, NAMES[n]) for n in (3, 1)]
    assert asyncio.run(retriever.run_async(query, filter=shop, top_k=1))["documents"] == found[:1]
    with pytest.raises(InputError, match="filter"):
        retriever.run(query, filter={"field": "meta.shop", "operator": "==", "value": 1})
    with pytest.raises(InputError, match="folder or URL"):
        retriever.to_dict()


def test_a_pipeline_on_a_folder_is_saved_and_loaded(tmp_path, shared_photos):
    paths = [str(shared_photos / name) for name in NAMES[:3]]
    with ImageIndex.open(tmp_path, "mine") as index:
        index.ingest(paths, workers=0)
    wanted = {"must_not": [{"has_id": [7]}]}
    options = {"weights": Weights(1, 2), "regions": RegionFilter(0.1), "filter": models.Filter(**wanted)}
    retriever = RegionRetriever(str(tmp_path), "mine", search_kwargs=options)
    saved = chained(retriever, RegionReranker(str(tmp_path), "mine", 2)).dumps()
    pipeline = Pipeline.loads(saved, allowed_modules=["roi_qdrant.integrations.haystack"])
    assert pipeline.get_component("retriever").search_kwargs == options | {"filter": wanted}
    found = pipeline.run({"image": paths[1]})["reranker"]["documents"]
    for _, one in pipeline.walk():
        one.close()
    assert (len(found), found[0].meta["file_path"]) == (2, paths[1])
    assert found[0].meta["roi"]["region_score"] is not None
