"""What users stored with any release opens, whole, in this one. Never make these archives again."""

import tarfile
from pathlib import Path

import pytest

from roi_qdrant import ImageIndex, RegionFilter, Stored
from tests.photos import scene

ARCHIVES = {"visual": "format-1.tar.xz", "paper": "format-1.tar.xz", "semantic": "format-1-semantic.tar.xz"}


@pytest.mark.parametrize("profile", ARCHIVES)
def test_format_1(tmp_path, profile):
    """Each index holds scenes 0 to 3 under the four kinds of id, and a file that has gone missing."""
    with tarfile.open(Path(__file__).parents[1] / "data" / ARCHIVES[profile]) as archive:
        archive.extractall(tmp_path, filter="data")
    ids = [7, "sku-1", "6ba7b810-9dad-11d1-80b4-00c04fd430c8", 2**63 + 1]
    with ImageIndex.open(tmp_path, profile, create=False) as index:
        assert (index.info().images, index.info().missing, index.info().profile) == (4, 1, profile)
        assert (index.get("lost").missing, index.get("lost").metadata) == (True, {"kept": True})
        for seed, id in enumerate(ids):
            best = index.search(scene(seed))[0]
            assert (best.id, best.size, best.metadata) == (
                id,
                (192, 128),
                {"seed": seed, "title": f"scene{seed}"},
            )
            assert best.score > 0.98
            assert index.search(scene(seed), box=(20, 20, 90, 80))[0].id == id
        assert [hit.id for hit in index.search(Stored(7), where="seed=2")] == [ids[2]]
        assert [hit.id for hit in index.search(text="scene3")] == [ids[3]]
        assert {hit.box for hit in index.search(scene(0), regions=RegionFilter(kinds=("box",)))} == {
            (20, 20, 90, 80)
        }
        assert index.get(7).added is None and not index.search(scene(0), where="@added>=2020-01-01")
        assert index.ingest({"image": scene(4), "id": 8}, workers=0).added == 1
        assert index.ingest({"image": scene(5), "id": 7}, workers=0).updated == 1
        assert [hit.id for hit in index.search(scene(5), where="@added>=2020-01-01")] == [8]
        assert len([*index.images(filter={"must": [{"is_empty": {"key": "@added"}}]})]) == 4
        assert index.remove(ids) == 4
        assert [hit.id for hit in index.search(scene(4))] == [8]
