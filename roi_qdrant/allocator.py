"""Importing this keeps the few megabytes that each image or search needs from being faulted in afresh.

glibc hands freed memory back to the system once it is twice the largest block freed so far, and getting it
again can cost as much as the work itself. Freeing one large, untouched block raises that limit.
"""

import numpy as np

np.empty(16 << 20, np.uint8)
