"""`ImageIndex`, the one facade."""

from roi_qdrant.index.reading import Reading
from roi_qdrant.index.writing import Writing


class ImageIndex(Reading, Writing):
    """A collection of images in Qdrant. Threads may share one; its writers take turns."""
