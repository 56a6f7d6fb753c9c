"""The `serve` command."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from roi_qdrant.cli.options import AsJson, ProfileName, Source
from roi_qdrant.cli.output import show_json, tell
from roi_qdrant.cli.target import Target, check_source


def _limit(help: str) -> Any:
    return typer.Option(help=help, min=1, rich_help_panel="Limits")


def serve(
    target: Target,
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs a key in $ROI_QDRANT_SERVE_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to. Repeatable.")
    ] = None,
    allow_write: Annotated[
        bool, typer.Option("--allow-write", help="Let clients add and remove images.")
    ] = False,
    uploads: Annotated[Path, typer.Option(metavar="DIR", help="Where added images are kept.")] = Path(
        "roi-qdrant-uploads"
    ),
    keys: Annotated[
        Path | None, typer.Option(metavar="FILE", help="On each line a key, and the filter that binds it.")
    ] = None,
    allow_hybrid: Annotated[
        bool, typer.Option("--allow-hybrid", help="Let clients query the attached collection.")
    ] = False,
    source: Source = None,
    profile: ProfileName = None,
    access_log: Annotated[bool, typer.Option("--access-log", help="Print a line for each request.")] = False,
    as_json: AsJson = False,
    max_megabytes: Annotated[int, _limit("Of one request.")] = 32,
    max_megapixels: Annotated[int, _limit("Of one request's images together.")] = 64,
    max_pending: Annotated[int, _limit("Requests running or waiting; more get 429.")] = 64,
    threads: Annotated[int | None, _limit("Searches at once. By default one a core, up to four.")] = None,
) -> None:
    """Serve an HTTP API, and a page where you drag a box and see what matches."""
    from roi_qdrant.web.server import listen, prepare, url_of
    from roi_qdrant.web.settings import KEY_VARIABLE, Settings, read_keys

    if allow_hybrid:
        check_source(source, target)
    settings = Settings(
        key=os.environ.get(KEY_VARIABLE, "").strip() or None,
        hosts=[*(allow_host or ()), *([] if ":" in host else [host])],
        uploads=uploads if allow_write else None,
        max_bytes=max_megabytes * 10**6,
        max_pixels=max_megapixels * 10**6,
        max_pending=max_pending,
        threads=threads,
        bound_keys=read_keys(keys) if keys else {},
        allow_hybrid=allow_hybrid,
        source=source,
    )
    with (
        listen(host, port, has_key=settings.has_key) as listener,
        target.open(profile, create=allow_write) as index,
    ):
        server, url = prepare(index, settings, access_log=access_log), url_of(listener)
        access = ("writable" if allow_write else "read-only") + (", key required" if settings.has_key else "")
        tell(f"serving at {url} ({access}); Ctrl-C stops")
        if as_json:
            show_json({"url": url})
            typer.echo(nl=False)  # flushes, for a script that waits for the line
        server.run([listener])
