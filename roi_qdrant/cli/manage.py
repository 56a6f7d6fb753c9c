"""The `info`, `remove`, `check` and `drop` commands."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from roi_qdrant.cli.options import AsJson, FilterJson, Where, parse_filters
from roi_qdrant.cli.output import show, show_json
from roi_qdrant.cli.target import Target


def info(target: Target, as_json: AsJson = False) -> None:
    """Say what an index holds."""
    with target.open() as index:
        facts = asdict(index.info())
    if as_json:
        show_json(facts)
        return
    facts["fields"] = {name: kind or "mixed" for name, kind in facts["fields"].items()}
    for name, value in facts.items():
        text = ", ".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, dict) else value
        if text not in ("", None):
            show(f"{name.replace('_', ' '):<16} {text}")


def remove(
    target: Target,
    images: Annotated[
        list[str] | None, typer.Argument(metavar="ID|FILE|FOLDER", help="What to remove.")
    ] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="An id, and never a path. Repeatable.")
    ] = None,
    where: Where = None,
    filter: FilterJson = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take images out of an index. Their files stay."""
    if not (images or ids or where or filter):
        raise typer.BadParameter("say what to remove: ids, files, folders, --where or --filter")
    from roi_qdrant import Stored

    named = [*(images or ()), *map(Stored, ids or ())]
    with target.open() as index:
        removed = index.remove(named or None, filter=parse_filters(filter), where=where, dry_run=dry_run)
    if as_json:
        show_json({"removed": removed})
    else:
        show(f"{removed:,} {'would be ' if dry_run else ''}removed")


def check(
    target: Target,
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild whatever the image points allow.")
    ] = False,
    profile: Annotated[
        str | None, typer.Option(help="The index's profile, if the record of it is lost.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read a whole index, and say whether it is sound."""
    from roi_qdrant import ImageIndex

    report = ImageIndex.check(
        target.store,
        target.collection,
        profile,
        repair=repair,
        server=target.server(),
        wait=target.wait,
        progress=True,
    )
    if as_json:
        show_json(asdict(report) | {"sound": report.sound})
    else:
        for line in [*report.faults, *report.repairs] or [f"{report.images:,} images, no fault"]:
            show(line)
    if not report.sound:
        raise typer.Exit(1)


def drop(
    target: Target,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a whole index. Image files stay, and so does an attached collection."""
    with target.open() as index:
        if not yes:
            if not sys.stdin.isatty():
                raise typer.BadParameter("this deletes the whole index, so confirm it", param_hint="--yes")
            facts = index.info()
            question = (
                f"Delete the index {target.collection!r} of {facts.images:,} images in {facts.location}?"
            )
            if not typer.confirm(question, err=True):
                raise typer.Exit(1)
        index.drop()
    if as_json:
        show_json({"dropped": target.collection})
    else:
        show(f"the index {target.collection!r} was deleted")
