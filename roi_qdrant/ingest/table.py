"""Which file each row of a metadata table means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from roi_qdrant.errors import InputError
from roi_qdrant.ingest.wanted import Wanted, canonical, clean_boxes
from roi_qdrant.store.ids import key_of, plain_id
from roi_qdrant.store.metadata import clean_metadata
from roi_qdrant.tables import MetadataRow, read_metadata


class MetadataTable:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._name, self._folder = os.fspath(path), str(Path(path).resolve().parent)
        self._rows = read_metadata(path)
        self._matched: set[int] = set()

    def apply(self, images: Sequence[Wanted], roots: Sequence[str]) -> None:
        """Give the images their ids and metadata, or raise before any of them is stored."""
        files = {wanted.path: wanted for wanted in images if wanted.path}
        by_name: defaultdict[str, list[str]] = defaultdict(list)
        for file in files:
            by_name[_steps(file)[-1]].append(file)
        bases = [[*roots], [self._folder], [str(Path.cwd())]]
        lines: dict[object, int] = {}
        for place, row in enumerate(self._rows):
            try:
                namesakes = by_name.get(_steps(row.file)[-1], [])
                if path := _find(row.file, namesakes, bases, roots):
                    for claim in [path] if row.id is None else [path, key_of(row.id)]:
                        if lines.setdefault(claim, row.line) != row.line:
                            raise InputError(f"line {lines[claim]} names the same file or id: keep one row")
                    _describe(files[path], row)
                    self._matched.add(place)
            except InputError as error:
                raise InputError(f"{self._name}, line {row.line}: {error}") from None
        if files and not self._matched:
            raise InputError(
                f"{self._name}: no row names a file that is being ingested, such as {next(iter(files))}; "
                f"its first row names {self._rows[0].file!r}"
            )

    def unmatched(self) -> list[str]:
        return [row.file for place, row in enumerate(self._rows) if place not in self._matched]


def _describe(wanted: Wanted, row: MetadataRow) -> None:
    metadata = dict(row.metadata)
    if isinstance(metadata.get("boxes"), list):
        wanted.boxes = clean_boxes(metadata.pop("boxes"))
    wanted.metadata = clean_metadata(metadata)
    if row.id is not None:
        wanted.id, wanted.sole = plain_id(row.id), True


def _find(typed: str, namesakes: list[str], bases: list[list[str]], roots: Sequence[str]) -> str | None:
    """An exact path first; then one that ends as typed, whatever the letter case, accents and slashes."""
    if not namesakes:
        return None
    steps = _steps(typed)
    alike = [path for path in namesakes if _steps(path)[-len(steps) :] == steps]
    if len(alike) == 1 and len(namesakes) == 1:
        return alike[0]
    for folders in bases:
        exact = {canonical(Path(folder, typed.replace("\\", "/"))) for folder in folders}
        if found := exact.intersection(namesakes):
            return _only([*found], typed)
    if not alike and re.match(r"[/\\]|[A-Za-z]:", typed) and not Path(typed).exists():
        # Written on another machine: the ingested folder's name and all below it must agree.
        alike = [
            path
            for path in namesakes
            for root in roots
            if path.startswith(root + os.sep)
            and (tail := _steps(path)[len(_steps(root)) - 1 :]) == steps[-len(tail) :]
        ]
    return _only(alike, typed) if alike else None


def _only(paths: list[str], typed: str) -> str:
    first, *others = sorted(set(paths))
    if others:
        raise InputError(f"{typed!r} could be {first} or {others[0]}: write its folder too")
    return first


def _steps(path: str) -> list[str]:
    folded = unicodedata.normalize("NFC", path).casefold()
    return [step for step in re.split(r"[/\\]", folded) if step not in ("", ".")] or [""]
