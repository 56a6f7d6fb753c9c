"""Tables as people save them: CSV, TSV, an Excel workbook, JSON Lines or a JSON array."""

from roi_qdrant.tables.metadata import MetadataRow, read_metadata
from roi_qdrant.tables.reading import read_table
from roi_qdrant.tables.rows import Row

__all__ = ["MetadataRow", "Row", "read_metadata", "read_table"]
