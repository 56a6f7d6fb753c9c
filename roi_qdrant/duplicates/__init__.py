"""Groups of copies, in an index or between new files and an index."""

from roi_qdrant.duplicates.grouping import Duplicate, find_duplicates

__all__ = ["Duplicate", "find_duplicates"]
