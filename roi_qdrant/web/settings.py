"""What a service allows, and how much of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roi_qdrant.errors import InputError
from roi_qdrant.store.scope import Scope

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
    bound_keys: Mapping[str, Any] = field(
        default_factory=dict, repr=False
    )  # each with the filter that it sees
    allow_hybrid: bool = False  # whether requests may query the attached collection
    source: Any = field(default=None, repr=False)  # its URL or client, unless it is on the index's own server

    @property
    def has_key(self) -> bool:
        return self.key is not None or bool(self.bound_keys)

    def __post_init__(self) -> None:
        for key in (*self.bound_keys, *([] if self.key is None else [self.key])):
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError("a service's key must be printable ASCII without spaces, to fit in a header")
        if self.key in self.bound_keys:
            raise InputError("the key that sees every image is also bound to a filter: give each its own")
        for number, filter in enumerate(self.bound_keys.values(), 1):
            try:
                Scope(filter)
            except InputError as error:
                raise InputError(f"bound key {number}: {error}") from None
        for host in self.hosts:
            if not re.fullmatch(r"[A-Za-z0-9._-]+", host):
                raise InputError(f"a host is a name like search.example.com, without a port, not {host!r}")


def read_keys(path: Path) -> dict[str, str]:
    """Each line holds a key, a space, and a filter as JSON. No message shows a key."""
    try:
        lines = path.expanduser().read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    keys: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            key, *filter = line.split(maxsplit=1)
            if not filter or key in keys:
                problem = (
                    "its key is on an earlier line too" if filter else "write a key, a space and a filter"
                )
                raise InputError(f"{path}, line {number}: {problem}")
            keys[key] = filter[0]
    if not keys:
        raise InputError(f"{path} holds no key")
    return keys
