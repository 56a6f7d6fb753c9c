"""Each page of a file is an image. The first page's record is the file's, and the others follow it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from roi_qdrant.ids import Key, key_of
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.schema import Encoded
from roi_qdrant.store.store import Store

_LONGEST_STEM = 1000


def page_id(first: StoredImage, page: int) -> str:
    # By its key where that is a UUID, since the id may be spelt in several ways.
    stem = first.id if isinstance(first.key, int) and len(str(first.id)) <= _LONGEST_STEM else first.key
    return f"{stem}#page={page}"


def later_pages(store: Store, first: StoredImage) -> dict[Key, StoredImage]:
    return store.get([key_of(page_id(first, page)) for page in range(2, first.pages + 1)])


def put_files(
    store: Store,
    files: Sequence[tuple[StoredImage, Mapping[int, Encoded], int]],
    based_on: Iterable[StoredImage],
) -> None:
    """Each is a record as it is to be, its readable pages by number, and how many pages it now has."""
    later, firsts = [], []
    surplus: list[StoredImage] = []
    for record, extractions, pages in files:
        stored = later_pages(store, record)
        first = replace(record, page=1 if pages > 1 else None, pages=pages)
        for page in extractions.keys() - {1}:
            old = stored.pop(key_of(page_id(first, page)), None)
            later.append((_as_page(first, page, old.regions if old else 0), extractions[page]))
        surplus += stored.values()
        firsts.append((first, extractions[1]))
    store.delete(surplus)
    if later:
        store.put(later)
    store.put(firsts, based_on)


def update_files(store: Store, changes: Sequence[tuple[StoredImage, StoredImage]]) -> None:
    later = [
        (page, replace(_as_page(new, page.page or 0, page.regions), id=page.id, hash=page.hash))
        for old, new in changes
        if old.pages > 1 and old != new
        for page in later_pages(store, old).values()
    ]
    store.update([*later, *changes])


def with_pages(store: Store, records: Iterable[StoredImage]) -> list[StoredImage]:
    """Each file's first page comes last, so that a deletion that is cut short is found and finished."""
    records = [*records]
    later = {key: page for record in records for key, page in later_pages(store, record).items()}
    return [*later.values(), *(record for record in records if record.key not in later)]


def _as_page(first: StoredImage, page: int, regions: int) -> StoredImage:
    return replace(first, id=page_id(first, page), page=page, pages=0, regions=regions, boxes=(), homes=())
