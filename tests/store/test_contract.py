"""What every engine must do. With ROI_QDRANT_TEST_SERVER set, that includes a real server."""

import uuid

import numpy as np
import pytest
from PIL import Image

from roi_qdrant import ImageIndex, ImageRecord, InputError, ProfileError, Stored, StoreError, extract
from tests.photos import save, scene, with_badge


def ingest(index, sources, **options):
    return index.ingest(sources, workers=0, **options)


def catalogue(count=12):
    colors = ["red", "green", "blue"]
    return [
        ImageRecord(scene(n), id=n, metadata={"color": colors[n % 3], "price": n * 1.5, "title": f"item {n}"})
        for n in range(count)
    ]


@pytest.mark.parametrize("profile", ["paper", "visual"])
def test_each_photo_finds_itself(place, shared_photos, profile):
    with ImageIndex.open(**place, profile=profile) as index:
        assert ingest(index, shared_photos).added == 12
        for path in sorted(shared_photos.iterdir()):
            hits = index.search(path, limit=5)
            assert hits[0].path == str(path)
            assert hits[0].score > 0.95
            assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
            assert len(hits) == 5 and hits[-1].score >= 0


def test_an_empty_index_answers_with_nothing(index):
    assert index.search(scene(0)) == []
    assert (index.info().images, index.info().regions) == (0, 0)


def test_it_reopens_with_its_own_profile(place, shared_photos):
    with ImageIndex.open(**place, profile="paper") as index:
        ingest(index, shared_photos)
        before = index.search(scene(3))
    with ImageIndex.open(**place, create=False) as index:
        assert (index.info().profile, index.info().format) == ("paper", 1)
        assert index.search(scene(3)) == before
    with pytest.raises(ProfileError, match="uses the 'paper' profile, not 'visual'"):
        ImageIndex.open(**place, profile="visual")


def test_opening_without_create_makes_nothing(place):
    for _ in range(2):
        with pytest.raises(StoreError, match="there is no index"):
            ImageIndex.open(**place, create=False)


def test_a_second_ingest_changes_nothing(index, shared_photos):
    ingest(index, shared_photos)
    info = index.info()
    report = ingest(index, shared_photos)
    assert (report.added, report.updated, report.unchanged) == (0, 0, 12)
    assert index.info() == info
    assert info.regions == sum(len(extract(path).regions) for path in shared_photos.iterdir())


def test_region_points_are_readable(index):
    ingest(index, ImageRecord(scene(1), id=7))
    fields = ["image", "kind", "weight", "centroid", "box", "color", "texture"]
    stored = [payload for _, payload in index._store._engine.scroll("regions", fields)]
    expected = extract(scene(1)).regions
    assert [tuple(one["box"]) for one in stored] == [region.box for region in expected]
    for one, region in zip(stored, expected, strict=True):
        assert (one["image"], one["kind"]) == (7, region.kind)
        numbers = [one["weight"], *one["centroid"], *one["color"], *one["texture"]]
        assert numbers == pytest.approx(
            [region.weight, *region.centroid, *region.color, *region.texture], abs=1e-3
        )


def test_a_box_query_says_where_it_matched(index):
    ingest(index, [*catalogue(), ImageRecord(with_badge(scene(50), (120, 60, 64, 60)), id="marked")])
    best = index.search(with_badge(scene(51), (10, 10, 64, 60)), box=(10, 10, 64, 60))[0]
    x, y, width, height = best.box
    assert best.id == "marked"
    assert 120 <= x + width / 2 <= 184 and 60 <= y + height / 2 <= 120


def test_every_kind_of_source_and_id(index, tmp_path):
    ids = [2**64 - 1, "sku/é 1", str(uuid.UUID(int=5)), 0]
    path = save(scene(1), tmp_path / "a.png")
    images = [path, save(scene(2), tmp_path / "b.png").read_bytes(), Image.fromarray(scene(3)), scene(4)]
    assert (
        ingest(index, [{"image": image, "id": id} for image, id in zip(images, ids, strict=True)]).added == 4
    )
    for seed, id in enumerate(ids, 1):
        assert index.search(scene(seed))[0].id == index.search(Stored(id))[0].id == id
    assert [index.get(id).path for id in ids] == [str(path.resolve()), None, None, None]


def test_metadata_comes_back_whole(index):
    metadata = {
        "a": {"b": [1, 2.5, None, {"c": "<é>"}]},
        "long": "x" * 5000,
        'odd "key".': True,
        "big": 2**63,
    }
    ingest(index, ImageRecord(scene(1), id=1, metadata=metadata))
    assert index.search(scene(1))[0].metadata == metadata


def test_new_metadata_replaces_the_old_in_hits_and_filters(index):
    ingest(index, catalogue())
    report = ingest(index, ImageRecord(scene(0), id=0, metadata={"color": "pink", "title": "flamingo"}))
    assert (report.added, report.updated) == (0, 1)
    assert [hit.metadata for hit in index.search(scene(0), where="color=pink")] == [
        {"color": "pink", "title": "flamingo"}
    ]
    assert {hit.id for hit in index.search(scene(0), where="color=red")} == {3, 6, 9}
    assert [hit.id for hit in index.search(text="flamingos")] == [0]
    assert 0 not in {hit.id for hit in index.search(text="item", limit=20)}


