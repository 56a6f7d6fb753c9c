"""The `search` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roi_qdrant.cli.formats import Answer, Format, Output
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
from roi_qdrant.cli.output import Unreadable, tell
from roi_qdrant.cli.pictures import Sheet, picture_path
from roi_qdrant.cli.target import Target
from roi_qdrant.errors import ImageError
from roi_qdrant.search.options import Options, with_options

if TYPE_CHECKING:
    from roi_qdrant import ImageIndex
    from roi_qdrant.cli.queries import Asked


def _finer(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Finer control", **settings)


@with_options("search", as_option)
def search(
    target: Target,
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="QUERY", help="Each is a query: an image, a folder of them, or words in quotes."
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(help="What the picture should show, alone or beside an image. Repeatable."),
    ] = None,
    box: BoxText = None,
    each_object: Annotated[
        bool, typer.Option("--each-object", help="Search for each thing in the image.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Hits for each query.", show_default="10; all of a list")
    ] = None,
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
    format: Annotated[Format, typer.Option(help="`paths0` is for xargs -0.")] = "text",
    out: Annotated[
        Path | None, typer.Option(help="A new file, or for yolo a new folder, to write to.")
    ] = None,
    label: Annotated[str | None, _finer("One class for every query, in coco and yolo.")] = None,
    together: Annotated[bool, _finer("Make one query of all the examples.", "--together")] = False,
    unlike: Annotated[list[str] | None, _finer("An image to keep away from. Repeatable.")] = None,
    unlike_id: Annotated[list[str] | None, _finer("A stored image to keep away from. Repeatable.")] = None,
    unlike_words: Annotated[list[str] | None, _finer("A description to keep away from. Repeatable.")] = None,
    weights: WeightsText = None,
    min_area: Annotated[float, _finer("Match only regions of this share of their image.", min=0, max=1)] = 0,
    within: Annotated[
        str | None, _finer("Match only regions centred here, in fractions.", metavar="X,Y,W,H")
    ] = None,
    profile: Annotated[str | None, _finer("The index's profile, with other scoring parameters.")] = None,
    **options: Any,
) -> None:
    """Find what is most like an image, a box in it, or some words. With only a filter, list what passes."""
    text, has_example = options["text"], bool(images or ids or words)
    if not (has_example or text or where or filter):
        raise typer.BadParameter("give an image, --id, --words or --text, or --where to list what passes")
    if as_json and format not in ("text", "json"):
        raise typer.BadParameter("give either --json or --format")
    if each_object and (box or together or words or not has_example):
        raise typer.BadParameter("--each-object takes whole images, each on its own")
    output = Output("json" if as_json else format, out and out.expanduser(), explain)
    output.check()
    sheet = picture_path(sheet, "--sheet")
    area, zone = parse_box(box), four_numbers(within, "--within")
    narrowing = {"filter": parse_filters(filter), "where": where}
    if not (has_example or text):
        if area or sheet or unlike or unlike_id or unlike_words or Options(**options) != Options():
            raise typer.BadParameter("those options need a query: give an image, --id, --words or --text")
        with target.open(profile) as index:
            output.records(index.images(limit, **narrowing))
        return

    from roi_qdrant import RegionFilter
    from roi_qdrant.cli.queries import described, examples_in, queries_of, stored

    regions = RegionFilter(min_area, zone) if min_area or zone else None
    options |= narrowing | {"limit": limit or 10, "weights": parse_weights(weights), "regions": regions}
    drawn, unreadable = Sheet(), Unreadable()

    def answers(index: ImageIndex, query: Asked) -> list[Answer]:
        if not each_object:
            return [Answer(query, index.search(query.examples, area, **options))]
        if not (found := index.search_objects(query.examples[0], **options)):
            tell(f"no object was found in {query.name}")
        return [Answer(query, hits, place) for place, hits in found]

    def in_turn(index: ImageIndex, queries: list[Asked]) -> Iterator[Answer]:
        for query in queries:
            try:
                found = answers(index, query)
            except ImageError as error:
                if len(queries) == 1:
                    raise
                unreadable(error)
                continue
            for answer in found if sheet else ():
                drawn.add(index, query.examples, query.name, answer.object or area, answer.hits)
            yield from found

    with target.open(profile) as index:
        like = [*examples_in(images or (), index.reads_words, unreadable), *map(stored, ids or ())]
        avoided = [*examples_in(unlike or (), index.reads_words, unreadable), *map(stored, unlike_id or ())]
        options["negative"] = [one.example for one in (*avoided, *map(described, unlike_words or ()))]
        queries = queries_of(like, [*map(described, words or ())], text, together)
        queries = [query._replace(label=label or query.label) for query in queries]
        output.answers(in_turn(index, queries), len(queries) > 1, unreadable, index)
        if sheet:
            drawn.save(sheet)
    unreadable.finish()
