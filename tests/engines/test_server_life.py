"""An index's whole life, on a server and in a folder: backups, mirrors, reindexes, and its end."""

import shutil
from contextlib import closing

import httpx
import pytest
import trustme
from qdrant_client import models

from roi_qdrant import ImageIndex, ImageRecord, InputError, Stored, StoreError, StoreUnreachableError
from tests.catalogue import assert_no_region_astray, records
from tests.photos import scene
from tests.standin import Refusal

PARTS = ("images", "regions")
VECTORS = models.VectorParams(size=2, distance=models.Distance.DOT)


def answers(index):
    hits = index.search(Stored(1), box=(0, 0, 90, 60), where="shop=1", text="chair")
    return [(hit.id, hit.box, pytest.approx(hit.score, abs=1e-4)) for hit in hits], [*index.images()]


def point_alias(client, name, collection):
    alias = models.CreateAlias(collection_name=collection, alias_name=name)
    client.update_collection_aliases([models.CreateAliasOperation(create_alias=alias)])


def forget_aliases(server):
    aliases = (models.DeleteAlias(alias_name=name) for name in server.aliases())
    server.client().update_collection_aliases(
        [models.DeleteAliasOperation(delete_alias=one) for one in aliases]
    )


def rebuilt(server, photos, times, protocol="rest"):
    with server.open(protocol) as index:
        index.ingest(records(photos, 4), workers=0)
        for _ in range(times):
            index.reindex(workers=0)
        return answers(index)


@pytest.mark.parametrize("reindexes", [0, 2])
def test_snapshots_restore_an_index_on_a_new_server(node, start_node, protocol, reindexes, shared_photos):
    expected, new = rebuilt(node, shared_photos, reindexes, protocol), start_node()
    for number, name in enumerate(node.collections()):
        if number:
            with pytest.raises(StoreError, match="restore"):
                new.open(protocol)
        snapshot = node.client().create_snapshot(name).name
        content = httpx.get(f"{node.url}/collections/{name}/snapshots/{snapshot}", timeout=60).content
        address = f"{new.url}/collections/{name}/snapshots/upload?priority=snapshot"
        httpx.post(address, files={"snapshot": content}, timeout=60).raise_for_status()
    with new.open(protocol) as index:
        assert answers(index) == expected
        assert index.ingest(records(shared_photos, 5), workers=0).added == 1
        index.reindex(workers=0)
    assert new.collections() == [f"images_{part}_v{reindexes + 2}" for part in PARTS]


def test_an_index_that_lost_its_aliases_is_found_beside_an_unfinished_reindex(server, photos):
    expected = rebuilt(server, photos, 1)
    (photos / "000.jpg").unlink()
    with server.open() as index, pytest.raises(StoreError, match="could not be read again"):
        index.reindex(workers=0)
    forget_aliases(server)
    with server.open(create=False) as index:
        assert answers(index) == expected


def test_no_empty_index_is_made_beside_part_of_one_nor_one_of_two_chosen(standin, shared_photos):
    rebuilt(standin, shared_photos, 1)
    standin.fail("delete_collection", Refusal(400))
    with standin.open() as index, pytest.raises(StoreError):
        index.reindex(workers=0)
    forget_aliases(standin)
    with pytest.raises(StoreError, match=r"several versions .*images_images_v2, images_images_v3"):
        standin.open()
    for name in ("images_images_v2", "images_regions_v3"):
        standin.client().delete_collection(name)
    with pytest.raises(StoreError, match="only part"):
        standin.open()
    assert standin.collections() == ["images_images_v3", "images_regions_v2"]


def test_a_copy_of_a_closed_folder_restores_it_elsewhere(tmp_path, shared_photos):
    with ImageIndex.open(tmp_path / "store") as index:
        index.ingest(records(shared_photos, 4), workers=0)
        index.reindex(workers=0)
        expected = answers(index)
    shutil.copytree(tmp_path / "store" / "images", tmp_path / "restored" / "images")
    shutil.rmtree(tmp_path / "store")
    with ImageIndex.open(tmp_path / "restored", create=False) as index:
        assert answers(index) == expected
        assert index.ingest(records(shared_photos, 5), workers=0).added == 1


def test_a_mirror_follows_an_index_and_restores_it(place, tmp_path, shared_photos):
    with ImageIndex.open(**place) as index:
        index.ingest(records(shared_photos, 4), workers=0)
        index.copy(tmp_path / "mirror")
        index.remove(3)
        index.ingest(ImageRecord(scene(9), 0, {"shop": 1}), workers=0)
        report = index.copy(tmp_path / "mirror", prune=True)
        assert (report.updated, report.unchanged, report.pruned) == (1, 2, 1)
        expected = answers(index)
        index.drop()
    with ImageIndex.open(tmp_path / "mirror") as mirror:
        assert mirror.copy(**place, prune=True).added == 3
    with ImageIndex.open(**place, create=False) as index:
        assert answers(index) == expected
        assert_no_region_astray(index)


