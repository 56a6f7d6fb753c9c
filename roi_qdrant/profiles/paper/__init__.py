"""The `paper` part: both papers as printed. docs/papers.md links each formula to its function.

A (Wang, Yang and Hu 2006) is `regions`, `descriptor` and `similarity`.
B (Huang and Jin 2011) is `maps`, which are made from `channels` and `texture`, then `vector` and `distance`.
"""

from roi_qdrant.profiles.paper.profile import PaperProfile

__all__ = ["PaperProfile"]
