"""The options that say which URLs a command may fetch."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from roi_qdrant.fetching.access import UrlAccess


def _option(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Images at URLs", **settings)


def _access(
    allow_url: Annotated[
        list[str] | None, _option("Fetch images under this prefix. Repeatable.", metavar="PREFIX")
    ] = None,
    fetch_megabytes: Annotated[int, _option("Of one image.", min=1, max=1000)] = UrlAccess.max_bytes // 10**6,
    fetch_timeout: Annotated[float, _option("Seconds for one try.")] = UrlAccess.timeout,
    fetch_retries: Annotated[
        int, _option("How often to repeat a fetch that may yet pass.")
    ] = UrlAccess.retries,
    fetch_parallel: Annotated[int, _option("Fetches at once.")] = UrlAccess.parallel,
) -> UrlAccess | None:
    return UrlAccess.of(
        UrlAccess(allow_url or (), fetch_megabytes * 10**6, fetch_timeout, fetch_retries, fetch_parallel)
    )


def with_url_access(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer these options in place of the command's last parameter, `allow_urls`."""
    shared = inspect.signature(_access).parameters
    *own, _ = inspect.signature(command, annotation_format=Format.FORWARDREF).parameters.values()

    @wraps(command)
    def run(*given: Any, **arguments: Any) -> None:
        access = _access(**{name: arguments.pop(name) for name in shared})
        command(*given, **arguments, allow_urls=access)

    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run
