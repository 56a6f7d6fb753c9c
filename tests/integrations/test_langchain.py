"""LangChain chains on a collection that `QdrantVectorStore` wrote."""

from tests.frameworks import COUNT, NAMES, vector_of

# isort: split
import asyncio

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_qdrant import QdrantVectorStore

from roi_qdrant import ImageError, ImageIndex, ImageRecord
from roi_qdrant.integrations.langchain import RegionReranker, RegionRetriever
from roi_qdrant.integrations.shared import needs_extra


class ByName(Embeddings):
    def embed_documents(self, texts):
        return [*map(vector_of, texts)]

    def embed_query(self, text):
        return vector_of(text)


@pytest.fixture(scope="module")
def store(module_address):
    documents = [Document(name, metadata={"image": name, "shop": n % 2}) for n, name in enumerate(NAMES)]
    return QdrantVectorStore.from_documents(documents, ByName(), collection_name="products", **module_address)


@pytest.fixture(scope="module")
def index(store, shared_photos):
    with ImageIndex.open(store.client) as index:
        assert index.attach("products", "metadata.image", shared_photos, workers=0).added == COUNT
        yield index


def names(documents):
    return [document.page_content for document in documents]


def test_the_reranker_follows_a_text_query(store, index, shared_photos):
    theirs = store.as_retriever(search_kwargs={"k": COUNT})
    reranker = RegionReranker(index=index, top_n=3, rerank_kwargs={"share": 1})
    compressor = reranker.for_image(shared_photos / "004.jpg")
    chain = ContextualCompressionRetriever(base_retriever=theirs, base_compressor=compressor)
    found = chain.invoke("a chair")
    assert names(theirs.invoke("a chair")) == NAMES
    assert (len(found), found[0].page_content, found[0].metadata["shop"]) == (3, "004.jpg", 0)
    assert len(found[0].metadata["roi"]["box"]) == 4
    assert all(one.metadata["roi"]["region_score"] is not None for one in found)
    assert asyncio.run(chain.ainvoke("a chair")) == found
    with pytest.raises(ImageError, match="a chair"):
        reranker.compress_documents(found, "a chair")


def test_no_document_is_dropped_or_changed(store, index, shared_photos):
    found = store.similarity_search("a chair", COUNT)
    given = [*found, Document("no id"), Document("not indexed", id="x"), found[4].model_copy()]
    reranker = RegionReranker(index=index, rerank_kwargs={"share": 1})
    ordered = reranker.compress_documents(given, str(shared_photos / "004.jpg"))
    assert names(ordered)[:2] == ["004.jpg"] * 2
    assert sorted(names(ordered)) == sorted(names(given))
    assert not any("roi" in one.metadata for one in given)
    assert reranker.compress_documents([], str(shared_photos / "004.jpg")) == []


def test_the_retriever_returns_their_documents(store, index, shared_photos):
    retriever, query = RegionRetriever(index=index, k=2), shared_photos / "003.jpg"
    best, _ = retriever.invoke(query.read_bytes())
    assert best.metadata == {"image": "003.jpg", "shop": 1, "_id": best.id, "roi": best.metadata["roi"]}
    assert names(store.get_by_ids([best.id])) == names([best]) == ["003.jpg"]
    chain = retriever.bind(where="metadata.shop=0", k=COUNT) | names | sorted
    assert chain.invoke(str(query)) == asyncio.run(chain.ainvoke(str(query))) == NAMES[::2]


def test_an_index_of_our_own_with_ids_and_scores_from_metadata(tmp_path, shared_photos):
    query = str(shared_photos / NAMES[1])
    with ImageIndex.open(tmp_path) as index:
        index.ingest([ImageRecord(shared_photos / name, name, {"a": 1}) for name in NAMES[:2]], workers=0)
        best = RegionRetriever(index=index).invoke(query)[0]
        chunks = [Document(name, metadata={"photo": name, "s": 0.9 - n}) for n, name in enumerate(NAMES[:2])]
        reranker = RegionReranker(index=index, id_key="photo", score_key="s", rerank_kwargs={"share": 1})
        ordered = reranker.compress_documents(chunks, query)
    assert (best.page_content, best.id, best.metadata["a"]) == (query, NAMES[1], 1)
    assert (names(ordered), ordered[1].metadata["roi"]["host_score"]) == (NAMES[1::-1], 0.9)


def test_a_misplaced_filter_is_an_error(index):
    with pytest.raises(ValueError, match="filter"):
        RegionRetriever(index=index, filter={"must": []})


def test_a_missing_framework_names_its_extra():
    with (
        pytest.raises(ImportError, match=r"no_such_framework.*\[langchain\] extra"),
        needs_extra("langchain"),
    ):
        import no_such_framework  # noqa: F401


def test_a_calls_options_win_and_the_others_stay(index, shared_photos):
    query, box = str(shared_photos / "003.jpg"), (10, 10, 60, 50)
    for name in ("k", "limit"):
        retriever = RegionRetriever(index=index, search_kwargs={name: 3})
        assert (len(retriever.invoke(query)), len(retriever.invoke(query, k=2))) == (3, 2)
    reranker = RegionReranker(index=index, rerank_kwargs={"box": box, "limit": 1})
    assert reranker.for_image(query).rerank_kwargs["box"] == box
    assert len(reranker.compress_documents(retriever.invoke(query), query)) == 1


def test_a_document_that_now_names_another_image_is_not_scored_by_the_old_one(store, index, shared_photos):
    first, second = store.similarity_search("a chair", 2)
    first.metadata["image"] = "another tenant.jpg"
    found = RegionReranker(index=index).compress_documents([first, second], str(shared_photos / "000.jpg"))
    assert {one.page_content: one.metadata["roi"]["path"] is None for one in found} == {
        NAMES[0]: True,
        NAMES[1]: False,
    }
