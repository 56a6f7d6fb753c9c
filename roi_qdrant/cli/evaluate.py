"""The `evaluate` command."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roi_qdrant.cli.pictures import picture_path, save_picture
from roi_qdrant.images.names import printable

if TYPE_CHECKING:
    from roi_qdrant.evaluation import Evaluation


def evaluate(
    folder: Annotated[
        Path, typer.Argument(help="The images, in one folder a class unless --labels is given.")
    ],
    profile: Annotated[
        list[str] | None,
        typer.Option(help="NAME or NAME:parameter=value,... Repeat it to compare.", show_default="visual"),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="A table of file,label and, for boxes, x,y,width,height.")
    ] = None,
    queries: Annotated[
        Path | None, typer.Option(help="A table of the queries.", show_default="everything labelled")
    ] = None,
    k: Annotated[int, typer.Option("-k", "--k", min=1, help="The depth of precision and recall.")] = 20,
    max_queries: Annotated[int, typer.Option(min=1, help="Past this many, ask a fixed sample.")] = 1000,
    plot: Annotated[Path | None, typer.Option(help="Draw precision against recall in this PNG file.")] = None,
    workers: Annotated[int | None, typer.Option(min=0, help="Processes.", show_default="one a core")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure and compare profiles on your own labelled images. Needs no store."""
    from roi_qdrant import evaluation
    from roi_qdrant.profiles import DEFAULT_PROFILE

    plot = picture_path(plot, "--plot")
    labelled = evaluation.LabelledSet.load(folder, labels, queries)
    found = evaluation.evaluate(
        labelled, profile or [DEFAULT_PROFILE], k=k, max_queries=max_queries, workers=workers, progress=True
    )
    for path, reason in found.failed.items():
        typer.echo(printable(f"could not read {path}: {reason}"), err=True)
    if as_json:
        print(json.dumps(found.to_json()))
    else:
        _print_tables(found)
    if plot:
        from roi_qdrant.evaluation.plot import draw_curves

        curves = {name: result.curve for name, result in found.results.items()}
        save_picture(draw_curves(curves, _summary(found)), plot)
    if found.failed:
        raise typer.Exit(3)


def _summary(found: Evaluation) -> str:
    return f"{found.images:,} images, {sum(found.queries.values()):,} queries, {len(found.queries):,} classes"


def _print_tables(found: Evaluation) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    titles = {
        "precision": f"P@{found.k}",
        "recall": f"R@{found.k}",
        "map": "mAP",
        "normalised_precision": "Pnorm",
        "normalised_recall": "Rnorm",
        "located": "Located",
    }
    results = list(found.results.values())

    def table(name: str, *numbers: str) -> Table:
        headings = (*numbers, *(titles[measure] for measure in results[0].overall))
        columns = (Column(heading, justify="right", no_wrap=True) for heading in headings)
        return Table(Column(name, overflow="fold"), *columns, box=box.SIMPLE_HEAD, collapse_padding=True)

    def percentages(figures: dict[str, float]) -> list[str]:
        return [f"{100 * value:.1f}" for value in figures.values()]

    by_class, overall = table("Class", "Queries", "#"), table("Profile", "#")
    for label, count in found.queries.items():
        for number, result in enumerate(results, 1):
            lead = (printable(label), f"{count:,}") if number == 1 else ("", "")
            by_class.add_row(*lead, str(number), *percentages(result.classes[label]))
    for number, (name, result) in enumerate(found.results.items(), 1):
        overall.add_row(printable(name), str(number), *percentages(result.overall))

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(by_class, overall, f"{_summary(found)}. Figures are percentages.")
    if found.unanswerable:
        console.print(f"Queries left out, because no other image has their label: {found.unanswerable:,}.")
