"""A point may have several images, and `attach` may be told which points have changed."""

import random
import uuid

import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError, Stored
from tests.catalogue import assert_no_region_astray
from tests.host.shop import QUERY, ids, matching, names, open_shop, point
from tests.photos import scene

UUID = str(uuid.UUID(int=9))


def attach(index, photos, key="images[]", **options):
    return index.attach("products", key, photos, workers=0, **options)


def shown(hits):
    return [(hit.id, hit.path and int(hit.path[-7:-4])) for hit in hits]


@pytest.fixture(params=["beside", "folder"])
def attached(request, client, photos, tmp_path):
    points = [
        point(0, images=names(0, 1, 2), tenant="a"),
        point(1, images=names(3), tenant="a"),
        point(2, UUID, images=names(4, 5, 5), tenant="b"),
    ]
    open_shop(client, points)
    with ImageIndex.open(client if request.param == "beside" else tmp_path / "store") as index:
        assert attach(index, photos, client=client).added == 6
        yield index


def test_a_point_scores_as_its_best_image(attached, client):
    theirs = client.query_points("products", **QUERY)
    for seed, owner in enumerate([0, 0, 0, 1, UUID, UUID]):
        for hits in (
            attached.search(scene(seed)),
            attached.rerank(scene(seed), theirs, share=1),
            attached.rerank(scene(seed), ids(theirs.points), share=1),
            attached.hybrid(scene(seed), share=1, **QUERY),
        ):
            assert shown(hits)[0] == (owner, seed) and hits[0].region_score > 0.95
            assert sorted(map(str, ids(hits))) == ["0", UUID, "1"]
        best = hits[0]
        assert attached.get(best.id if best.image_id is None else best.image_id).path == best.path
    alone = {"limit": 1, "candidates": 1, "share": 1, **QUERY}
    for filter in (None, matching("tenant", "b")):
        assert shown(attached.hybrid(scene(5), filter=filter, **alone)) == [(UUID, 5)]
    assert shown(attached.search(scene(5), filter={"must": [{"has_id": [UUID]}]})) == [(UUID, 5)]
    assert UUID not in ids(attached.search(scene(5), filter={"must_not": [{"has_id": [UUID]}]}))
    assert attached.search(Stored("0#image=3"))[0].as_json()["image_id"] == "0#image=3"
    assert attached.remove(0) == 3


@pytest.mark.parametrize("images", [names(0, 1), []])
def test_a_point_whose_list_has_changed_is_not_indexed(attached, client, images):
    client.set_payload("products", {"images": images}, [0])
    theirs = client.query_points("products", **QUERY)
    for hits in (attached.rerank(scene(2), theirs), attached.hybrid(scene(2), with_payload=False, **QUERY)):
        assert dict(shown(hits))[0] is None


def test_only_the_images_that_changed_are_read(attached, client, photos):
    client.set_payload("products", {"images": names(7, 2, 1, 0)}, [0])
    steps = []
    report = attach(attached, photos, progress=lambda *step: steps.append(step))
    assert report.added == 1 and steps[-1][:2] == ("Indexing", 1)


def test_one_unreadable_image_leaves_the_others(attached, client, photos):
    (photos / "000.jpg").unlink()
    client.set_payload("products", {"images": [*names(0, 1), "../x.jpg"], "tenant": "b"}, [0])
    assert len(attach(attached, photos).failed) == 2
    assert shown(attached.rerank(scene(0), [0])) == [(0, 1)]
    assert ids(attached.search(scene(2), where="tenant=a")) == [1]
    assert (
        "is that of a point"
        in attached.ingest(ImageRecord(scene(9), "0#image=2"), workers=0).failed[0].reason
    )


