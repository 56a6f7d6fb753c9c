"""Fetch the wanted images that are at URLs, ahead of their extraction."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace

from roi_qdrant.errors import ImageError
from roi_qdrant.fetching.access import UrlAccess
from roi_qdrant.fetching.client import Fetched, Fetcher, GoneError
from roi_qdrant.fetching.urls import UNVERSIONED
from roi_qdrant.ids import key_of
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.sync import Sync
from roi_qdrant.ingest.wanted import Wanted

_AHEAD_ROUNDS, _AHEAD_BYTES = 8, 128 << 20


def downloaded(sync: Sync, access: UrlAccess, images: Iterable[Wanted]) -> Iterator[Wanted]:
    """The same images in order, with their content, less those that cannot be fetched."""
    stream, largest, is_noted = iter(images), 0, False
    ahead: deque[tuple[Wanted, Future[Fetched] | None]] = deque()
    with Fetcher(access) as fetcher:
        while True:
            room = min(_AHEAD_ROUNDS * access.parallel, _AHEAD_BYTES // (largest or _AHEAD_BYTES))
            while len(ahead) < max(room, access.parallel) and (wanted := next(stream, None)):
                is_due = wanted.url and wanted.stamp != UNVERSIONED
                ahead.append((wanted, fetcher.submit(wanted.url or "", wanted.stamp) if is_due else None))
            if not ahead:
                return
            wanted, answer = ahead.popleft()
            try:
                content, stamp = answer.result() if answer else (None, wanted.stamp)
            except ImageError as error:
                _fail(sync, wanted, error)
                continue
            if content is not None:
                wanted = replace(
                    wanted, source=content, bytes=len(content), stamp=stamp, hash=content_hash(content)
                )
            largest = max(largest - largest // 64, wanted.weight, 1)  # of late
            if wanted.url and not is_noted:  # no sooner, so that a wrong prefix is not kept
                sync.store.allow_urls(access)
                is_noted = True
            yield wanted


def _fail(sync: Sync, wanted: Wanted, error: ImageError) -> None:
    """One that may pass leaves the stored image as it is, unless its URL or metadata is out of date."""
    sync.fail(error.path or "", error.reason)
    for old in sync.store.get([key_of(wanted.id)]).values():
        if isinstance(error, GoneError) and (old.host or wanted.is_at(old.url)):
            sync.lose(old)
        else:
            sync.keep(old, hidden=old.metadata != wanted.metadata or not wanted.is_at(old.url))
