"""Values from NumPy, pandas and the standard library, as JSON can hold them."""

import math
import os
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np


def plain_value(value: Any) -> Any:
    """For `json.dumps(default=...)`. A missing value becomes NaN."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return math.nan
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item() or math.nan
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, UUID | os.PathLike):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a value of the type {type(value).__name__}")
