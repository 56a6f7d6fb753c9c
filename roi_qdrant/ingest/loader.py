"""Images that only the user's own function can fetch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ImageError
from roi_qdrant.images.decode import ImageSource
from roi_qdrant.models import ImageId


class HostPoint(NamedTuple):
    id: ImageId
    payload: Json


Loader = Callable[[HostPoint], ImageSource | Sequence[ImageSource]]


def load_with(loader: Loader, point: HostPoint) -> list[ImageSource]:
    try:
        image: Any = loader(point)
    except Exception as error:  # the user's own code, and one point must not end the run
        raise ImageError(f"the loader failed: {type(error).__name__}: {error}") from None
    if image is None:
        raise ImageError("the loader returned no image")
    return [*image] if isinstance(image, list | tuple) else [image]