@pytest.mark.parametrize("by_ids", [False, True])
def test_the_index_follows_any_changes(attached, client, photos, by_ids):
    rng = random.Random(by_ids)
    for _ in range(8):
        changed = rng.sample([0, 1, UUID, 7], 2)
        for id in changed:
            images, tenant = names(*rng.sample(range(6), rng.randrange(4))), rng.choice("ab")
            client.upsert("products", [point(0, id, images=images, tenant=tenant)])
            if rng.random() < 0.2:
                client.delete("products", [id])
        client.upsert("products", [point(9, images=names(9), tenant="c")])
        attach(attached, photos, prune=rng.random() < 0.5, ids=[*changed, 9] if by_ids else None)
        live = client.scroll("products")[0]
        due = [(str(one.id), one.payload["tenant"], name) for one in live for name in one.payload["images"]]
        held = [(str(one.point_id), one.metadata["tenant"], one.path[-7:]) for one in attached.images()]
        assert sorted(held) == sorted({*due})
    assert_no_region_astray(attached)


@pytest.mark.parametrize(
    ("key", "seeds"),
    [
        ("all", [0, 1]),
        ("all[1]", [1]),
        ("kinds[].image", [2, 3]),
        ("kinds[].more[]", [4, 5, 6]),
        ("one[]", [7]),
    ],
)
def test_keys(client, photos, key, seeds):
    kinds = [{"image": "002.jpg", "more": names(4, 5)}, {}, {"image": "003.jpg", "more": names(6)}]
    open_shop(client, [point(0, all=names(0, 1), kinds=kinds, one="007.jpg")])
    with ImageIndex.open(client) as index:
        attach(index, photos, key)
        assert sorted(one.path[-7:] for one in index.images()) == names(*seeds)


def test_a_loader_may_give_a_list(client, tmp_path):
    asked = []

    def loader(point):
        asked.append(point.id)
        return [scene(seed) for seed in point.payload["seeds"]]

    open_shop(client, [point(0, seeds=[0, 1, 2]), point(1, seeds=[3, 4])])
    with ImageIndex.open(tmp_path) as index:
        assert index.attach("products", loader=loader, client=client, workers=0).added == 5
        client.set_payload("products", {"seeds": [4]}, [1])
        report = index.attach("products", loader=loader, prune=True, workers=0)
        assert (asked, report.unchanged, report.updated, report.pruned) == ([0, 1, 1], 3, 1, 1)
        index.reindex("paper", loader=loader, workers=0)
        assert sorted(asked[3:]) == [0, 1]
        best = [index.search(scene(seed))[0] for seed in (2, 4)]
        assert [(hit.id, hit.image_id) for hit in best] == [(0, "0#image=3"), (1, None)]


def test_given_ids_are_all_that_is_read_or_changed(attached, client, photos, monkeypatch):
    client.delete("products", [0, 1])
    client.upsert("products", [point(n, images=names(n), tenant="a") for n in (7, 8)])
    scroll, filters = client.scroll, []
    monkeypatch.setattr(
        client,
        "scroll",
        lambda name, **asked: filters.append(asked["scroll_filter"]) or scroll(name, **asked),
    )
    report = attach(attached, photos, ids=iter([0, "7", 99]), prune=True)
    assert (report.added, report.pruned) == (1, 3) and filters and None not in filters
    assert {one.point_id for one in attached.images()} == {1, 7, UUID} and not attached.info().missing
    assert attach(attached, photos, ids=[]).pruned == 0
    assert attach(attached, photos, ids=1).pruned == 1
    client.set_payload("products", {"images": ["absent.jpg"], "tenant": "b"}, [7])
    assert attach(attached, photos, ids=[7]).failed and attached.get(7).missing
    with pytest.raises(InputError, match="integer or a UUID"):
        attach(attached, photos, ids=["sku-7"])


def test_the_command_takes_ids(server, cli, photos):
    server.add_products(6)
    command = (
        "attach",
        "products",
        "--source",
        server.url,
        "--path-key",
        "image",
        "--root",
        photos,
        "--workers",
        0,
    )
    assert cli(*command, "--id", 1, "--ids-from", "-", input="2\r\n3\n").stdout.startswith("3 added")
    assert cli(*command, "--ids-from", "-", input="").stdout.startswith(
        "0 added, 0 updated, 0 unchanged, 0 mi"
    )
