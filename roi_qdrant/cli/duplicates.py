"""The `duplicates` command."""

from pathlib import Path
from typing import Annotated

import typer

from roi_qdrant.cli.options import AsJson, FilterJson, Where, WorkerCount, parse_filters
from roi_qdrant.cli.output import Unreadable, image_text, show, show_json, tell
from roi_qdrant.cli.pictures import picture_path, save_groups
from roi_qdrant.cli.target import Target


def duplicates(
    target: Target,
    new: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH", help="Files or folders to check against the index. None: the whole index."
        ),
    ] = None,
    where: Where = None,
    filter: FilterJson = None,
    sheet: Annotated[Path | None, typer.Option(metavar="OUT.png", help="Draw the groups.")] = None,
    workers: WorkerCount = None,
    as_json: AsJson = False,
) -> None:
    """List the groups of copies of one picture, the best first. Nothing is deleted."""
    sheet, unreadable = picture_path(sheet, "--sheet"), Unreadable()
    with target.open() as index:
        groups = index.duplicates(
            new or None,
            parse_filters(filter),
            where=where,
            workers=workers,
            progress=True,
            unreadable=unreadable,
        )
        drawn = save_groups(index, groups, sheet) if sheet and groups else len(groups)
    for number, group in enumerate(groups, 1):
        if as_json:
            show_json({"group": number, "images": [one.as_json() for one in group]})
            continue
        show(f"Group {number}:")
        for one in group:
            size, name = "{}x{}".format(*one.size), image_text(one.id, one.path, one.page, one.metadata)
            show(f"  {one.relation:22} {size:>10}  {name}" + "  (new)" * (one.id is None))
    tell(f"groups: {len(groups):,}; spare copies: {sum(len(group) - 1 for group in groups):,}")
    if drawn < len(groups):
        tell(f"the sheet holds the first {drawn:,} groups")
    unreadable.finish()
