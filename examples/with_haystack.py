"""Re-rank in a Haystack pipeline. Also needs qdrant-haystack.

python examples/with_haystack.py PHOTOS QUERY.jpg
"""

from haystack import Document, Pipeline
from haystack_integrations.components.retrievers.qdrant import QdrantEmbeddingRetriever
from haystack_integrations.document_stores.qdrant import QdrantDocumentStore
from their_stack import DIMENSIONS, arguments, embed, photos_in

from roi_qdrant import ImageIndex
from roi_qdrant.integrations.haystack import RegionReranker, RegionRetriever

photos, query = arguments()
store = QdrantDocumentStore(":memory:", index="products", embedding_dim=DIMENSIONS, progress_bar=False)
store.write_documents(
    [Document(meta={"file_path": name}, embedding=embed(path)) for name, path in photos_in(photos).items()]
)

# With a server, give its URL here: only a store in memory has no other way in than its own client.
with ImageIndex.open(store._client) as index:
    index.attach("products", path_key="meta.file_path", root=photos)

    pipeline = Pipeline()
    pipeline.add_component("retriever", QdrantEmbeddingRetriever(store, top_k=200))
    pipeline.add_component("reranker", RegionReranker(index, top_k=3))
    pipeline.connect("retriever.documents", "reranker.documents")
    reranked = pipeline.run({"query_embedding": embed(query), "image": query})["reranker"]["documents"]

    for document in (*reranked, *RegionRetriever(index, top_k=3).run(query)["documents"]):
        print(f"{document.score:.3f}", document.meta["file_path"], document.meta["roi"]["box"])
