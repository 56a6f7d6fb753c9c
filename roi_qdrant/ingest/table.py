"""Which file each row of a metadata table means."""

# Paths stay strings here: pathlib would cost more than the system calls do.
# ruff: noqa: PTH118

import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from roi_qdrant.errors import InputError
from roi_qdrant.fetching.access import UrlAccess
from roi_qdrant.fetching.urls import is_url, masked, with_urls
from roi_qdrant.ids import key_of, plain_id
from roi_qdrant.ingest.wanted import Wanted, canonical, clean_boxes, is_gone
from roi_qdrant.store.metadata import clean_metadata
from roi_qdrant.tables import MetadataRow, read_metadata

Steps = tuple[str, ...]


class MetadataTable:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError("metadata= is the path of a table: for values in memory, pass ImageRecords")
        self._name, self._rows = os.fspath(path), read_metadata(path)
        self._folder = str(Path(path).expanduser().resolve().parent)
        self._matched: set[int] = set()

    def links(self, access: UrlAccess) -> list[Wanted]:
        """The images of the rows that name URLs, or an error before any of them is stored."""
        images = []
        for place, row in enumerate(self._rows):
            if is_url(row.file):
                images.append(wanted := Wanted.linked(row.file))
                with self._faults_of(row) as origin:
                    _describe(wanted, row._replace(metadata=access.without_secrets(row.metadata)), origin)
                self._matched.add(place)
        return images

    @contextmanager
    def _faults_of(self, row: MetadataRow) -> Iterator[str]:
        origin = f"{self._name}, line {row.line}"
        try:
            yield origin
        except InputError as error:
            raise InputError(with_urls(f"{origin}: {error}", masked)) from None

    def apply(self, images: Sequence[Wanted], roots: Sequence[str], indexed: Collection[str]) -> None:
        """Give the images their ids and metadata, or raise before any of them is stored."""
        files = {wanted.path: wanted for wanted in images if wanted.path}
        finder = _Finder(files, indexed, roots, self._folder)
        lines: dict[object, int] = {}
        for place, row in enumerate(self._rows):
            with self._faults_of(row) as origin:
                if path := finder.find(row.file):
                    for claim in [path] if row.id is None else [path, key_of(row.id)]:
                        if lines.setdefault(claim, row.line) != row.line:
                            raise InputError(f"line {lines[claim]} names the same file or id: keep one row")
                    _describe(files[path], row, origin)
                    self._matched.add(place)
        if files and not self._matched:
            advice = "; to fetch URLs, allow their prefix" if is_url(self._rows[0].file) else ""
            raise InputError(
                f"{self._name}: no row names a file that is being ingested, such as {next(iter(files))}; "
                f"its first row names {_shown(self._rows[0])!r}{advice}"
            )

    def unmatched(self) -> list[str]:
        return [_shown(row) for place, row in enumerate(self._rows) if place not in self._matched]


def _shown(row: MetadataRow) -> str:
    return masked(row.file) if is_url(row.file) else row.file


def _describe(wanted: Wanted, row: MetadataRow, origin: str) -> None:
    metadata = dict(row.metadata)
    if isinstance(metadata.get("boxes"), list):
        wanted.boxes = clean_boxes(metadata.pop("boxes"))
    wanted.metadata = clean_metadata(metadata)
    if row.id is not None:
        wanted.id, wanted.row = plain_id(row.id), origin


class _Finder:
    """An exact path first; then one that ends as typed, whatever the letter case, accents and slashes.

    A table that lies with some of the images speaks of those, unless a row spells out another folder.
    """

    def __init__(
        self, files: Collection[str], indexed: Collection[str], roots: Sequence[str], folder: str
    ) -> None:
        self._files, self._indexed, self._roots = files, indexed, roots
        self._bases = self._bases_of_names = [roots, [folder], [str(Path.cwd())]]
        self._home = ""
        home = os.path.join(folder, "")
        if {path.startswith(home) for path in (*files, *indexed)} == {True, False}:
            below = [root for root in roots if root.startswith(home)]
            above = [root for root in roots if home.startswith(os.path.join(root, ""))]
            self._home, self._bases_of_names = home, [below, [folder]]
            self._bases = [below, [folder], above, [str(Path.cwd())]]
        self._endings: dict[int, dict[Steps, list[str]]] = {}

    def find(self, typed: str) -> str | None:
        relative = typed.replace("\\", "/")
        tried = self._bases if "/" in relative.removeprefix("./") else self._bases_of_names
        for resolve in (os.path.normpath, canonical):  # the first asks nothing of the disk
            spellings = [{resolve(os.path.join(base, relative)) for base in bases} for bases in tried]
            for paths in spellings:
                if found := [path for path in paths if path in self._files]:
                    return _only(found, typed)
        alike = [path for path in self._ending_in(_steps(typed)) if path.startswith(self._home)]
        for path in set().union(*spellings):
            # The row means a file that is lost or is not being ingested, not a namesake of it.
            if (path in self._indexed or not is_gone(path)) and _steps(path) not in map(_steps, alike):
                return None
        if not alike and re.match(r"[/\\]|[A-Za-z]:", typed):
            alike = self._from_another_machine(_steps(typed))
        return _only(alike, typed) if alike else None

    def _ending_in(self, steps: Steps) -> list[str]:
        if len(steps) not in self._endings:
            endings = self._endings[len(steps)] = {}
            for path in self._files:
                endings.setdefault(_steps(path)[-len(steps) :], []).append(path)
        return self._endings[len(steps)].get(steps, [])

    def _from_another_machine(self, steps: Steps) -> list[str]:
        """The ingested folder's name and all below it must agree."""
        return [
            path
            for root, above in ((root, _steps(root)) for root in self._roots)
            for place, step in enumerate(steps)
            if step == above[-1]
            for path in self._ending_in(above + steps[place + 1 :])
            if path.startswith(root + os.sep)
        ]


def _only(paths: list[str], typed: str) -> str:
    first, *others = sorted(set(paths))
    if others:
        raise InputError(f"{typed!r} could be {first} or {others[0]}: write its folder too")
    return first


def _steps(path: str) -> Steps:
    folded = unicodedata.normalize("NFC", path).casefold()
    return tuple(step for step in re.split(r"[/\\]", folded) if step not in ("", ".")) or ("",)
