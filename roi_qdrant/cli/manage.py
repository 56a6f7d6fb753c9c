"""The `info` and `remove` commands."""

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