@pytest.mark.parametrize("kept_in", ["server", "folder"])
def test_the_next_catalogue_is_attached_before_its_alias_is_swapped(server, kept_in, tmp_path, shared_photos):
    store = server.url if kept_in == "server" else tmp_path
    with closing(server.client()) as client:
        server.add_products(3, "products_1")
        point_alias(client, "products", "products_1")
        client.create_collection("products_2", VECTORS)
        dealt_anew = [
            models.PointStruct(id=n, vector=[1, 0], payload={"image": f"00{2 - n}.jpg"}) for n in range(3)
        ]
        client.upsert("products_2", dealt_anew)

        def best(index):
            hit = index.hybrid(shared_photos / "000.jpg", query=[1, 0], share=1, client=client)[0]
            return hit.id, hit.path

        with ImageIndex.open(store, "shop_1") as old, ImageIndex.open(store, "shop_2") as new:
            old.attach("products_1", "image", shared_photos, client=client, workers=0)
            new.attach("products_2", "image", shared_photos, client=client, workers=0)
            assert best(old) == (0, str(shared_photos / "000.jpg"))
            point_alias(client, "products", "products_2")
            old.drop()
            assert best(new) == (2, str(shared_photos / "000.jpg"))
        assert client.count("products_1").count == 3


@pytest.mark.parametrize("reindexes", [0, 2])
def test_drop_deletes_every_generation_and_nothing_else(server, protocol, reindexes, photos):
    rebuilt(server, photos, reindexes, protocol)
    server.open(protocol, "images_images").close()
    server.client().create_collection("images_images_v9", VECTORS)
    (photos / "000.jpg").unlink()
    with server.open(protocol) as index, server.open(protocol) as other:
        with pytest.raises(StoreError, match="could not be read again"):
            index.reindex(workers=0)
        index.drop()
        with pytest.raises(StoreError, match="deleted"):
            other.ingest(scene(1), workers=0)
    assert server.collections() == ["images_images_images", "images_images_regions", "images_images_v9"]
    assert server.aliases() == {}


def test_a_reindex_swaps_by_aliases_and_takes_the_owners_along(server, protocol, shared_photos):
    with server.open(protocol, shards=2) as index, server.open(protocol) as reader:
        index.ingest(records(shared_photos, 2), workers=0)
        point_alias(server.client(), "mine", "images_images")
        for generation, profile in ((2, "paper"), (3, "visual")):
            index.reindex(profile, workers=0)
            ours = {f"images_{part}": f"images_{part}_v{generation}" for part in PARTS}
            assert server.aliases() == ours | {"mine": ours["images_images"]}
            assert server.collections() == sorted(ours.values())
            assert (reader.search(shared_photos / "001.jpg")[0].id, reader.profile.name) == (1, profile)
    for shards, expected in ((None, 2), (3, 3)):
        with server.open(protocol, shards=shards) as index:
            index.reindex(workers=0)
        assert server.client().get_collection("images_regions").config.params.shard_number == expected


def test_a_reindex_keeps_every_setting_of_the_owners(node, protocol, shared_photos):
    def settings(name):
        info = client.get_collection(name)
        info.config.metadata.pop("roi_qdrant")
        info.config.params.vectors.size = info.config.params.vectors.distance = None
        return info.config, {field: (one.data_type, one.params) for field, one in info.payload_schema.items()}

    client, names = node.client(), [f"images_{part}" for part in PARTS]
    with node.open(protocol) as index:
        index.ingest(records(shared_photos, 2), workers=0)
        for name in names:
            client.update_collection(
                name,
                vectors_config={"": models.VectorParamsDiff(on_disk=True)},
                quantization_config=models.ScalarQuantization(scalar={"type": "int8", "always_ram": True}),
                hnsw_config=models.HnswConfigDiff(m=12, on_disk=True),
                optimizers_config=models.OptimizersConfigDiff(
                    indexing_threshold=77, max_optimization_threads=1
                ),
                collection_params=models.CollectionParamsDiff(on_disk_payload=False, read_fan_out_factor=1),
                strict_mode_config=models.StrictModeConfig(enabled=True, max_query_limit=500),
                metadata={"team": "search"},
            )
            client.create_payload_index(
                name, "metadata.shop", models.IntegerIndexParams(type="integer", on_disk=True)
            )
            client.create_payload_index(name, "metadata.title", "text")
            client.create_payload_index(name, "kind", "keyword")
        before = [*map(settings, names)]
        index.reindex("paper", workers=0)
        assert [*map(settings, names)] == before
        assert index.search(shared_photos / "001.jpg")[0].id == 1


@pytest.fixture
def private_server(start_node, tmp_path):
    """With its authority's certificate as `ca`."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    files = {
        "ca_cert": authority.cert_pem,
        "cert": certificate.cert_chain_pems[0],
        "key": certificate.private_key_pem,
    }
    for name, content in files.items():
        content.write_to_path(tmp_path / name)
    node = start_node(service__enable_tls="true", **{f"tls__{name}": tmp_path / name for name in files})
    node.ca = tmp_path / "ca_cert"
    return node


def test_a_private_authority_takes_one_option_and_distrust_is_not_retried(
    private_server, protocol, pauses, cli
):
    node = private_server
    node.open(protocol, ca_cert=node.ca).close()
    grpc = ["--grpc", "--grpc-port", node.grpc_port] if protocol == "grpc" else []
    assert cli("info", "--store", node.url, "--ca-cert", node.ca, *grpc).returncode == 0
    for url, ca in ((node.url, None), (node.url.replace("127.0.0.1", "localhost"), node.ca)):
        node.url = url
        with pytest.raises(StoreError, match="is not trusted") as error:
            node.open(protocol, ca_cert=ca)
        assert not isinstance(error.value, StoreUnreachableError)
    assert pauses == []


@pytest.mark.parametrize(("content", "told"), [(None, "No such file"), ("text", "holds no PEM certificate")])
def test_a_certificate_that_cannot_be_read(standin, tmp_path, content, told):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(InputError, match=told):
        standin.open(ca_cert=tmp_path / "ca.pem")
