"""The `evaluate` command."""

from __future__ import annotations

import json
from collections.abc import Iterable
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
    words: Annotated[bool, typer.Option("--words", help="Ask for each label in words, by its name.")] = False,
    k: Annotated[int, typer.Option("-k", "--k", min=1, help="The depth of precision and recall.")] = 20,
    precision: Annotated[
        float,
        typer.Option(min=0, max=1, help="Find the --min-score at which this share of first hits is right."),
    ] = 0.9,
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
        labelled.in_words() if words else labelled,
        profile or [DEFAULT_PROFILE],
        k=k,
        precision=precision,
        max_queries=max_queries,
        workers=workers,
        progress=True,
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

    measures = [titles[measure] for measure in results[0].overall]

    def table(name: str, *headings: str) -> Table:
        columns = (Column(heading, justify="right", no_wrap=True) for heading in headings)
        return Table(Column(name, overflow="fold"), *columns, box=box.SIMPLE_HEAD, collapse_padding=True)

    def percentages(figures: Iterable[float | None]) -> list[str]:
        return ["-" if value is None else f"{100 * value:.1f}" for value in figures]

    by_class, overall = table("Class", "Queries", "#", *measures), table("Profile", "#", *measures)
    decisions = table("Yes or no", "#", "Min score", "Precision", "Recall", "Verified", "Cleared")
    for label, count in found.queries.items():
        for number, result in enumerate(results, 1):
            lead = (printable(label), f"{count:,}") if number == 1 else ("", "")
            by_class.add_row(*lead, str(number), *percentages(result.classes[label].values()))
    for number, (name, result) in enumerate(found.results.items(), 1):
        overall.add_row(printable(name), str(number), *percentages(result.overall.values()))
        least, *shares = result.decision
        decisions.add_row(
            printable(name), str(number), "-" if least is None else f"{least:g}", *percentages(shares)
        )

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(
        by_class, overall, decisions, f"{_summary(found)}. Figures are percentages, but for scores."
    )
    console.print(f"Min score gives the most recall at a precision of {100 * found.precision:g}% or more.")
    if found.unanswerable:
        console.print(f"Further queries, which have no right answer: {found.unanswerable:,}.")
