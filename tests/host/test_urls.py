"""`attach` and metadata tables, for images that are at URLs."""

import asyncio
import json
import logging

import pytest

from roi_qdrant import AsyncImageIndex, ImageIndex, InputError, Stored, UrlAccess
from tests.host.shop import QUERY, ids, open_shop, point
from tests.origin import status
from tests.photos import scene
from tests.serving import encoded, serving

BOX = (20, 20, 90, 70)


def attach(index, origin, **options):
    access = UrlAccess(f"{origin.url}/photos/", retries=0)
    return index.attach("products", "images", allow_urls=access, workers=0, **options)


def counts(report):
    return report.added, report.updated, report.unchanged, report.missing, len(report.failed)


@pytest.fixture
def attached(client, origin):
    points = [point(n, images=origin.photo(n, "?Signature=SECRET"), tenant="a") for n in range(4)]
    points.append(
        point(4, images=[origin.photo(4, "?token=SECRET"), origin.photo(5)], page="https://a.example/?ref=1")
    )
    open_shop(client, points)
    with ImageIndex.open(client) as index:
        assert attach(index, origin).added == 6 and origin.take_sent() == [*range(6)]
        yield index


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_only_what_changed_is_fetched_again(client, origin, validator):
    origin.validator = validator
    open_shop(client, [point(n, images=origin.photo(n, "?Signature=old")) for n in range(4)])
    with ImageIndex.open(client) as index:
        attach(index, origin)
        origin.take_sent()
        origin.files["/photos/000.jpg"] = encoded(scene(40))
        client.set_payload("products", {"images": origin.photo(1, "?Signature=new")}, [1])
        client.set_payload("products", {"images": origin.photo(9)}, [2])
        assert index.rerank(scene(1), client.query_points("products", **QUERY), share=1)[0].id == 1
        report = attach(index, origin)
        assert (origin.take_sent(), report.updated) == (([0, 9], 2) if validator else ([9], 1))
        assert index.search(scene(9))[0].id == 2 and index.get(1).url.endswith("new")
        assert not validator or index.search(scene(40))[0].id == 0


def test_a_lost_image_is_hidden_and_an_outage_loses_nothing(attached, client, origin):
    files = dict(origin.files)
    origin.files |= {"/photos/000.jpg": None, "/photos/001.jpg": status(503), "/photos/002.jpg": status(503)}
    client.set_payload("products", {"tenant": "b"}, [2])
    assert counts(attach(attached, origin, prune=True)) == (0, 0, 3, 1, 3)
    assert attached.get(0) is None and {*ids(attached.search(scene(2), where="tenant=a"))} == {1, 3}
    origin.files = {}
    with pytest.raises(InputError, match="nothing was changed"):
        attach(attached, origin, prune=True)
    origin.files = files
    assert counts(attach(attached, origin)) == (1, 1, 4, 0, 0) and origin.take_sent() == [0]


def test_a_url_outside_the_prefixes_is_never_asked_for(attached, client, origin, photos):
    origin.asked.clear()
    client.set_payload("products", {"images": f"{origin.url}/private/0.jpg?token=SECRET"}, [0])
    [(name, reason)] = attach(attached, origin, ids=[0]).failed
    assert "not under an allowed prefix" in reason and "SECRET" not in name and attached.get(0).missing
    with pytest.raises(InputError, match="--allow-url"):
        attached.attach("products", "images", photos, workers=0)
    assert not origin.asked


def test_a_change_in_the_hidden_part_of_a_url_is_another_image(attached, client, origin):
    client.set_payload("products", {"images": [origin.photo(4, "?token=OTHER"), origin.photo(5)]}, [4])
    assert {hit.id: hit.path for hit in attached.hybrid(scene(4), **QUERY)}[4] is None


