"""Several writers on one server. Each handle stands for a process: handles share nothing."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jwt
import pytest

from roi_qdrant import ImageRecord, StoreError
from roi_qdrant.engines.server import turns
from roi_qdrant.engines.server.control import CONTROL_KEY
from roi_qdrant.store.finder import Finder
from tests.catalogue import assert_no_region_astray, records
from tests.live import KEY, until
from tests.photos import scene
from tests.standin import Refusal

BOXES = [(0, 0, 30, 30), (40, 40, 50, 50)]


@pytest.fixture
def pair(server, protocol):
    with server.open(protocol) as one, server.open(protocol) as other:
        yield one, other


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(turns, "LEASE", 1.0)


def once(action):
    """A progress callback that acts once: after a run has planned, and before it writes."""
    waiting = [action]
    return lambda stage, done, total: stage == "Indexing" and waiting and waiting.pop()()


def test_an_upload_in_the_middle_of_an_ingest_keeps_its_fields(pair, shared_photos):
    nightly, service = pair
    upload = ImageRecord(scene(50), 50, {"note": "x" * 300, "kind": "upload"})
    nightly.ingest(
        records(shared_photos, 3), workers=0, progress=once(lambda: service.ingest(upload, workers=0))
    )
    assert nightly.info().fields.keys() == {"kind", "shop", "title"}
    assert (nightly.info().images, nightly._store.manifest.bulky_fields) == (4, ["note"])


def test_two_writers_of_one_id_leave_no_region_astray(pair):
    one, other = pair
    rival = once(lambda: other.ingest(ImageRecord(scene(1), 7, boxes=BOXES), workers=0))
    one.ingest(ImageRecord(scene(2), 7), workers=0, progress=rival)
    assert one.search(scene(2))[0].score > 0.95
    assert_no_region_astray(one)


def test_a_new_picture_keeps_the_metadata_that_another_writer_gave_meanwhile(pair):
    one, other = pair
    one.ingest(ImageRecord(scene(1), 7, {"price": 1}), workers=0)
    edit = once(lambda: other.ingest(ImageRecord(scene(1), 7, {"price": 2}), workers=0))
    one.ingest(ImageRecord(scene(2), 7), workers=0, progress=edit)
    [hit] = one.search(scene(2), where="price=2")
    assert hit.score > 0.95


def test_a_handle_writes_on_after_anothers_reindex(pair, shared_photos):
    one, other = pair
    other.reindex("paper", workers=0)
    assert (one.ingest(records(shared_photos, 1), workers=0).added, one.profile.name) == (1, "paper")


def test_changes_planned_from_an_old_record_merge_with_the_new(pair, shared_photos):
    one, other = pair
    one.ingest(records(shared_photos, 4), workers=0)
    old, store = [*one.images()], one._store
    with store.writing("a test"):
        other.remove(0)
        other.ingest([ImageRecord(scene(n), n, boxes=BOXES) for n in (1, 2)], workers=0)
        other.ingest(ImageRecord(shared_photos / "003.jpg", 3, boxes=BOXES), workers=0)
        store.update([(record, replace(record, metadata={"shop": 9}, stamp="touched")) for record in old[:2]])
        store.delete(old[2:])
    assert [(image.id, image.metadata["shop"]) for image in one.images()] == [(1, 9), (2, 0)]
    assert one.get(1).stamp != "touched"
    assert one._store._engine.count(
        "regions", {"must": [{"key": "metadata.shop", "match": {"value": 9}}]}
    ) == (one.get(1).regions)
    assert_no_region_astray(one)


def test_a_prune_spares_the_regions_of_an_image_that_is_being_written(pair, monkeypatch):
    one, other = pair
    engine, pruning = one._store._engine, []
    upsert = engine.upsert

    def upsert_late(part, points):
        if part == "images":
            pruning.append(threads.submit(other.ingest, [], prune=True, workers=0))
            until(lambda: pruning[0].done() or len(engine._control.read().claims) == 2)
        upsert(part, points)

    monkeypatch.setattr(engine, "upsert", upsert_late)
    with ThreadPoolExecutor(1) as threads:
        one.ingest(ImageRecord(scene(1), 1), workers=0)
        pruning[0].result()
    assert_no_region_astray(one)


def test_turns_never_overlap_and_none_is_starved(server, protocol):
    inside, order, everyone = [], [], threading.Barrier(3)

    def write(number):
        def count(manifest):
            inside.append(number)
            engine.write_manifest(manifest | {"count": manifest.get("count", 0) + 1})
            order.append(number)
            assert inside == [number]
            inside.pop()

        with server.open(protocol) as index:
            engine = index._store._engine
            everyone.wait(60)
            for _ in range(6):
                engine.in_turn(count)

    with ThreadPoolExecutor(3) as threads:
        [*threads.map(write, range(3))]
    with server.open() as index:
        assert index._store._engine.read_manifest()["count"] == 18
    assert {*order[:12]} == {0, 1, 2}


def test_a_killed_writer_is_passed_and_a_slow_one_is_not(pair, short_lease):
    one, other = pair
    engine = one._store._engine
    engine._control.post("killed", json.dumps(turns.Ticket(0, 1, "an ingest")), once=False)
    assert other.ingest(ImageRecord(scene(1), 1), workers=0).added == 1
    assert engine._control.read().claims == {}

    def slow(_):
        if not removal:
            removal.append(threads.submit(other.remove, 1))
        time.sleep(2.5 * turns.LEASE)
        return removal[0].done()

    removal = []
    with ThreadPoolExecutor(1) as threads:
        assert not engine.in_turn(slow)
        assert removal[0].result() == 1


def test_a_writer_that_was_passed_writes_nothing_until_its_next_turn(standin, short_lease):
    with standin.open() as frozen, standin.open() as other:
        engine, seen = frozen._store._engine, []

        def write(manifest):
            seen.append("metadata.kind" in manifest["indexes"])
            if len(seen) == 1:
                with engine._turns._held._posting:  # as when a process is suspended
                    other.ingest(ImageRecord(scene(1), 1, {"kind": "upload"}), workers=0)
            engine.write_manifest(manifest | {"written": True})

        engine.in_turn(write)
        assert seen == [False, True]
        assert "kind" in frozen.info().fields


def test_a_claim_that_could_not_be_withdrawn_does_not_hold_up_its_own_writer(standin, monkeypatch):
    monkeypatch.setattr(turns, "LEASE", 3600)
    with standin.open() as index:
        standin.fail("delete_payload", Refusal(400))
        for n in range(2):
            index.ingest(ImageRecord(scene(n), n), workers=0)
        assert index._store._engine._control.read().claims == {}


def test_writes_around_a_reindex_are_kept(pair, shared_photos, monkeypatch):
    rebuilder, writer = pair
    images = records(shared_photos, 8)
    writer.ingest(images[:3], workers=0)
    engine = rebuilder._store._engine
    adopt, late = engine.adopt, []

    def adopt_with_a_writer_waiting(successor):
        late.append(threads.submit(writer.ingest, images[5 + len(late)], workers=0))
        until(lambda: late[-1].done() or len(engine._control.read().claims) == 2)
        adopt(successor)

    monkeypatch.setattr(engine, "adopt", adopt_with_a_writer_waiting)
    with ThreadPoolExecutor(1) as threads:
        for number in (0, 1):  # collections are replaced, and then aliases
            meanwhile = once(lambda n=number: (writer.remove(n), writer.ingest(images[3 + n], workers=0)))
            rebuilder.reindex(workers=0, progress=meanwhile)
            assert late[-1].result().added == 1
    assert [image.id for image in writer.images()] == [2, 3, 4, 5, 6]
    assert_no_region_astray(writer)


def test_features_of_the_old_profile_never_reach_a_rebuilt_index(pair, shared_photos):
    one, other = pair
    rebuild = once(lambda: other.reindex("paper", workers=0))
    with pytest.raises(StoreError, match="rebuilt under another profile"):
        one.ingest(iter(records(shared_photos, 2)), workers=0, progress=rebuild)
    assert other.info().images == other.info().regions == 0


def test_an_ingest_that_a_new_profile_overtakes_starts_again(pair, shared_photos):
    one, other = pair
    rebuild = once(lambda: other.reindex("paper", workers=0))
    assert one.ingest(records(shared_photos, 2), workers=0, progress=rebuild).added == 2
    assert (other.info().profile, other.info().images) == ("paper", 2)
    assert_no_region_astray(other)


def test_an_open_handle_writes_after_another_process_has_reindexed(pair, shared_photos):
    service, command = pair
    service.ingest(records(shared_photos, 2), workers=0)
    command.reindex("paper", workers=0)
    assert service.ingest(ImageRecord(scene(50), 50), workers=0).added == 1
    command.reindex("visual", workers=0, loader=lambda point: scene(50))
    assert service.remove(0) == 1
    assert [image.id for image in command.images()] == [1, 50]


def test_a_box_search_filters_on_a_long_field_that_another_writer_added(pair, monkeypatch):
    monkeypatch.setattr("roi_qdrant.search.candidates.FEW", 0)
    reader, writer = pair
    writer.ingest([ImageRecord(scene(n), n, {"note": "x" * 300}) for n in range(3)], workers=0)
    long_note = {"must": [{"key": "note", "match": {"value": "x" * 300}}]}
    assert Finder(reader._store, reader._filter(long_note, None)).filters_regions is False
    assert reader.search(scene(1), (0, 0, 60, 60), filter=long_note)[0].id == 1


def test_of_two_reindexes_at_once_the_second_changes_nothing(pair, shared_photos):
    one, other = pair
    one.ingest(records(shared_photos, 2), workers=0)
    control, second = one._store._engine.successor(lambda *_: True)._control, []

    def begin_another():
        second.append(threads.submit(other.reindex, "paper", workers=0))
        until(lambda: second[0].done() or len(control.read().claims) == 2)

    with ThreadPoolExecutor(1) as threads:
        one.reindex(workers=0, progress=once(begin_another))
        with pytest.raises(StoreError, match="another reindex"):
            second[0].result()
    assert (one.info().profile, one.info().images) == ("visual", 2)


def test_text_fields_hold_for_a_writer_that_began_before_they_changed(pair, shared_photos):
    one, other = pair
    choose = once(lambda: other.ingest([], text_fields=["shop"], workers=0))
    one.ingest(records(shared_photos, 2), workers=0, progress=choose)
    assert (one.search(text="lamp"), len(one.search(text="1"))) == ([], 1)


def test_an_index_with_its_manifest_in_the_collections_metadata_takes_writes(server, protocol, shared_photos):
    """As version 0.1 left it."""
    with server.open(protocol) as index:
        index.ingest(records(shared_photos, 2), workers=0)
        manifest = index._store._engine.read_manifest()
    del manifest["host_indexes"], manifest["texts_pending"]
    mark = json.dumps({"manifest": manifest, "finished": False})
    server.client().update_collection("images_images", metadata={"roi_qdrant": mark})
    server.client().delete("images_regions", [str(CONTROL_KEY)])
    with server.open(protocol) as index:
        assert [hit.id for hit in index.search(text="lamp", where="shop=0")] == [0]
        index.ingest(ImageRecord(scene(9), 9, {"new": 1}), workers=0)
        assert index.info().fields.keys() == {"new", "shop", "title"}
        assert_no_region_astray(index)


@pytest.mark.filterwarnings("ignore:Passing a key that is not a jwt.Key")
def test_a_key_for_our_two_collections_writes_and_one_that_reads_searches(
    start_node, protocol, shared_photos
):
    def token(access):
        rights = [{"collection": f"images_{part}", "access": access} for part in ("images", "regions")]
        return jwt.encode({"access": rights}, KEY)

    node = start_node(service__api_key=KEY, service__jwt_rbac="true")
    with (
        node.open(protocol, api_key=KEY) as owner,
        node.open(protocol, api_key=token("rw")) as writer,
        node.open(protocol, api_key=token("r")) as reader,
        ThreadPoolExecutor(1) as threads,
    ):
        rebuilding = threads.submit(lambda: [owner.reindex(workers=0) for _ in range(2)])
        count = 0
        while count < 3 or not rebuilding.done():
            writer.ingest(ImageRecord(shared_photos / "000.jpg", count, {f"field{count % 9}": 1}), workers=0)
            count += 1
            assert len(reader.search(shared_photos / "000.jpg", limit=count + 1)) == count
        rebuilding.result()
        assert (writer.remove(0), len(reader.search(scene(0), limit=1, where="field1=1"))) == (1, 1)
        with pytest.raises(StoreError, match="refused access"):
            reader.remove(1)
