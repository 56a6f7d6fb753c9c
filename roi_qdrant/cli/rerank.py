"""The `rerank` command: JSON Lines in, JSON Lines out."""

import json
import re
from typing import Annotated, Any, Literal

import typer

from roi_qdrant.cli.options import AsJson, BoxText, Explain, WeightsText, parse_box, parse_weights
from roi_qdrant.cli.output import show_json
from roi_qdrant.cli.target import Target
from roi_qdrant.errors import InputError

_MAX_BYTES = 256 << 20
_NOT_BLANK = re.compile(r"\S")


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
    share: Annotated[
        float | None, typer.Option(min=0, max=1, help="Our share of the blend.", show_default="the profile's")
    ] = None,
    fusion: Annotated[Literal["weighted", "rrf"], typer.Option(help="Blend scores, or ranks.")] = "weighted",
    scores: Annotated[
        Literal["auto", "similarity", "distance", "rank"], typer.Option(help="What their scores are.")
    ] = "auto",
    weights: WeightsText = None,
    explain: Explain = False,
    as_json: AsJson = True,
) -> None:
    """Re-order another system's results by their regions. Reads and writes JSON Lines."""
    if (image is None) == (image_id is None):
        raise typer.BadParameter("give either an image or --id")
    area, chosen = parse_box(box), parse_weights(weights)
    results = _read(candidates.read(_MAX_BYTES + 1))
    from roi_qdrant import Stored

    with target.open() as index:
        query = Stored(image_id or "") if image is None else image
        hits = index.rerank(
            query, results, area, limit, share=share, fusion=fusion, scores=scores, weights=chosen
        )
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