def test_a_replaced_image_leaves_no_old_region(index):
    ingest(index, ImageRecord(scene(1), id=1, boxes=[(0, 0, 30, 30), (40, 40, 50, 50)]))
    assert index.info().regions == len(extract(scene(1)).regions) + 2
    ingest(index, ImageRecord(scene(2), id=1))
    assert (index.info().images, index.info().regions) == (1, len(extract(scene(2)).regions))


def test_text_and_image_are_fused(index):
    ingest(index, catalogue())
    by_text = index.search(text="green", limit=20)
    assert {hit.id for hit in by_text} == {1, 4, 7, 10}
    fused = index.search(scene(4), text="green")
    assert fused[0].id == 4 and {hit.id for hit in fused[:4]} == {1, 4, 7, 10}
    ingest(index, [], text_fields=["title"])
    assert index.search(text="green") == []


def test_remove_by_id_file_folder_and_filter(index, photos):
    ingest(index, [photos, *catalogue(6)])
    assert index.remove([0, "1", Stored(2), "no such id"]) == 3
    assert index.remove(photos / "003.jpg") == 1
    assert index.remove(str(photos)[:-1]) == 0
    assert index.remove(where="color=green") == 1
    assert index.remove([3, 5], where="color=red") == 1
    assert index.remove([]) == index.remove([], where="color=blue") == 0
    assert index.remove(str(photos)) == 11
    assert [hit.id for hit in index.search(scene(0))] == [5]
    assert index.info().regions == len(extract(scene(5)).regions)
    assert len([*photos.iterdir()]) == 12
    for careless in ({}, {"targets": ""}, {"filter": {"must": []}}):
        with pytest.raises(InputError):
            index.remove(**careless)


def test_images_are_paged(index):
    ingest(index, catalogue())
    pages, after = [], None
    while page := [image.id for image in index.images(5, after)]:
        pages.append(page)
        after = page[-1]
    assert pages == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9], [10, 11]]
    assert [image.id for image in index.images(where="price>=15")] == [10, 11]


def test_a_vanished_file_is_hidden_until_pruned(index, photos):
    ingest(index, photos)
    content = (photos / "004.jpg").read_bytes()
    (photos / "004.jpg").unlink()
    assert ingest(index, photos).missing == 1
    assert (index.info().images, index.info().missing) == (11, 1)
    hits = index.search(content, limit=11)
    assert len(hits) == 11 and str(photos / "004.jpg") not in {hit.path for hit in hits}
    assert ingest(index, photos, prune=True).pruned == 1
    assert (index.info().images, index.info().missing) == (11, 0)


def test_reindex_keeps_ids_and_metadata(place, photos):
    records = [ImageRecord(path, id=path.stem, metadata={"n": int(path.stem)}) for path in photos.iterdir()]
    with ImageIndex.open(**place) as index, ImageIndex.open(**place) as reader:
        ingest(index, records)
        reader.search(scene(2))
        for profile in ("paper", "visual"):
            assert index.reindex(profile, workers=0).added == 12
            for handle in (index, reader):
                best = handle.search(photos / "002.jpg", where="n<5")[0]
                assert (best.id, best.metadata, handle.info().profile) == ("002", {"n": 2}, profile)


def test_a_copy_gives_the_same_hits_both_ways(place, tmp_path):
    with ImageIndex.open(tmp_path / "first") as first:
        ingest(first, catalogue())
        expected = first.search(scene(20), where="price>2", text="red")
        assert first.copy(place["store"], place["collection"]).added == 12
        assert first.copy(place["store"], place["collection"]).unchanged == 12
    with ImageIndex.open(**place) as second:
        second.copy(tmp_path / "third")
    with ImageIndex.open(tmp_path / "third") as third:
        hits = third.search(scene(20), where="price>2", text="red")
        assert [(hit.id, hit.box, hit.metadata) for hit in hits] == [
            (hit.id, hit.box, hit.metadata) for hit in expected
        ]
        np.testing.assert_allclose([hit.score for hit in hits], [hit.score for hit in expected], atol=1e-5)


def test_a_newer_format_is_refused_untouched(place):
    with ImageIndex.open(**place) as index:
        engine = index._store._engine
        newer = engine.read_manifest() | {"format": 99, "unheard_of": True}
        engine.write_manifest(newer)
        with pytest.raises(StoreError, match=r"format 99.*upgrade"):
            ImageIndex.open(**place)
        assert engine.read_manifest() == newer


def test_a_closed_index_says_so(index):
    index.close()
    with pytest.raises(StoreError, match="closed"):
        index.search(scene(0))


def test_what_a_later_version_added_to_the_manifest_is_kept(place):
    with ImageIndex.open(**place) as index:
        engine = index._store._engine
        engine.write_manifest(engine.read_manifest() | {"unheard_of": [1]})
        ingest(index, catalogue(1))
        assert "color" in index.info().fields
        assert engine.read_manifest()["unheard_of"] == [1]
