"""Images added over HTTP. Their files are kept, since thumbnails, boxes and a reindex need them."""

import os
from pathlib import Path

from fastapi import HTTPException

from roi_qdrant.atomic import write_atomically
from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ImageError, InputError, StoreError
from roi_qdrant.ids import key_of
from roi_qdrant.images.formats import HEAD_BYTES, identify
from roi_qdrant.index import ImageIndex
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.plan import content_id
from roi_qdrant.ingest.wanted import ImageRecord
from roi_qdrant.search.examples import Stored
from roi_qdrant.store.metadata import clean_metadata
from roi_qdrant.store.records import StoredImage
from roi_qdrant.web.access import callers_index, callers_scope


class Uploads:
    """Used by one thread at a time. File names are hashes: no text of a request reaches a path."""

    def __init__(self, index: ImageIndex, folder: Path) -> None:
        self._index, self._folder = index, folder.expanduser().resolve()
        self._folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            raise InputError(f"the folder for uploads, {self._folder}, is not writable")

    def add(self, content: bytes, image_id: str | None, metadata: Json | None) -> StoredImage:
        digest, known = content_hash(content), identify(content[:HEAD_BYTES])
        if known is None:
            raise ImageError("not an image, or not in a supported format")
        _check_in_scope(metadata)
        image_id = image_id or content_id(digest, metadata, self._index.get)
        path = self._folder / f"{_prefix(image_id)}{digest[:16]}{known.extensions.split()[0]}"
        before = self._index.get(image_id)
        if before and callers_index().get(image_id) is None:
            raise HTTPException(403, f"this key cannot replace the image {image_id!r:.80}: use another id")
        self._write(path, content)
        try:
            report = self._index.ingest([ImageRecord(path, image_id, metadata)], workers=0)
        finally:
            # Even an ingest that fails may have stored the record, so ask which file is in use.
            after = self._index.get(image_id)
            for unused in {str(path), _path(before)} - {_path(after)}:
                self._discard(image_id, unused)
        if report.failed:
            raise InputError(report.failed[0].reason)
        assert after is not None
        return after

    def remove(self, image_id: str) -> int:
        record = callers_index().get(image_id)
        if record is None and callers_scope():
            return 0
        removed = self._index.remove(Stored(image_id))
        self._discard(image_id, _path(record))
        return removed

    def _write(self, path: Path, content: bytes) -> None:
        if path.exists():
            return
        try:
            write_atomically(path, content)
        except OSError as error:
            raise StoreError(
                f"the image cannot be kept in the folder for uploads: {error.strerror}"
            ) from None

    def _discard(self, image_id: str, path: str | None) -> None:
        """Only a file that was uploaded under this id: the folder may hold the user's own photos too."""
        if path and (file := Path(path)).parent == self._folder and file.name.startswith(_prefix(image_id)):
            file.unlink(missing_ok=True)


def _check_in_scope(metadata: Json | None) -> None:
    if scope := callers_scope():
        clean = clean_metadata(metadata or {})
        try:
            scope.check(clean)
        except InputError as error:
            raise HTTPException(403, f"this key is bound to a filter: {error}") from None


def _prefix(image_id: str) -> str:
    return content_hash(str(key_of(image_id)).encode())[:16] + "-"


def _path(record: StoredImage | None) -> str | None:
    return record.path if record else None
