"""Fuse your own Qdrant query with region candidates. Your filter binds every hit.

python examples/hybrid_search.py PHOTOS QUERY.jpg
"""

from qdrant_client import models
from their_stack import arguments, embed, shop

from roi_qdrant import ImageIndex

photos, query = arguments()
in_stock = models.Filter(must=models.FieldCondition(key="in_stock", match=models.MatchValue(value=True)))

with ImageIndex.open(shop(photos)) as index:
    index.attach("products", path_key="image", root=photos)

    for hit in index.hybrid(query, limit=5, fusion="rrf", query=embed(query), query_filter=in_stock):
        print(f"{hit.score:.3f}", hit.metadata["image"], hit.box, f"in_stock={hit.metadata['in_stock']}")
