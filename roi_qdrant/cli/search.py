"""The `search` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roi_qdrant.cli.options import (
    AsJson,
    BoxText,
    Explain,
    FilterJson,
    WeightsText,
    Where,
    as_option,
    four_numbers,
    parse_box,
    parse_filters,
    parse_weights,
)
from roi_qdrant.cli.output import SOME_UNREADABLE, show, show_hits, show_json, tell
from roi_qdrant.cli.pictures import Sheet, picture_path
from roi_qdrant.cli.target import Target
from roi_qdrant.errors import ImageError
from roi_qdrant.search.options import with_options

if TYPE_CHECKING:
    from roi_qdrant.search.hits import Hit


def _finer(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Finer control", **settings)


@with_options("search", as_option)
def search(
    target: Target,
    images: Annotated[list[str] | None, typer.Argument(metavar="IMAGE", help="Each is a query.")] = None,
    box: BoxText = None,
    limit: Annotated[int, typer.Option(min=1, help="Hits for each query.")] = 10,
    where: Where = None,
    filter: FilterJson = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="A stored image as a query. Repeatable.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the hits and their boxes.")
    ] = None,
    explain: Explain = False,
    as_json: AsJson = False,
    together: Annotated[bool, _finer("Make one query of all the examples.", "--together")] = False,
    unlike: Annotated[list[str] | None, _finer("An image to keep away from. Repeatable.")] = None,
    unlike_id: Annotated[list[str] | None, _finer("A stored image to keep away from. Repeatable.")] = None,
    weights: WeightsText = None,
    min_area: Annotated[float, _finer("Match only regions of this share of their image.", min=0, max=1)] = 0,
    within: Annotated[
        str | None, _finer("Match only regions centred here, in fractions.", metavar="X,Y,W,H")
    ] = None,
    profile: Annotated[str | None, _finer("The index's profile, with other scoring parameters.")] = None,
    **options: Any,
) -> None:
    """Find the images most like an image, or like a box in it."""
    text = options["text"]
    if not (images or ids or text):
        raise typer.BadParameter("give an image, --id or --text")
    sheet = picture_path(sheet, "--sheet")
    area, zone = parse_box(box), four_numbers(within, "--within")
    from roi_qdrant import RegionFilter, Stored

    options |= {
        "filter": parse_filters(filter),
        "where": where,
        "negative": [*(unlike or ()), *map(Stored, unlike_id or ())],
        "weights": parse_weights(weights),
        "regions": RegionFilter(min_area, zone) if min_area or zone else None,
    }
    examples = [*(images or ()), *map(Stored, ids or ())]
    queries = [examples] if together or not examples else [[example] for example in examples]
    drawn = Sheet()
    unreadable = False
    with target.open(profile) as index:
        for query in queries:
            names = [str(one.id) if isinstance(one, Stored) else str(one) for one in query] or [text or ""]
            try:
                hits = index.search([*query], area, limit, **options)
            except ImageError as error:
                if len(queries) == 1:
                    raise
                tell(f"could not read {error}")
                unreadable = True
                continue
            _print(names, hits, as_json, explain, heading=len(queries) > 1)
            if sheet:
                drawn.add(index, query, " + ".join(names), area, hits)
    if sheet:
        drawn.save(sheet)
    if unreadable:
        raise typer.Exit(SOME_UNREADABLE)


def _print(names: list[str], hits: "list[Hit]", as_json: bool, explain: bool, heading: bool) -> None:
    if as_json:
        for hit in hits:
            show_json({"query": names[0] if len(names) == 1 else names} | hit.as_json(matches=explain))
        return
    if heading:
        show(f"{names[0]}:")
    if hits:
        show_hits(hits, explain)
    else:
        tell("no hits")
