"""Options that several commands share, and the reading of their values."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from roi_qdrant.search.options import Declared

if TYPE_CHECKING:
    from roi_qdrant.models import Weights

_ALL = (0, 0, 10**6, 10**6)  # a box is clipped to its image

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ProfileName = Annotated[
    str | None,
    typer.Option(
        help="Parts such as visual, semantic or paper, joined by +; each may be NAME:parameter=value,...",
        show_default="the index's own, or visual",
    ),
]
WorkerCount = Annotated[
    int | None, typer.Option(min=0, help="Processes that extract.", show_default="one a core")
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Extract on this Ray cluster, or `auto`.")
]
Source = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The server that has the attached collection.", show_default="--store"),
]
Prune = Annotated[bool, typer.Option("--prune", help="Delete the records of images that are gone.")]
BoxText = Annotated[
    str | None,
    typer.Option(metavar="X,Y,W,H", help="Look for this part of the image, in pixels. `all`: it is a crop."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A condition on metadata; also != < <= > >=. Repeatable."),
]
FilterJson = Annotated[
    list[str] | None, typer.Option(metavar="JSON", help="A Qdrant filter over metadata. Repeatable.")
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Also print the terms, outline and matches behind each score.")
]
WeightsText = Annotated[
    str | None, typer.Option(metavar="color=N,...", help="How much color, texture and position count.")
]


def parse_box(text: str | None) -> Any:
    return _ALL if text == "all" else four_numbers(text, "--box")


def parse_filters(texts: list[str] | None) -> Any:
    from roi_qdrant.engines.base import all_of
    from roi_qdrant.filters.qdrant import as_json

    return all_of(*map(as_json, texts or ()))


def four_numbers(text: str | None, option: str) -> Any:
    from roi_qdrant.images.limits import read_box

    try:
        return None if text is None else read_box(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def as_option(option: Declared) -> Any:
    least, most = option.bounds or (None, None)
    name, panel = f"--{option.name.replace('_', '-')}", "Finer control" if option.is_fine else None
    return Annotated[
        option.type, typer.Option(name, help=option.help, min=least, max=most, rich_help_panel=panel)
    ]


def parse_weights(text: str | None) -> Weights | None:
    from roi_qdrant.models import Weights

    if text is None:
        return None
    pairs = (part.partition("=") for part in text.lower().replace("colour", "color").split(","))
    try:
        return Weights(**{name.strip(): float(value) for name, _, value in pairs})
    except TypeError, ValueError:
        message = f"write numbers of 0 or more, like color=1,texture=0.5,position=0, not {text!r}"
        raise typer.BadParameter(message, param_hint="--weights") from None
