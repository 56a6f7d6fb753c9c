"""The rows of a metadata table that name URLs: which record each continues."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from roi_qdrant.batching import batched
from roi_qdrant.errors import InputError
from roi_qdrant.fetching.access import UrlAccess
from roi_qdrant.fetching.urls import masked, unsigned
from roi_qdrant.ids import key_of, short_hash
from roi_qdrant.ingest.download import downloaded
from roi_qdrant.ingest.sync import Sync
from roi_qdrant.ingest.wanted import Wanted
from roi_qdrant.store.records import StoredImage

_PAGE = 512


def linked_images(sync: Sync, access: UrlAccess, rows: Sequence[Wanted], alone: bool) -> Iterator[Wanted]:
    """If they are `alone` in the run and none can be fetched, that is an error, as an empty folder is."""
    found = 0
    for wanted in downloaded(sync, access, _identified(sync, access, rows)):
        found += 1
        yield wanted
    if alone and not found:
        raise InputError("no image of the table was fetched ({}: {})".format(*sync.report.failed[0]))


def _identified(sync: Sync, access: UrlAccess, rows: Sequence[Wanted]) -> Iterator[Wanted]:
    named = {key_of(row.id) for row in rows if row.id is not None}
    for page in batched(rows, _PAGE):
        by_id = sync.store.get([key_of(row.id) for row in page if row.id is not None])
        by_url: defaultdict[str, list[StoredImage]] = defaultdict(list)
        for record in sync.store.under(unsigned(row.url or "") for row in page):
            if record.url and not (record.host or record.is_later_page or record.key in named):
                by_url[unsigned(record.url)].append(record)
        for row in page:
            address = unsigned(row.url or "")
            if row.id is None:
                old = next(iter(by_url[address]), None)
                row.id, row.auto_id = (
                    (old.id, old.auto_id) if old else (short_hash(address.encode()) >> 10, True)
                )
            elif (old := by_id.get(key_of(row.id))) and not _may_continue(old, access):
                reason = f"the id {old.id!r} already belongs to {old.path or 'another image'}"
                sync.fail(masked(row.url or ""), f"{reason}: use another id, or remove that image first")
                continue
            else:
                row.replaces = tuple(by_url[address])
            yield row.continuing(old)


def _may_continue(record: StoredImage, access: UrlAccess) -> bool:
    """Under these prefixes, a new URL for an id is a move or an edit. Elsewhere it is another's photo."""
    is_gone = record.missing and record.absence == "gone"
    return not record.host and (is_gone or bool(record.url and access.allows(record.url)))
