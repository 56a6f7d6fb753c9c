"""What an ingest did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roi_qdrant.models import ImageId


class Failure(NamedTuple):
    path: str  # or the id of an image that has no file
    reason: str


@dataclass
class IngestReport:
    added: int = 0
    updated: int = 0  # edited, moved, or given other metadata
    unchanged: int = 0
    missing: int = 0  # stored, and now gone
    pruned: int = 0  # missing, and deleted from the index
    failed: list[Failure] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # files of other kinds, by extension
    unmatched: list[str] = field(default_factory=list)  # names in the metadata table that no file has
    new_ids: list[ImageId] = field(
        default_factory=list, repr=False
    )  # of the images added by ingest or attach

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"failed": [failure._asdict() for failure in self.failed]}
