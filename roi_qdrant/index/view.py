"""An index as one tenant sees it."""

from collections.abc import Callable

from roi_qdrant.index.handle import Handle
from roi_qdrant.index.reading import Reading
from roi_qdrant.profiles.library import Library
from roi_qdrant.store.scope import Scope


class View(Reading):
    """Every question that an index takes, answered as if it held only the images in a scope."""

    def __init__(self, whole: Handle, scope: Scope) -> None:
        super().__init__(whole._library, whole._server, whole._wait)
        self._opened, self._host = None, whole._host  # both are the whole index's to close
        self._whole, self.scope = whole, scope

    @property
    def _library(self) -> Library:
        return self._whole._library.within(self.scope)

    def _read[T](self, action: Callable[[Library], T]) -> T:
        return self._whole._read(lambda library: action(library.within(self.scope)))
