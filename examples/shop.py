"""Name the products in a customer's photo: python examples/shop.py CATALOGUE PHOTO.jpg

CATALOGUE holds the pictures and `products.csv`, with the columns file, sku and title.
"""

import sys

from roi_qdrant import ImageIndex

catalogue, photo = sys.argv[1:]

with ImageIndex.open("shop-store", profile="semantic+keypoints") as index:
    index.ingest(catalogue, metadata=f"{catalogue}/products.csv")
    objects = index.search_objects(photo, limit=3, group_by="sku")

sold = {hits[0].group: (hits[0], box) for box, hits in objects[::-1] if hits and hits[0].verified}
for sku, (hit, box) in sold.items():
    print(f"We sell this: {hit.metadata['title']} ({sku}), at {box} in your photo.")
if not sold:
    print("We do not sell this. Perhaps:", *(hit.metadata["title"] for hit in objects[0].hits), sep="\n  ")
