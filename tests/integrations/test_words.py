"""Queries in words through each framework."""

import tests.frameworks  # noqa: F401

# isort: split
import pytest
from haystack import Pipeline
from llama_index.core import QueryBundle

from roi_qdrant import ImageError, ImageIndex, Words
from roi_qdrant.integrations import haystack, langchain, llamaindex
from tests.colour_words import ColourWords, cell_box, colour_records
from tests.photos import save, scene

OURS_ALONE = {"share": 1}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with ImageIndex.open(tmp_path_factory.mktemp("store"), profile=["visual", ColourWords()]) as index:
        index.ingest(colour_records(), workers=0)
        yield index


def test_langchain(index):
    found = langchain.RegionRetriever(index=index, k=5, words=True).invoke("red")
    assert (found[0].id, found[0].metadata["roi"]["box"]) == ("red", [*cell_box((3, 0))])
    reranker = langchain.RegionReranker(index=index, words=True, rerank_kwargs=OURS_ALONE)
    assert reranker.compress_documents(found, "blue")[0].id == "blue"
    with pytest.raises(ImageError):
        langchain.RegionRetriever(index=index).invoke("red")


def test_llamaindex(index, tmp_path):
    retriever = llamaindex.RegionRetriever(index, words=True)
    found = retriever.retrieve("red")
    assert found[0].node_id == "red" and not llamaindex.RegionRetriever(index).retrieve("red")
    reranker = llamaindex.RegionReranker(index=index, words=True, rerank_kwargs=OURS_ALONE)
    assert reranker.postprocess_nodes(found, query_str="blue")[0].node_id == "blue"
    photo = save(scene(3), tmp_path / "photo.png")
    both = retriever.retrieve(QueryBundle("red", image_path=str(photo)))
    assert [one.score for one in both] == [hit.score for hit in index.search([photo, Words("red")])]


def test_haystack(index):
    pipeline = Pipeline()
    pipeline.add_component("retriever", haystack.RegionRetriever(index))
    pipeline.add_component("reranker", haystack.RegionReranker(index, rerank_kwargs=OURS_ALONE))
    pipeline.connect("retriever.documents", "reranker.documents")
    done = pipeline.run({"retriever": {"words": "red"}, "reranker": {"words": "blue"}}, {"retriever"})
    assert [done[name]["documents"][0].id for name in ("retriever", "reranker")] == ["red", "blue"]
