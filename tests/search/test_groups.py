"""`group_by`: a full page of distinct values, each with its best image."""

import numpy as np
import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError, Stored
from tests.photos import scene


def metadata(n):
    """One product has most of the photos, and they are the most like the query."""
    product = 0 if n < 60 else n % 12
    known = {
        "product": f"p{product}",
        "number": product,
        "tags": [f"t{n % 3}", f"t{n % 7}"],
        "half": n % 4 / 2,
    }
    return {} if n % 11 == 5 else known | {"maker": {"the name": f"m{n % 5}"}, "new": n % 2 == 0}


@pytest.fixture
def index(place):
    rng = np.random.default_rng(0)
    photos = [np.roll(scene(0), rng.integers(9), 1) if n < 60 else scene(n) for n in range(90)]
    with ImageIndex.open(**place) as index:
        index.ingest([ImageRecord(photo, n, metadata(n)) for n, photo in enumerate(photos)], workers=0)
        yield index


def best_by_hand(hits, values):
    best = {}
    for hit in hits:
        for value in values(hit.metadata) if hit.metadata else ():
            best.setdefault(value, hit.score)
    return best


def test_each_value_comes_once_with_its_best_image(index):
    everything = index.search(Stored(0), limit=90, exact=True)
    for key, values in {
        "product": lambda one: [one["product"]],
        "number": lambda one: [one["number"]],
        "tags": lambda one: one["tags"],
        "half": lambda one: [one["half"]],
        "new": lambda one: [one["new"]],
        "maker.the name": lambda one: [one["maker"]["the name"]],
    }.items():
        hits = index.search(Stored(0), limit=20, group_by=key)
        assert {hit.group: hit.score for hit in hits} == best_by_hand(everything, values)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert all(hit.group in values(hit.metadata) and hit.as_json()["group"] == hit.group for hit in hits)

    for key in ("product", "number", "half"):  # the first round holds one product alone
        hits = index.search(Stored(0), limit=4, group_by=key, candidates=3, where="number>=0")
        assert len({hit.group for hit in hits}) == 4

    with pytest.raises(InputError, match="nearest field is 'product'"):
        index.search(Stored(0), group_by="prodcut")


def test_a_large_group_is_passed_over_rather_than_read_through(index, monkeypatch):
    fetched, fetch = [], index._store.fetch
    monkeypatch.setattr(index._store, "fetch", lambda keys, *rest: fetched.extend(keys) or fetch(keys, *rest))
    assert len(index.search(Stored(0), limit=3, group_by="product", candidates=3)) == 3
    assert len([key for key in fetched if key < 60]) < 30
