"""The ground truth: which images show what, from class folders or from a table."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from roi_qdrant.errors import InputError
from roi_qdrant.images.discover import discover
from roi_qdrant.images.names import printable
from roi_qdrant.models import Box
from roi_qdrant.tables import read_table
from roi_qdrant.tables.reading import faults_named
from roi_qdrant.tables.rows import FILE_COLUMNS, LineError, plain_name

MAX_IMAGES = 50_000  # every image's features are held in memory

_LABEL_COLUMNS = ("label", "class", "category")
_WORDS_COLUMNS = ("words",)
_STARTS = (("x", "xmin", "x1", "left"), ("y", "ymin", "y1", "top"))
_ENDS = (("xmax", "x2", "right"), ("ymax", "y2", "bottom"))
_SIDES = (("width", "w"), ("height", "h"))
_OTHER_BOX_COLUMN = re.compile(r"(b|bounding)?box.*|[xy](0|c|center|centre)|(c|center|centre|min)[xy]")
_BOX_FORMS = "a box is four numbers: x, y, width and height, or xmin, ymin, xmax and ymax"

PathLike = str | os.PathLike[str]
_Plain = str | int | float


class Example(NamedTuple):
    """An image, or a box in one, that shows `label`."""

    path: str
    label: str
    box: Box | None = None


class Phrase(NamedTuple):
    """A query in words, for the images that show `label`."""

    text: str
    label: str

    @property
    def path(self) -> None:
        return None


Question = Example | Phrase
NO_LABEL = ""
"""That of a query which has no right answer."""


@dataclass(frozen=True)
class LabelledSet:
    paths: list[str]  # every image that is searched; one with no label is never relevant
    truth: list[Example]
    queries: list[Question]
    failed: dict[str, str]  # why each unreadable file was left out

    @classmethod
    def load(cls, folder: PathLike, labels: PathLike | None = None, queries: PathLike | None = None) -> Self:
        """The images under `folder`, labelled by their top-level folders or by the table `labels`.

        Everything labelled is a query, unless the table `queries` lists them.
        """
        root = Path(os.path.abspath(Path(folder).expanduser()))  # noqa: PTH100  links keep the names they have in the folder
        if not root.is_dir():
            raise InputError(printable(f"{folder} is not a folder"))
        listing = discover(str(root))
        paths = [file.path for file in listing.files]
        if not paths:
            raise InputError(printable(f"no images under {folder}"))
        if len(paths) > MAX_IMAGES:
            raise InputError(
                f"{len(paths):,} images are past the limit of {MAX_IMAGES:,}: evaluate on a sample"
            )

        if labels is None:
            truth = _by_folder(root, paths)
        else:
            truth = _as_listed(_from_table(labels, partial(_example, root=root)), paths)
            _check_listed(truth, paths, labels)
        if not truth:
            raise InputError(
                printable(
                    f"{folder} has no class folders: put each class in a folder, or give a table of labels"
                )
            )
        if queries is None:
            return cls(paths, truth, [*truth], dict(listing.failed))
        asked = _from_table(queries, partial(_question, root=root))
        examples = _as_listed([query for query in asked if isinstance(query, Example)], paths)
        phrases = [query for query in asked if isinstance(query, Phrase)]
        return cls(paths, truth, [*examples, *phrases], dict(listing.failed))

    def in_words(self) -> Self:
        """Ask for each label of the queries once, by its name, in place of its images."""
        labels = dict.fromkeys(query.label for query in self.queries if isinstance(query, Example))
        named = [Phrase(label.replace("_", " "), label) for label in labels if label != NO_LABEL]
        return replace(self, queries=[*named, *(one for one in self.queries if isinstance(one, Phrase))])

    def without(self, failed: dict[str, str]) -> Self:
        """The set as if these files were not there."""
        return replace(
            self,
            paths=[path for path in self.paths if path not in failed],
            truth=[example for example in self.truth if example.path not in failed],
            queries=[query for query in self.queries if query.path not in failed],
            failed=self.failed | failed,
        )

    def members(self) -> dict[str, dict[str, list[Box]]]:
        """For each label, the images that show it, each with its boxes of that label."""
        members: dict[str, dict[str, list[Box]]] = defaultdict(dict)
        for path, label, box in self.truth:
            members[label].setdefault(path, []).extend([box] if box else [])
        return dict(members)

    def answerable(self) -> list[Question]:
        """The queries that have another image to find. There must be one."""
        members = self.members()
        kept = [q for q in self.queries if any(path != q.path for path in members.get(q.label, ()))]
        if not kept:
            raise InputError("nothing to measure: no query has another readable image with its label")
        return kept

    def sample(self, most: int) -> Self:
        """Keep at most `most` queries, the same ones each time, with each label keeping its share."""
        answerable = set(self.answerable())
        queries = sorted(self.queries, key=lambda query: (query not in answerable, query.label))
        count = min(most, len(queries))
        return replace(self, queries=[queries[n * len(queries) // count] for n in range(count)])


def _by_folder(root: Path, paths: list[str]) -> list[Example]:
    routes = ((path, Path(path).relative_to(root).parts) for path in paths)
    return [Example(path, parts[0]) for path, parts in routes if len(parts) > 1]


def _from_table[T](table: PathLike, read: Callable[[int, dict[str, Any]], T]) -> list[T]:
    rows = read_table(table)
    with faults_named(table):
        if not rows:
            raise LineError(1, "the table has no rows: its columns are file,label,x,y,width,height")
        return [read(row.line, {plain_name(name): one for name, one in row.values.items()}) for row in rows]


def _cell(values: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((values[name] for name in names if name in values), None)


def _question(line: int, values: dict[str, Any], root: Path) -> Question:
    label, words = _cell(values, _LABEL_COLUMNS), _cell(values, _WORDS_COLUMNS)
    label = NO_LABEL if label is None else label
    if words is None:
        return _example(line, values | {_LABEL_COLUMNS[0]: label}, root)
    if _cell(values, FILE_COLUMNS) is not None or not all(isinstance(one, _Plain) for one in (words, label)):
        raise LineError(line, "a query in words has one 'words', one 'label' or none, and no 'file'")
    return Phrase(str(words), str(label))


def _example(line: int, values: dict[str, Any], root: Path) -> Example:
    file, label = _cell(values, FILE_COLUMNS), _cell(values, _LABEL_COLUMNS)
    if not isinstance(file, str) or not isinstance(label, _Plain):
        raise LineError(line, "each row needs one 'file' and one 'label'")
    path = os.path.normpath(root / file.strip())
    if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises for a name that is too long
        raise LineError(line, f"there is no file {path}: names are relative to the image folder")

    # Tables of corners often give the image's own width and height too.
    corners = any(name in values for name in ("xmin", "x1", *_ENDS[0]))
    numbers = [_cell(values, names) for names in (*_STARTS, *(_ENDS if corners else _SIDES))]
    if numbers[:2] != [None, None]:
        return Example(path, str(label), _box(line, numbers, corners))
    if unread := next(filter(_OTHER_BOX_COLUMN.fullmatch, values), None):
        raise LineError(line, f"the column {unread!r} cannot be read: {_BOX_FORMS}")
    return Example(path, str(label))


def _box(line: int, numbers: list[Any], corners: bool) -> Box:
    if not all(type(number) in (int, float) and abs(number) < 2**31 for number in numbers):
        raise LineError(line, _BOX_FORMS)
    x, y, width, height = numbers
    if corners:
        width, height = width - x, height - y
    if width < 1 or height < 1:
        raise LineError(line, "a box is in pixels, and at least one wide and one high")
    return round(x), round(y), round(width), round(height)


def _as_listed(examples: list[Example], paths: list[str]) -> list[Example]:
    """Spell each file as the listing does, since a table may reach it through a link."""
    listed = {os.path.realpath(path): path for path in paths}
    spelling = {path: listed.get(os.path.realpath(path)) for path in {example.path for example in examples}}
    return [example._replace(path=spelling[example.path] or example.path) for example in examples]


def _check_listed(examples: list[Example], paths: list[str], table: PathLike) -> None:
    if outside := {example.path for example in examples} - {*paths}:
        raise InputError(printable(f"{table}: {min(outside)} is not one of the folder's images"))
