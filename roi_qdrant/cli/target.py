"""The options that say which index a command works on."""

import dataclasses
import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from roi_qdrant import ImageIndex, ServerOptions


def _option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Store", **settings)


@dataclasses.dataclass(frozen=True)
class Target:
    store: Annotated[
        str, _option("A folder, or a Qdrant URL (its key: $QDRANT_API_KEY).", envvar="ROI_QDRANT_STORE")
    ] = "roi-qdrant-store"
    collection: Annotated[str, _option("The index's name.")] = "images"
    wait: Annotated[float, _option("Seconds to wait for another process on a folder.", min=0)] = 10
    grpc: Annotated[bool, _option("Talk to the server over gRPC.", "--grpc")] = False
    grpc_port: Annotated[int, _option("The server's gRPC port.", min=1, max=65535)] = 6334
    timeout: Annotated[int, _option("Seconds that a request to the server may take.", min=1)] = 30
    retries: Annotated[int, _option("How often to repeat a request that may yet pass.", min=0)] = 4
    ca_cert: Annotated[
        str | None,
        _option(
            "A PEM file of the authority that signed the server's certificate.", envvar="ROI_QDRANT_CA_CERT"
        ),
    ] = None
    shards: Annotated[int | None, _option("Shards of a new index on a server.", min=1)] = None
    replicas: Annotated[int | None, _option("Replicas of a new index on a server.", min=1)] = None

    def server(self) -> ServerOptions:
        from roi_qdrant import ServerOptions

        names = ("grpc", "grpc_port", "timeout", "retries", "shards", "replicas", "ca_cert")
        return ServerOptions(**{name: getattr(self, name) for name in names})

    def open(self, profile: str | None = None, *, create: bool = False) -> ImageIndex:
        from roi_qdrant import ImageIndex

        return ImageIndex.open(
            self.store, self.collection, profile, create=create, server=self.server(), wait=self.wait
        )


def check_source(source: str | None, target: Target) -> None:
    if source is None and "://" not in target.store:
        raise typer.BadParameter(
            "give the URL of their server, as --store or --source", param_hint="--source"
        )


def with_target(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Target` in place of the command's first parameter."""
    shared = inspect.signature(Target).parameters
    _, *own = inspect.signature(command, annotation_format=Format.FORWARDREF).parameters.values()
    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*own, *shared.values())]

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(Target(**{name: arguments.pop(name) for name in shared}), **arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
