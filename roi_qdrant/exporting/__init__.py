"""Hits as files for other tools: a table, or a data set for training a detector."""

from roi_qdrant.exporting.datasets import write_coco, write_yolo
from roi_qdrant.exporting.table import write_csv

__all__ = ["write_coco", "write_csv", "write_yolo"]
