"""Which URLs may be fetched, and within what bounds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.fetching.urls import masked, with_urls

PORTS = {"http": 80, "https": 443}
BUCKETS = ("s3", "gs", "az")
_AS_WRITTEN = "%/:=&?~+!$,;'@()*[]"  # a signature covers the URL's exact spelling
_BOUNDS = {"max_bytes": (1, 1 << 30), "timeout": (0.01, 3600), "retries": (0, 10), "parallel": (1, 512)}


class Address(NamedTuple):
    """A URL, read once: the same parts are checked and then asked for."""

    scheme: str
    host: str
    port: int | None
    path: str  # as it is sent; in a bucket, the key as it is
    query: str = ""
    login: str | None = None  # user:password

    @classmethod
    def of(cls, url: str) -> Address:
        scheme, _, rest = url.partition("://")
        if (scheme := scheme.lower()) in BUCKETS:
            bucket, _, key = rest.partition("/")
            return cls(scheme, bucket, None, f"/{key}")._checked(url)
        if scheme not in PORTS:
            raise ImageError(f"a URL begins with one of {', '.join((*PORTS, *BUCKETS))}", masked(url))
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port or PORTS[scheme]
            path, query = (quote(one, _AS_WRITTEN) for one in (parts.path or "/", parts.query))
        except ValueError:
            raise ImageError("not a valid URL", masked(url)) from None
        login = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else None
        return cls(scheme, host, port, path, query, login)._checked(url)

    def _checked(self, url: str) -> Address:
        if not re.fullmatch(r"[\w.:-]+", self.host):
            raise ImageError("not a valid URL", masked(url))
        # However a server may read it, even through proxies that each decode it once.
        if re.search(r"[/\\]\.\.\s*([/\\;?#\0]|$)", unquote(unquote(unquote(self.path)))):
            raise ImageError("a URL may not climb out of a folder by `..`", masked(url))
        return self

    def holds(self, other: Address) -> bool:
        folder, steps = ([*map(unquote, path.split("/"))] for path in (self.path.rstrip("/"), other.path))
        return self[:3] == other[:3] and steps[: len(folder)] == folder


@dataclass(frozen=True)
class UrlAccess:
    """The prefixes under which images may be fetched, and the bounds on each fetch."""

    prefixes: str | Sequence[str]
    max_bytes: int = 32_000_000
    timeout: float = 30  # seconds for one try, with its redirects and its whole body
    retries: int = 2
    parallel: int = 64

    def __post_init__(self) -> None:
        prefixes = [self.prefixes] if isinstance(self.prefixes, str) else self.prefixes
        if not (isinstance(prefixes, list | tuple) and all(isinstance(one, str) for one in prefixes)):
            raise InputError(
                "the allowed URLs are a list of prefixes, like ['https://cdn.example.com/photos/']"
            )
        object.__setattr__(self, "prefixes", tuple(prefixes))
        for prefix in prefixes:
            if re.search(r"[?#*]|//[^/]*@", prefix):
                raise InputError(f"{masked(prefix)}: a prefix holds no query, password or wildcard")
        self._addresses  # noqa: B018 - a bad prefix is reported now
        for name, (least, most) in _BOUNDS.items():
            value: Any = getattr(self, name)
            is_number = isinstance(value, Real if name == "timeout" else Integral)
            if not (is_number and least <= value <= most):
                raise InputError(f"{name} must be a number from {least} to {most:,}, not {value!r}")

    @classmethod
    def of(cls, given: AllowedUrls) -> UrlAccess | None:
        access = given if isinstance(given, UrlAccess | None) else cls(given)
        return access if access and access.prefixes else None

    @cached_property
    def _addresses(self) -> list[Address]:
        return [*map(Address.of, self.prefixes)]

    def address(self, url: str) -> Address:
        """Or an `ImageError`, if it may not be fetched."""
        address = Address.of(url)
        if not any(prefix.holds(address) for prefix in self._addresses):
            raise ImageError("the URL is not under an allowed prefix", masked(url))
        return address

    def allows(self, url: str) -> bool:
        try:
            return bool(self.address(url))
        except ImageError:
            return False

    def without_secrets(self, metadata: Any) -> Any:
        """Other URLs, such as a link to a product's page, are the user's data and stay whole."""
        return with_urls(
            metadata, lambda url: shown if (shown := masked(url)) == url or self.allows(url) else url
        )


AllowedUrls = str | Sequence[str] | UrlAccess | None
