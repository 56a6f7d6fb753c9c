"""The `paper` part: both papers as printed. docs/papers.md links each formula to its function.

A (Wang, Yang and Hu 2006) is `regions`, `descriptor` and `similarity`.
B (Huang and Jin 2011) is `maps`, with `texture` for two kinds of them, then `vector` and its distance.
"""

from roi_qdrant.profiles.paper.profile import PaperProfile as PaperProfile
