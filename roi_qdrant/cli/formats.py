"""The forms in which `search` gives its results."""

from __future__ import annotations

import csv
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import typer

from roi_qdrant.cli.output import box_text, image_text, show, show_hits, show_json, tell
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.images.names import printable

if TYPE_CHECKING:
    from roi_qdrant import ImageIndex
    from roi_qdrant.cli.queries import Asked
    from roi_qdrant.models import Box
    from roi_qdrant.search.hits import Hit
    from roi_qdrant.store.records import StoredImage

Format = Literal["text", "json", "csv", "coco", "yolo", "paths", "paths0"]


class Answer(NamedTuple):
    query: Asked
    hits: list[Hit]
    object: Box | None = None  # with --each-object, its box in the query


@dataclass(frozen=True)
class Output:
    format: Format
    out: Path | None
    explain: bool

    def check(self) -> None:
        """Before the work, so that none of it is wasted."""
        if self.format == "yolo":
            from roi_qdrant.exporting.datasets import check_new_folder

            if self.out is None:
                raise typer.BadParameter("a YOLO data set is a folder: name a new one with --out")
            check_new_folder(self.out)
        elif self.out and (os.path.lexists(self.out) or not os.access(self.out.parent, os.W_OK)):
            raise typer.BadParameter(
                f"{self.out} must be a new file in a writable folder", param_hint="--out"
            )

    def answers(
        self,
        answers: Iterable[Answer],
        headed: bool,
        unreadable: Callable[[ImageError], object],
        index: ImageIndex,
    ) -> None:
        if self.format in ("text", "json"):
            with self._printing():
                for answer in answers:
                    self._show(answer, headed)
        elif self.format == "csv":
            self._table([row for answer in answers for row in _rows(answer)])
        elif self.format in ("coco", "yolo"):
            self._data_set([(answer.query.label, answer.hits) for answer in answers], unreadable, index)
        else:
            self._paths(hit.path for answer in answers for hit in answer.hits)

    def records(self, records: Iterable[StoredImage]) -> None:
        rows = ({name: getattr(one, name) for name in ("id", "path", "page", "metadata")} for one in records)
        if self.format in ("text", "json"):
            with self._printing():
                for row in rows:
                    show(json.dumps(row) if self.format == "json" else image_text(**row))
        elif self.format == "csv":
            self._table([*rows])
        elif self.format in ("coco", "yolo"):
            raise typer.BadParameter("a data set needs boxes: give an image or --words")
        else:
            self._paths(record.path for record in records)

    def _show(self, answer: Answer, headed: bool) -> None:
        query, hits, box = answer
        if self.format == "json":
            asked = {"query": query.names if len(query.names) > 1 else query.name}
            for hit in hits:
                show_json(asked | ({"object": box} if box else {}) | hit.as_json(matches=self.explain))
            return
        if headed or box:
            show(f"{query.name}, at {box_text(box)}:" if box else f"{query.name}:")
        if hits:
            show_hits(hits, self.explain)
        else:
            tell("no hits")

    def _table(self, rows: list[dict[str, Any]]) -> None:
        from roi_qdrant.exporting.table import csv_rows, write_rows

        if self.out:
            write_rows(rows, self.out)
        else:
            csv.writer(sys.stdout, lineterminator="\n").writerows(csv_rows(rows))

    def _data_set(
        self,
        results: list[tuple[str, list[Hit]]],
        unreadable: Callable[[ImageError], object],
        index: ImageIndex,
    ) -> None:
        from roi_qdrant.exporting.datasets import coco_document, write_yolo

        if self.format == "yolo" and self.out:
            write_yolo(results, self.out, unreadable, fetch=index.file)
        else:
            document = coco_document(results)
            with self._printing():
                show_json(document)

    def _paths(self, paths: Iterable[str | None]) -> None:
        """Each once, as the file system spells it."""
        names = [os.fsencode(path) for path in dict.fromkeys(paths) if path]
        end = b"\0" if self.format == "paths0" else b"\n"
        if broken := next((name for name in names if end in name), None):
            raise InputError(
                f"the name {os.fsdecode(broken)} holds a line break: use --format paths0, and xargs -0"
            )
        with self._printing():
            if sys.stdout.isatty():
                names = [os.fsencode(printable(os.fsdecode(name))) for name in names]
            sys.stdout.buffer.writelines(name + end for name in names)

    @contextmanager
    def _printing(self) -> Iterator[None]:
        target = (
            self.out.open("x", encoding="utf-8", errors="backslashreplace")
            if self.out
            else nullcontext(sys.stdout)
        )
        with target as file, redirect_stdout(file):
            yield


def _rows(answer: Answer) -> list[dict[str, Any]]:
    from roi_qdrant.exporting.table import hit_row

    asked = {"object": [*answer.object]} if answer.object else {}
    return [hit_row(answer.query.name, rank, hit) | asked for rank, hit in enumerate(answer.hits, 1)]
