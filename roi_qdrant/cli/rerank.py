"""The `rerank` command: JSON Lines in, JSON Lines out."""

import json
import re
from typing import Annotated, Any

import typer

from roi_qdrant.cli.options import AsJson, BoxText, Explain, WeightsText, as_option, parse_box, parse_weights
from roi_qdrant.cli.output import show_json
from roi_qdrant.cli.target import Target
from roi_qdrant.errors import InputError
from roi_qdrant.search.options import with_options

_MAX_BYTES = 256 << 20
_NOT_BLANK = re.compile(r"\S")


@with_options("rerank", as_option)
def rerank(
    target: Target,
    image: Annotated[str | None, typer.Argument(help="The query.")] = None,
    candidates: Annotated[
        typer.FileBinaryRead,
        typer.Option("--input", "-i", help='Best first: an id or {"id", "score", "payload"} on each line.'),
    ] = "-",  # type: ignore[assignment]
    image_id: Annotated[str | None, typer.Option("--id", help="A stored image as the query.")] = None,
    words: Annotated[str | None, typer.Option(metavar="TEXT", help="A description as the query.")] = None,
    unlike: Annotated[list[str] | None, typer.Option(help="An image to keep away from. Repeatable.")] = None,
    unlike_words: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A description to keep away from. Repeatable.")
    ] = None,
    box: BoxText = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many to print.", show_default="all")] = None,
    weights: WeightsText = None,
    explain: Explain = False,
    as_json: AsJson = True,
    **options: Any,
) -> None:
    """Re-order another system's results by their regions. Reads and writes JSON Lines."""
    if None not in (image, image_id) or (image, image_id, words) == (None, None, None):
        raise typer.BadParameter("give either an image or --id, or --words alone or with one of those")
    area, chosen = parse_box(box), parse_weights(weights)
    results = _read(candidates.read(_MAX_BYTES + 1))
    from roi_qdrant import Crop, Stored, Words

    if area and image is None and image_id is None:
        raise typer.BadParameter("a box needs an image or --id to lie in", param_hint="--box")
    query: list[Any] = [] if words is None else [Words(words)]
    if image is not None:
        query.append(Crop(image, area) if area else image)
    if image_id is not None:
        query.append(Stored(image_id, area))
    negative = [*(unlike or ()), *map(Words, unlike_words or ())]
    with target.open() as index:
        hits = index.rerank(query, results, limit=limit, negative=[*negative], weights=chosen, **options)
    for hit in hits:
        show_json(
            hit.as_json(matches=explain) | {"region_score": hit.region_score, "host_score": hit.host_score}
        )


def _read(data: bytes) -> list[Any]:
    """Also takes one JSON array, or the whole answer of Qdrant's REST API."""
    if len(data) > _MAX_BYTES:
        raise InputError(
            f"the candidates are past the limit of {_MAX_BYTES >> 20} MiB: leave out their vectors"
        )
    decoder, values, position = json.JSONDecoder(), [], 0
    try:
        text = data.decode(json.detect_encoding(data))
        while start := _NOT_BLANK.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"the candidates are not JSON Lines in UTF-8, with text ids in quotes: {error}"
        ) from None
    match values:
        case [{"result": {"points": list(points)} | {"groups": list(points)} | list(points)}]:
            return points
        case [[int() | str(), float()]]:  # one pair
            return values
        case [list(points)]:
            return points
    return values
