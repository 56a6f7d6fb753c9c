"""What a service allows, and how much of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from roi_qdrant.errors import InputError

KEY_VARIABLE = "ROI_QDRANT_SERVE_KEY"


@dataclass(frozen=True)
class Settings:
    key: str | None = field(default=None, repr=False)
    hosts: Sequence[str] = ()  # names that it answers to, besides localhost and IP addresses
    uploads: Path | None = None  # where added images are kept; None makes the service read-only
    max_bytes: int = 32_000_000  # of one request
    max_pixels: int = 64_000_000  # of one request's images together
    max_pending: int = 64  # requests that are running or waiting
    upload_seconds: float = 60
    threads: int | None = None  # that search; None for one a core, up to four

    def __post_init__(self) -> None:
        if self.key is not None and not re.fullmatch(r"[!-~]+", self.key):
            raise InputError("the service's key must be printable ASCII without spaces, to fit in a header")
        for host in self.hosts:
            if not re.fullmatch(r"[A-Za-z0-9._-]+", host):
                raise InputError(f"a host is a name like search.example.com, without a port, not {host!r}")
