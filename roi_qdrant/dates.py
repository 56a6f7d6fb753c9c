"""Dates as text."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

# Only forms that every engine reads as a date.
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?(Z|[-+]\d\d:\d\d)?)?)?", re.ASCII)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_date(value: Any) -> bool:
    if isinstance(value, str) and _DATE.fullmatch(value):
        with suppress(ValueError):
            return bool(datetime.fromisoformat(value))
    return False
