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
    box: BoxText = None,
    limit: Annotated[int | None, typer.Option(min=1, help="How many to print.", show_default="all")] = None,
    weights: WeightsText = None,
    explain: Explain = False,
    as_json: AsJson = True,
    **options: Any,
) -> None:
    """Re-order another system's results by their regions. Reads and writes JSON Lines."""
    if (image is None) == (image_id is None):
        raise typer.BadParameter("give either an image or --id")
    area, chosen = parse_box(box), parse_weights(weights)
    results = _read(candidates.read(_MAX_BYTES + 1))
    from roi_qdrant import Stored

    with target.open() as index:
        query = Stored(image_id or "") if image is None else image
        hits = index.rerank(query, results, area, limit, weights=chosen, **options)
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
        case [{"result": {"points": list(points)}}] | [{"result": list(points)}]:
            return points
        case [[int() | str(), float()]]:  # one pair
            return values
        case [list(points)]:
            return points
    return values
