"""Re-rank a LangChain retriever's documents. Also needs langchain-qdrant and langchain-classic.

python examples/with_langchain.py PHOTOS QUERY.jpg
"""

from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_qdrant import QdrantVectorStore
from qdrant_client import QdrantClient
from their_stack import VECTORS, arguments, embed, photos_in

from roi_qdrant import ImageIndex
from roi_qdrant.integrations.langchain import RegionReranker, RegionRetriever


class ImageEmbeddings(Embeddings):
    def embed_query(self, text: str) -> list[float]:
        return embed(text)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [*map(embed, texts)]


photos, query = arguments()
documents = [Document(str(path), metadata={"image": name}) for name, path in photos_in(photos).items()]
client = QdrantClient(":memory:")
client.create_collection("products", VECTORS)
store = QdrantVectorStore(client, "products", ImageEmbeddings(), validate_collection_config=False)
store.add_documents(documents)

with ImageIndex.open(client) as index:
    index.attach("products", path_key="metadata.image", root=photos)

    reranked = ContextualCompressionRetriever(
        base_retriever=store.as_retriever(search_kwargs={"k": 200}),
        base_compressor=RegionReranker(index=index, top_n=3),
    )
    for retriever in (reranked, RegionRetriever(index=index, k=3)):
        for document in retriever.invoke(query):
            roi = document.metadata["roi"]
            print(f"{roi['score']:.3f}", document.metadata["image"], roi["box"])
