"""Images with ids and metadata."""

from roi_qdrant import ImageRecord


def records(photos, count):
    return [
        ImageRecord(photos / f"{n:03}.jpg", n, {"shop": n % 2, "title": "oak chair" if n % 3 else "lamp"})
        for n in range(count)
    ]
