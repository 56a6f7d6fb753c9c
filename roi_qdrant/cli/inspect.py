"""The `inspect` command."""

from pathlib import Path
from typing import Annotated

import typer

from roi_qdrant.cli.options import AsJson
from roi_qdrant.cli.output import box_text, show, show_json
from roi_qdrant.cli.pictures import picture_path, save_picture

_DRAWN_SIDE = 480


def inspect(
    image: str,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.png", help="Draw them.")
    ] = None,
    profile: Annotated[
        str, typer.Option(help="paper, visual or semantic; or NAME:parameter=value,...")
    ] = "visual",
    maps: Annotated[bool, typer.Option("--maps", help="Also draw the attention model's 38 maps.")] = False,
    as_json: AsJson = False,
) -> None:
    """List an image's regions, and draw them beside its saliency map. Needs no store."""
    output = picture_path(output, "--output")
    if maps and not output:
        raise typer.BadParameter("the maps are drawn, so give -o OUT.png too", param_hint="--maps")
    from roi_qdrant.images.decode import decode
    from roi_qdrant.profiles import resolve_profile

    chosen = resolve_profile(profile)
    picture = decode(image, chosen.side)
    features = chosen.extract(picture)
    if output:
        from roi_qdrant.drawing import draw_inspection
        from roi_qdrant.profiles.paper import PaperProfile

        paper = chosen if isinstance(chosen, PaperProfile) else PaperProfile()
        attention = paper.maps(decode(image, paper.side)) if maps else None
        drawn = draw_inspection(decode(image, _DRAWN_SIDE), features, chosen.saliency(picture), attention)
        save_picture(drawn, output)
    for region in features.regions:
        if as_json:
            show_json({name: value for name, value in vars(region).items() if name != "vector"})
        else:
            show(f"{region.kind:<6} weight {region.weight:.3f}  box {box_text(region.box)}")
