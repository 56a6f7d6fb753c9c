"""Re-rank a LlamaIndex retriever's nodes. Also needs llama-index-vector-stores-qdrant.

python examples/with_llamaindex.py PHOTOS QUERY.jpg
"""

from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.schema import ImageNode, QueryBundle
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import QdrantClient
from their_stack import DIMENSIONS, arguments, embed, photos_in

from roi_qdrant import ImageIndex
from roi_qdrant.integrations.llamaindex import RegionReranker, RegionRetriever

photos, query = arguments()
store = QdrantVectorStore("products", client=QdrantClient(":memory:"))
store.add([ImageNode(image_path=name, embedding=embed(path)) for name, path in photos_in(photos).items()])
theirs = VectorStoreIndex.from_vector_store(store, MockEmbedding(DIMENSIONS)).as_retriever(
    similarity_top_k=200
)

with ImageIndex.open(store.client) as index:
    index.attach("products", path_key="_node_content.image_path", root=photos)

    bundle = QueryBundle("", image_path=query, embedding=embed(query))
    reranked = RegionReranker(index=index, top_n=3).postprocess_nodes(theirs.retrieve(bundle), bundle)
    for found in (*reranked, *RegionRetriever(index, similarity_top_k=3).retrieve(bundle)):
        print(f"{found.score:.3f}", found.node.image_path, found.metadata["roi"]["box"])
