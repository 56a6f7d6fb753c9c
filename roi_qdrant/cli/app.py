"""The commands, and how a failure ends: one line, and an exit status."""

import io
import logging
import sys
from typing import Annotated

import typer

from roi_qdrant.cli import duplicates, evaluate, inspect, manage, rerank, search, serve, write
from roi_qdrant.cli.output import tell
from roi_qdrant.cli.target import with_target
from roi_qdrant.errors import RoiQdrantError

app = typer.Typer(
    help="Region-aware image search for Qdrant.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(with_target(write.ingest))
app.command()(with_target(search.search))
app.command()(with_target(duplicates.duplicates))
app.command()(inspect.inspect)
app.command()(with_target(manage.info))
app.command()(with_target(manage.remove))
app.command()(with_target(manage.check))
app.command()(with_target(manage.drop))
app.command()(with_target(write.reindex))
app.command()(with_target(write.copy))
app.command()(evaluate.evaluate)
app.command()(with_target(write.attach))
app.command()(with_target(rerank.rerank))
app.command()(with_target(serve.serve))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("roi-qdrant"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    messages = logging.getLogger("roi_qdrant")
    messages.addHandler(logging.StreamHandler())
    messages.setLevel(logging.INFO)
    try:
        status = app(prog_name="roi-qdrant", standalone_mode=False)
    except typer.TyperException as error:
        status = getattr(error, "exit_code", 2)
        if message := getattr(error, "format_message", error.__str__)():
            tell(f"error: {message}")
    except (RoiQdrantError, OSError) as error:
        status = 1
        tell(f"error: {error}")
    sys.exit(status)
