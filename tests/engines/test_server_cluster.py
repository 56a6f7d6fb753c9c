"""Three live nodes."""

import runpy
from contextlib import suppress
from pathlib import Path

import pytest

from roi_qdrant import ImageRecord, Stored, StoreUnreachableError
from tests.catalogue import assert_no_region_astray, records
from tests.live import until
from tests.photos import scene

ROUNDS = Path(__file__).parents[2] / "scripts" / "cluster_rounds.py"


def replication(cluster):
    found = (cluster.client().get_collection(name).config.params for name in cluster.collections())
    return {(params.replication_factor, params.write_consistency_factor) for params in found}


def test_as_many_replicas_acknowledge_as_leaves_one_to_spare(cluster, protocol):
    cluster.open(protocol).close()
    assert replication(cluster) == {(2, 1)}
    with cluster.open(protocol, replicas=3) as index:
        index.reindex(workers=0)
        assert replication(cluster) == {(3, 2)}
        index.drop()
    cluster.open(protocol, replicas=3).close()
    assert replication(cluster) == {(3, 2)}


@pytest.mark.parametrize("first", range(3))
def test_a_write_outlives_the_node_that_took_it(cluster, first, shared_photos):
    taker, other = cluster.nodes[first], cluster.nodes[first - 1]
    with taker.open() as index:
        index.ingest(records(shared_photos, 6), workers=0)
    taker.kill()
    with other.open() as index:
        assert len(index.search(Stored(0))) == 6
        assert index.ingest(records(shared_photos, 8), workers=0).added == 2
    cluster.heal()
    with taker.open() as index:
        assert len(index.search(Stored(0))) == 8
        assert_no_region_astray(index)


def test_a_node_that_has_just_returned_never_answers_short(cluster, protocol, shared_photos):
    victim, other = cluster.nodes[1:]
    with other.open(replicas=3) as writer, victim.open(protocol, retries=0) as reader:
        victim.kill()
        writer.ingest(records(shared_photos, 6), workers=0)
        victim.start(wait=False)
        counts = []

        def count():
            with suppress(StoreUnreachableError):
                counts.append(len([*reader.images()]))
            return len(counts) >= 10

        until(count)
    assert counts == [6] * 10


def test_large_integers_come_back_whole_from_every_node(cluster, protocol):
    def images(shift):
        return [
            ImageRecord(
                scene(n, (64, 48)), 2**64 - 1 - n, {"hash": 2**63 + n + shift, "all": [{"of": 2**64 - 1}]}
            )
            for n in range(6)
        ]

    with cluster.open(protocol) as index:
        assert index.ingest(images(1), workers=0).added == 6
        assert index.ingest(images(3), workers=0).updated == 6
    for node in cluster.nodes:
        with node.open(protocol) as index:
            hits = index.search(scene(0))
            assert {hit.id: hit.metadata for hit in hits} == {one.id: one.metadata for one in images(3)}
            assert index.ingest(images(3), workers=0).unchanged == 6


@pytest.mark.parametrize("seed", [0, 1])
def test_a_round_of_two_writers_and_a_reindex_while_a_node_is_killed(cluster, tmp_path, seed):
    tally = runpy.run_path(str(ROUNDS))["play"](cluster, tmp_path, seed)
    assert tally["reindexes"] == 1 and tally["writes"] >= 16 and tally["searches"]
