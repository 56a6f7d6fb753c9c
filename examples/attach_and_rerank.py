"""Re-rank the results of a query that you already have.

python examples/attach_and_rerank.py PHOTOS QUERY.jpg
"""

from their_stack import arguments, embed, shop

from roi_qdrant import ImageIndex

photos, query = arguments()
client = shop(photos)

with ImageIndex.open(client) as index:
    index.attach("products", path_key="image", root=photos)  # once, and again when the products change

    found = client.query_points("products", query=embed(query), limit=200)
    for hit in index.rerank(query, found, limit=5):
        print(f"{hit.score:.3f}", hit.metadata["image"], hit.box, hit.host_score, hit.region_score)
