"""Results on standard output, messages on standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import typer

from roi_qdrant.errors import ImageError
from roi_qdrant.images.names import printable

if TYPE_CHECKING:
    from roi_qdrant.ingest.report import IngestReport
    from roi_qdrant.models import Box, ImageId
    from roi_qdrant.search.hits import Hit

SOME_UNREADABLE = 3
_NAMED = 5


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(line: str) -> None:
    print(printable(line))


def show_json(value: Any) -> None:
    print(json.dumps(value))


def box_text(box: Box | None) -> str:
    return ",".join(map(str, box)) if box else "-"


def image_text(id: ImageId | None, path: str | None, page: int | None, metadata: dict[str, Any]) -> str:
    note = json.dumps(metadata, ensure_ascii=False) if metadata else ""
    note = note if len(note) <= 100 else note[:97] + "..."
    return "  ".join(filter(None, [path or f"id {id}", f"(page {page})" if page else "", note]))


def show_hits(hits: list[Hit], explain: bool) -> None:
    width = max(len(box_text(hit.box)) for hit in hits)
    for rank, hit in enumerate(hits, 1):
        notes = ["verified"] if hit.verified else []
        notes += [f"(places: {len(hit.boxes)})"] if len(hit.boxes) > 1 else []
        notes += [f"(copies: {len(hit.copies)})"] if hit.copies else []
        notes += [] if hit.group is None else [f"(group: {hit.group})"]
        columns = f"{rank:>3}", f"{hit.score:.3f}", box_text(hit.box).ljust(width)
        show("  ".join([*columns, image_text(hit.id, hit.path, hit.page, hit.metadata), *notes]))
        if explain:
            for line in _reasons(hit):
                show(f"{'':12}{line}")


def _reasons(hit: Hit) -> Iterator[str]:
    def point_text(point: tuple[float, float]) -> str:
        return ",".join(str(round(number)) for number in point)

    yield "  ".join(f"{name} {term:+.3f}" for name, term in hit.terms.items())
    if hit.outline:
        yield "  ".join(["outline", *map(point_text, hit.outline)])
    if hit.points:
        pairs = [" -> ".join(map(point_text, pair)) for pair in hit.points[:_NAMED]]
        yield "  ".join([f"{len(hit.points)} matched points", *pairs, *["..."] * (len(hit.points) > _NAMED)])
    if len(hit.boxes) > 1:
        yield "  ".join(["also at", *map(box_text, hit.boxes[1:])])
    for match in hit.matches:
        boxes = f"{box_text(match.query_box)} -> {box_text(match.box)}"
        yield f"weight {match.weight:.2f}  similarity {match.similarity:.3f}  {boxes}"


class Unreadable:
    """Names each bad file of a batch as it is met, and ends the command with its own status."""

    def __init__(self) -> None:
        self._met = False

    def __call__(self, error: ImageError) -> None:
        self._met = True
        tell(f"could not read {error}")

    def finish(self) -> None:
        if self._met:
            raise typer.Exit(SOME_UNREADABLE)


def finish_report(report: IngestReport, as_json: bool) -> None:
    for path, reason in report.failed:
        tell(f"could not read {path}: {reason}")
    if report.unmatched:
        some = ", ".join(report.unmatched[:_NAMED]) + (", ..." if len(report.unmatched) > _NAMED else "")
        tell(f"metadata rows that name no ingested file: {len(report.unmatched):,} ({some})")
    if as_json:
        show_json(report.as_json())
    else:
        counts = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "missing")}
        counts |= {"pruned": report.pruned} if report.pruned else {}
        show(
            ", ".join(
                f"{count:,} {name}" for name, count in (counts | {"failed": len(report.failed)}).items()
            )
        )
        if report.skipped:
            kinds = ", ".join(
                f"{count:,} {kind or 'without extension'}" for kind, count in report.skipped.most_common(10)
            )
            show(f"{report.skipped.total():,} skipped as other kinds of file: {kinds}")
    if report.failed:
        raise typer.Exit(SOME_UNREADABLE)
