"""Whether one image is a copy of another: the one test behind `duplicates` and `fold_copies`."""

from roi_qdrant.search.copies.kinship import Copies, Kin, Relation, Shot

__all__ = ["Copies", "Kin", "Relation", "Shot"]