def test_thumbnails_boxes_copies_and_reindexing_fetch_it_again(attached, origin, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    attached.reindex("paper", workers=0)
    attached.copy(tmp_path / "copy")
    assert origin.take_sent() == [*range(6)] and not ImageIndex.check(tmp_path / "copy").faults
    origin.files["/photos/003.jpg"] = status(403)
    with ImageIndex.open(tmp_path / "copy") as copy:
        assert copy.search(Stored(2), BOX)[0].id == 2
    with serving(attached, allow_hybrid=True) as service:
        answers = [service.get("/thumbnail", params={"id": id}) for id in ("4#image=2", 3, origin.photo(9))]
        assert [one.status_code for one in answers] == [200, 404, 404]
        assert (
            answers[0].content
            == service.post("/preview", files={"image": origin.files["/photos/005.jpg"]}).content
        )
        assert service.post("/search", data={"image": origin.photo(9)}).status_code == 422
        answers += [service.get("/images"), service.post("/search", data={"id": 4, "explain": True})]
        answers += [service.post("/hybrid", data={"id": 4, "query": json.dumps(QUERY)})]
    assert origin.take_sent() == [2, 5] and answers[-1].json()["hits"][0]["metadata"]
    assert "SECRET" not in str([one.text for one in answers[1:]]) + caplog.text + repr([*attached.images()])
    assert attached.get(4).metadata["page"] == "https://a.example/?ref=1" and not attached.search(
        text="secret"
    )


def test_it_can_be_awaited(client, origin, tmp_path):
    async def run():
        async with await AsyncImageIndex.open(tmp_path) as index:
            await index.attach("products", "images", allow_urls=origin.url, ids=[1], client=client, workers=0)
            return await index.file(1)

    open_shop(client, [point(n, images=origin.photo(n)) for n in range(2)])
    assert asyncio.run(run()).file == origin.files["/photos/001.jpg"] and origin.take_sent() == [1, 1]


@pytest.fixture
def ingest(origin, tmp_path):
    def run(*rows, sources=None, prefix=f"{origin.url}/photos", **options):
        (tmp_path / "table.csv").write_text("\n".join(["Image URL,id,shop", *rows]))
        return index.ingest(sources, metadata=tmp_path / "table.csv", allow_urls=prefix, workers=0, **options)

    with ImageIndex.open(tmp_path / "store") as index:
        run.index = index
        yield run


def test_a_table_of_urls(ingest, origin, photos):
    index, rows = (
        ingest.index,
        [f"{origin.photo(0)},1,a", f"{origin.photo(1, '?Expires=1')},,a", f"{origin.photo(2)},,a"],
    )
    assert counts(ingest(*rows, "003.jpg,3,a", sources=photos / "003.jpg")) == (4, 0, 0, 0, 0)
    unnamed, before = index.search(scene(1))[0].id, index.get(index.search(scene(2))[0].id)
    rows = [f"{origin.photo(7)},1,a", f"{origin.photo(1, '?Expires=2')},,b", f"{origin.photo(2)},2,a"]
    assert counts(ingest(*rows)) == (0, 3, 0, 0, 0) and origin.take_sent() == [0, 1, 2, 2, 7]
    assert {one.id: one.metadata["shop"] for one in index.images()} == {1: "a", 2: "a", 3: "a", unnamed: "b"}
    assert index.get(2).added == before.added
    origin.files["/photos/007.jpg"] = None
    assert counts(ingest(*rows[:2], prune=True)) == (0, 0, 1, 1, 1) and index.get(2) and not index.get(1)
    assert index.reindex("paper", workers=0).added == 3
    assert index.remove(origin.photo(2)) == index.remove(f"{origin.url}/photos/") == 1


def test_a_row_cannot_take_another_photos_id(ingest, origin, photos):
    origin.files["/other/1.jpg"] = origin.files["/other/2.jpg"] = encoded(scene(30))
    ingest(f"{origin.photo(0)},1,a", "003.jpg,3,a", sources=photos / "003.jpg")
    before = [*ingest.index.images()]
    with pytest.raises(InputError, match="already belongs"):
        ingest(f"{origin.url}/other/1.jpg,1,b", f"{origin.url}/other/2.jpg,3,b", prefix=f"{origin.url}/other")
    assert "already belongs" in ingest("004.jpg,1,b", sources=photos / "004.jpg").failed[0].reason
    assert [*ingest.index.images()] == before


def test_a_table_fetches_nothing_unasked_and_shows_no_secret(ingest, origin, photos):
    row = f"{origin.photo(0, '?token=SECRET')},1,a"
    for cause, rows, options in (
        ("prefixes that may be fetched", [row], {"prefix": None}),
        ("allow their prefix", [row], {"prefix": None, "sources": photos}),
        ("not under an allowed prefix", [row], {"prefix": f"{origin.url}/other"}),
        ("other values on line 2", [row, row[:-1] + "b"], {}),
    ):
        with pytest.raises(InputError, match=cause) as refusal:
            ingest(*rows, **options)
        assert "SECRET" not in str(refusal.value)
    assert ingest(row, "001.jpg,2,a", prefix=None, sources=photos).unmatched == [
        origin.photo(0, "?token=***")
    ]
    assert not origin.asked


def test_the_commands(server, cli, origin, tmp_path):
    open_shop(server.client(), [point(n, image=origin.photo(n, "?sig=SECRET")) for n in (1, 99)])
    allowed = "--allow-url", origin.url, "--workers", 0
    attached = cli("attach", "products", "--source", server.url, "--path-key", "image", *allowed)
    assert (attached.returncode, attached.stdout[:7]) == (
        3,
        "1 added",
    ) and "099.jpg?sig=***: " in attached.stderr
    (tmp_path / "table.csv").write_text(f"url\n{origin.photo(2)}")
    assert cli("ingest", "--metadata", "table.csv", *allowed, "--fetch-parallel", 2).stdout.startswith(
        "1 added"
    )
    origin.take_sent()
    cli("search", "--id", 1, "--sheet", "hits.png", "--format", "yolo", "--out", "set").check_returncode()
    assert origin.take_sent() == [1, 1, 1, 2, 2] and len([*(tmp_path / "set" / "images").iterdir()]) == 2
