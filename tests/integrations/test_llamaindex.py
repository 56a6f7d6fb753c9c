"""LlamaIndex query engines on a collection that its `QdrantVectorStore` wrote."""

from tests.frameworks import COUNT, NAMES, NEAR_FIRST, vector_of

# isort: split
import asyncio

import pytest
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import ImageNode, MetadataMode, QueryBundle
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import QdrantClient

from roi_qdrant import ImageIndex
from roi_qdrant.integrations.llamaindex import RegionReranker, RegionRetriever

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


@pytest.fixture(scope="module")
def store(module_address):
    store = QdrantVectorStore("products", client=QdrantClient(**module_address))
    store.add(
        [
            ImageNode(text=name, image_path=name, embedding=vector_of(name), metadata={"shop": n % 2})
            for n, name in enumerate(NAMES)
        ]
    )
    return store


@pytest.fixture(scope="module")
def index(store, shared_photos):
    with ImageIndex.open(store.client) as index:
        assert index.attach("products", "_node_content.image_path", shared_photos, workers=0).added == COUNT
        yield index


def names(nodes):
    return [one.node.text for one in nodes]


def test_the_reranker_in_a_query_engine(store, index, shared_photos):
    theirs = VectorStoreIndex.from_vector_store(store, MockEmbedding(2)).as_retriever(similarity_top_k=COUNT)
    reranker = RegionReranker(index=index, top_n=3, rerank_kwargs={"share": 1})
    engine = RetrieverQueryEngine.from_args(theirs, MockLLM(), node_postprocessors=[reranker])
    query = QueryBundle("a chair", image_path=str(shared_photos / "004.jpg"), embedding=NEAR_FIRST)

    before, found = theirs.retrieve(query), engine.retrieve(query)
    assert names(before) == NAMES
    assert (len(found), found[0].node_id) == (3, before[4].node_id)
    assert found[0].metadata["roi"]["host_score"] == before[4].score
    assert found[0].score == found[0].metadata["roi"]["score"] > found[1].score
    assert "region_score" not in found[0].node.get_content(MetadataMode.LLM)
    assert names(asyncio.run(reranker.apostprocess_nodes(before, query))) == names(found)
    assert "roi" not in before[4].metadata
    assert names(engine.retrieve(QueryBundle("a chair", embedding=NEAR_FIRST))) == NAMES[:3]


def test_the_retriever_returns_their_nodes(store, index, shared_photos):
    retriever = RegionRetriever(index, 5, {"where": "shop=1"})
    query = QueryBundle("", image_path=str(shared_photos / "003.jpg"))
    found = RetrieverQueryEngine.from_args(retriever, MockLLM()).retrieve(query)
    assert names(found) == names(asyncio.run(retriever.aretrieve(query))) == ["003.jpg", "001.jpg"]
    assert store.get_nodes([found[0].node_id])[0].image_path == found[0].node.image_path == "003.jpg"


def test_the_retriever_on_an_index_of_our_own(tmp_path, shared_photos):
    paths = [str(shared_photos / name) for name in NAMES[:2]]
    query = QueryBundle("", image_path=paths[1])
    with ImageIndex.open(tmp_path) as index:
        index.ingest(paths, workers=0)
        found = RegionRetriever(index).retrieve(query)
        again = RegionReranker(index=index).postprocess_nodes(found, query)
    assert [one.node.image_path for one in found] == [one.node.image_path for one in again] == paths[::-1]
    assert again[0].metadata["roi"]["region_score"] is not None


def test_words_match_a_nodes_text_and_not_the_json_around_it(index):
    assert names(RegionRetriever(index).retrieve("003")) == ["003.jpg"]
    assert RegionRetriever(index).retrieve("template content") == []
