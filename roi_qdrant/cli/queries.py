"""From the arguments of `search` to its queries."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roi_qdrant import ImageError, InputError, Stored, Words
from roi_qdrant.images.discover import images_at
from roi_qdrant.images.formats import IMAGE_EXTENSIONS, RAW_EXTENSIONS


class Named(NamedTuple):
    example: Any
    name: str
    label: str  # its class in a data set


class Asked(NamedTuple):
    examples: list[Any]
    names: list[str]
    label: str

    @property
    def name(self) -> str:
        return " + ".join(self.names)


def examples_in(
    arguments: Sequence[str], reads_words: bool, unreadable: Callable[[ImageError], object]
) -> Iterator[Named]:
    """A folder stands for its images, which take their labels from any subfolders."""
    for argument in arguments:
        if reads_words and not _is_path(argument):
            yield described(argument)
        elif not Path(argument).is_dir():
            yield Named(argument, argument, Path(argument).stem)
        elif not (paths := images_at(str(Path(argument).absolute()), unreadable)):
            raise InputError(f"{argument} holds no image")
        else:
            for inner in (Path(path).relative_to(Path(argument).absolute()) for path in paths):
                path = str(argument / inner)
                yield Named(path, path, inner.parts[0] if len(inner.parts) > 1 else inner.stem)


def described(text: str) -> Named:
    return Named(Words(text), text, text)


def stored(image_id: str) -> Named:
    return Named(Stored(image_id), image_id, image_id)


def queries_of(examples: list[Named], words: list[Named], text: str | None, together: bool) -> list[Asked]:
    """`--words` go with each other example, as in "this, but in blue". Alone, each is a query."""
    lists = [[example, *words] for example in examples] or [[one] for one in words]
    if together and lists:
        lists = [examples + words]
    asked = [Asked([one.example for one in own], [one.name for one in own], own[0].label) for own in lists]
    return asked or [Asked([], [text or ""], text or "")]


def _is_path(argument: str) -> bool:
    has_slash = "/" in argument or os.sep in argument
    return (
        has_slash
        or Path(argument).suffix.lower() in IMAGE_EXTENSIONS | RAW_EXTENSIONS
        or os.path.lexists(argument)
    )
