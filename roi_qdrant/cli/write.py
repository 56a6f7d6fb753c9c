"""The commands that fill an index: `ingest`, `attach`, `reindex` and `copy`."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roi_qdrant.cli.options import AsJson, ProfileName, Prune, RayAddress, Source, WorkerCount
from roi_qdrant.cli.output import finish_report
from roi_qdrant.cli.target import Target, check_source
from roi_qdrant.cli.urls import with_url_access

if TYPE_CHECKING:
    from roi_qdrant import UrlAccess


def _results_only() -> AbstractContextManager[object]:
    """Ray prints its news on standard output, where it would spoil the JSON."""
    return redirect_stdout(sys.stderr)


@with_url_access
def ingest(
    target: Target,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Folders and image files.")
    ] = None,
    profile: ProfileName = None,
    metadata: Annotated[
        Path | None, typer.Option(help="A CSV, Excel or JSON Lines table with a row an image.")
    ] = None,
    text_field: Annotated[
        list[str] | None,
        typer.Option(help="A field for `search --text`. Repeatable.", show_default="all text"),
    ] = None,
    prune: Prune = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    as_json: AsJson = False,
    allow_urls: UrlAccess | None = None,
) -> None:
    """Index folders of images. Run it again to catch up with changes."""
    from roi_qdrant.ingest.sources import check_roots
    from roi_qdrant.ingest.table import MetadataTable

    # Both before the index is created, so that a typo leaves nothing behind.
    if not (paths or (metadata and allow_urls)):
        raise typer.BadParameter("give folders or files, or --metadata with --allow-url", param_hint="PATH")
    check_roots(paths or ())
    table = MetadataTable(metadata) if metadata else None
    with _results_only(), target.open(profile, create=True) as index:
        report = index.ingest(
            paths or None,
            allow_urls=allow_urls,
            metadata=table,
            text_fields=text_field,
            prune=prune,
            workers=workers,
            ray=ray or False,
            progress=True,
        )
    finish_report(report, as_json)


@with_url_access
def attach(
    target: Target,
    host: Annotated[str, typer.Argument(metavar="THEIR_COLLECTION", help="It is only ever read.")],
    path_key: Annotated[
        str, typer.Option(help="The payload key of the images' paths, like meta.image or images[].")
    ],
    root: Annotated[Path | None, typer.Option(help="The folder that holds the images.")] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Only this point; if deleted, it is removed. Repeatable.")
    ] = None,
    ids_from: Annotated[
        typer.FileText | None,
        typer.Option(
            metavar="FILE", encoding="utf-8-sig", errors="replace", help="As --id: one on each line."
        ),
    ] = None,
    source: Source = None,
    profile: ProfileName = None,
    prune: Prune = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    as_json: AsJson = False,
    allow_urls: UrlAccess | None = None,
) -> None:
    """Index the images of an existing Qdrant collection, under its point ids."""
    check_source(source, target)
    if not (root or allow_urls):
        raise typer.BadParameter(
            "give the images' folder, or their URLs' prefix as --allow-url", param_hint="--root"
        )
    chosen = [*(ids or ()), *ids_from.read().split()] if ids_from else ids or None
    with _results_only(), target.open(profile, create=True) as index:
        report = index.attach(
            host,
            path_key,
            root,
            ids=chosen,
            allow_urls=allow_urls,
            client=source,
            prune=prune,
            workers=workers,
            ray=ray or False,
            progress=True,
        )
    finish_report(report, as_json)


def reindex(
    target: Target,
    profile: ProfileName = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Finish even if some images cannot be read again.")
    ] = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild an index under another profile, keeping ids and metadata."""
    with _results_only(), target.open() as index:
        report = index.reindex(
            profile, skip_unreadable=skip_unreadable, workers=workers, ray=ray or False, progress=True
        )
    finish_report(report, as_json)


def copy(
    target: Target,
    destination: Annotated[str, typer.Argument(metavar="TO", help="A folder or a Qdrant URL.")],
    to_collection: Annotated[
        str | None, typer.Option(help="The copy's name.", show_default="the same")
    ] = None,
    prune: Annotated[bool, typer.Option("--prune", help="Delete the images that only the copy has.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy an index between a folder and a server, without extracting again."""
    with target.open() as index:
        report = index.copy(destination, to_collection or target.collection, prune=prune, progress=True)
    finish_report(report, as_json)
