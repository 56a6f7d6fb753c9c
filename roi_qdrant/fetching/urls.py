"""A URL as it is compared, and as it is shown: without its password, signature or token."""

import re
from collections.abc import Callable
from typing import Any

UNVERSIONED = "unversioned"
"""The stamp of an image whose server has no way to say whether it has changed."""
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{1,15}://"
_IN_TEXT = re.compile(_SCHEME + r'(?:[^\s"<>\\]|\\u)+')  # \u0026 is how some JSON spells &
# The second form is a password with a slash in it, told from a port by not being a number.
_CREDENTIALS = re.compile(rf"^({_SCHEME})(?:[^/?#]*@|[^/?#:\[]*:(?!\d*(?:[/?#]|$)).*@)", re.DOTALL)
_HARMLESS = re.compile(
    r"(v|ver|version|id|name|file|w|h|width|height|size|format|fm|q|quality|fit|crop|auto|dpr)=[\w.,%-]{0,80}",
    re.IGNORECASE,
)
_SIGNING = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid"
    r"|sig|se|st|skt|ske)=",
    re.IGNORECASE,
)


def is_url(name: object) -> bool:
    return isinstance(name, str) and bool(re.match(_SCHEME, name)) and not name.startswith("file://")


def masked(url: str) -> str:
    """Any value in the query may be a secret, unless it is known to be a size, a version or a name."""
    address, fields = _parts(url)
    shown = [
        one
        if _HARMLESS.fullmatch(one)
        else f"{one.partition('=')[0]}=***"
        if one.partition("=")[2].strip("=")
        else "***"
        for one in fields
    ]
    return _joined(address, shown)


def unsigned(url: str) -> str:
    """What stays the same when a URL is signed afresh. It may still hold a secret."""
    address, fields = _parts(url)
    return _joined(address, [one for one in fields if not _SIGNING.match(one)])


def with_urls(value: Any, change: Callable[[str], str]) -> Any:
    """Text or JSON, with each URL within it changed."""
    if isinstance(value, dict):
        return {name: with_urls(inner, change) for name, inner in value.items()}
    if isinstance(value, list):
        return [with_urls(inner, change) for inner in value]
    if isinstance(value, str) and "://" in value:
        return change(value) if is_url(value) else _IN_TEXT.sub(lambda found: change(found[0]), value)
    return value


def folders_of(url: str) -> list[str]:
    """The URL without its query, and each prefix of that down to the host."""
    steps = _parts(url)[0].rstrip("/").split("/")
    return ["/".join(steps[:length]) for length in range(len(steps), 2, -1)]


def _parts(url: str) -> tuple[str, list[str]]:
    address, _, query = _CREDENTIALS.sub(r"\1", url).partition("#")[0].partition("?")
    return address, query.split("&") if query else []


def _joined(address: str, fields: list[str]) -> str:
    return f"{address}?{'&'.join(fields)}" if fields else address
