"""Extraction on a real Ray cluster of two nodes, both on this machine."""

import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import ray
from ray.cluster_utils import Cluster

from roi_qdrant import ImageIndex, Stored
from roi_qdrant.profiles.visual import VisualProfile
from tests.photos import write_photos


class WatchedProfile(VisualProfile):
    """Notes which node it runs on, and kills its worker once, at the tenth image."""

    def extract(self, picture, boxes=()):
        notes = Path(os.environ["RAY_TEST_NOTES"])
        with (notes / "nodes").open("a") as file:
            print(ray.get_runtime_context().get_node_id(), file=file)
        if len((notes / "nodes").read_text().split()) >= 10 and not (notes / "killed").exists():
            (notes / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().extract(picture, boxes)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("HOME", str(tmp_path))  # where Ray keeps its token
    monkeypatch.setenv("RAY_TEST_NOTES", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    # Ray's dashboard process asks cloud metadata services where it is, even with usage statistics off.
    monkeypatch.setattr(ray._private.node.Node, "start_api_server", lambda *args, **kwargs: None)
    monkeypatch.setenv(ray._private.ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, "0")  # loopback only
    monkeypatch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)
    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_a_cluster_gives_what_one_machine_does_though_a_worker_is_killed(cluster, tmp_path):
    photos = write_photos(tmp_path / "photos", 150)[0].parent
    (photos / "bad.jpg").write_text("not a picture")
    (photos / "empty.jpg").touch()
    with (
        ImageIndex.open(tmp_path / "near") as near,
        ImageIndex.open(tmp_path / "far", profile=WatchedProfile()) as far,
    ):
        assert far.ingest(photos, ray=cluster.address) == near.ingest(photos, workers=0)
        records = [[replace(one, added=None) for one in index.images()] for index in (near, far)]
        assert records[0] == records[1] and far.info().images == 150
        ours, theirs = (
            [index.describe(Stored(one.id)).features for one in index.images()] for index in (near, far)
        )
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(one.boxes, other.boxes)
        np.testing.assert_allclose(one.vectors, other.vectors, atol=0.01)  # rounding varies with BLAS threads
    assert (tmp_path / "killed").exists()
    assert len({*(tmp_path / "nodes").read_text().split()}) == 2
