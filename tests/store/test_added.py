"""Every record knows when it was added, and a filter can ask."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from qdrant_client import models

from roi_qdrant import ImageIndex, ImageRecord, InputError
from tests.photos import save, scene
from tests.serving import encoded, serving

BOX = (20, 20, 90, 70)


def add(index, *seeds, **metadata):
    return index.ingest([ImageRecord(scene(seed), seed, metadata) for seed in seeds], workers=0)


def passing(index, where=None, filter=None):
    return {image.id for image in index.images(where=where, filter=filter)}


def dates(index):
    return {image.id: image.added for image in index.images()}


def test_a_job_asks_only_among_new_images(index, monkeypatch):
    monkeypatch.setattr("roi_qdrant.search.candidates.FEW", 0)
    add(index, *range(8))
    since = datetime.now(UTC)
    assert add(index, 7, 9, 8, edited=True).new_ids == [8, 9]
    new = f"@added>={since.isoformat()}"
    assert passing(index, new) == {8, 9} and passing(index, f"@added<{since.isoformat()}") == {*range(8)}
    assert passing(index, filter={"must": [{"key": "@added", "range": {"gte": since}}]}) == {8, 9}
    for box in (None, BOX):
        assert {hit.id for hit in index.search(scene(0), box, where=new, candidates=1)} == {8, 9}
    day = index.get(9).added[:10]
    assert 9 in passing(index, f"@added={day}") - passing(index, f"@added!={day}")
    for wrong in ("@added>2024", "@added=yesterday", "@added>yesterday"):
        with pytest.raises(InputError, match="a date such as"):
            passing(index, wrong)


def test_users_own_fields_do_not_collide_with_it(index):
    add(index, 0, **{"added": "1999-01-01", "@added": "1999-01-01"})
    assert passing(index, "added<2000-01-01") == passing(index, '"@added"<2000-01-01') == {0}
    assert not passing(index, "@added<2000-01-01")
    assert index.info().fields.keys() == {"added", '"@added"'}


def test_it_is_kept_through_edits_moves_reindexing_and_copies(photos, tmp_path):
    with ImageIndex.open(tmp_path / "store") as index:
        assert {*index.ingest(photos, workers=0).new_ids} == dates(index).keys()
        before = dates(index)
        save(scene(40), photos / "001.jpg")
        (photos / "002.jpg").rename(photos / "moved.jpg")
        report = index.ingest(photos, workers=0)
        assert (report.updated, report.new_ids, dates(index)) == (2, [], before)
        for profile in ("paper+visual", "visual"):  # one extracts, and the other only carries over
            assert index.reindex(profile, workers=0).new_ids == [] and dates(index) == before
        index.copy(tmp_path / "copy")
    with ImageIndex.open(tmp_path / "copy") as copy:
        assert dates(copy) == before and len(passing(copy, "@added>2020-01-01")) == 12


def test_strict_mode_allows_it_even_on_an_index_of_the_first_release(server, protocol, monkeypatch):
    monkeypatch.setattr("roi_qdrant.search.candidates.FEW", 0)
    server.strict = models.StrictModeConfig(enabled=True, unindexed_filtering_retrieve=False)
    with server.open(protocol) as index:
        add(index, 0)
        store = index._store
        with store.writing("a test"):
            store.update([(one, replace(one, added=None)) for one in index.images()])
            store.save_manifest(indexes={k: v for k, v in store.manifest.indexes.items() if k != "added"})
        assert not index.search(scene(0), BOX, where="@added>2020-01-01")
        add(index, 1)
        assert [hit.id for hit in index.search(scene(0), BOX, where="@added>2020-01-01")] == [1]


def test_the_command_and_the_service(cli, photos, tmp_path):
    report = json.loads(cli("ingest", photos / "000.jpg", "--json", "--workers", 0).stdout)
    with (
        ImageIndex.open(tmp_path / "roi-qdrant-store") as index,
        serving(index, uploads=tmp_path / "uploads") as service,
    ):
        assert report["new_ids"] == [*dates(index)]
        added = service.post("/images", files={"image": encoded(scene(1))}).json()
        assert service.get("/images", params={"where": f"@added>={added['added']}"}).json()["images"] == [
            added
        ]
    assert cli("remove", "--where", f"@added<{added['added']}").stdout == "1 removed\n"
