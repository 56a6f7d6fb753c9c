"""Store ids and metadata with images, and filter on them and on regions.

python examples/metadata_and_filters.py PHOTOS QUERY.jpg
"""

import tempfile

from their_stack import arguments, photos_in

from roi_qdrant import ImageIndex, ImageRecord, RegionFilter

photos, query = arguments()
records = [
    ImageRecord(path, id=f"sku-{n}", metadata={"price": 10 * n, "title": "lamp" if n % 2 else "oak chair"})
    for n, path in enumerate(photos_in(photos).values())
]
searches = {
    "cheap": {"where": "price<=10"},
    "lamps": {"filter": {"must": [{"key": "title", "match": {"any": ["lamp", "lantern"]}}]}},
    "with text": {"text": "chairs"},
    "large and on the left": {"regions": RegionFilter(min_area=0.1, within=(0, 0, 0.5, 1))},
}

with tempfile.TemporaryDirectory() as store, ImageIndex.open(store) as index:
    index.ingest(records)
    for name, options in searches.items():
        print(f"{name}:", *(hit.id for hit in index.search(query, limit=5, **options)))
