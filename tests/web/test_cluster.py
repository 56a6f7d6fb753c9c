"""The service on live nodes that are set up, and checked for health, as the files in docker/ say."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from roi_qdrant import ImageIndex
from tests.live import PROGRAM, Cluster
from tests.photos import scene
from tests.serving import encoded, eventually, serving

DOCKER = Path(__file__).parents[2] / "docker"


def is_healthy(command, usual_port, port):
    here = [word.replace(str(usual_port), str(port)) for word in command]
    return subprocess.run(here, capture_output=True, timeout=60).returncode == 0


def service_is_healthy(client):
    check = re.search(r"HEALTHCHECK .*? CMD (\[.*?\])\n", (DOCKER / "Dockerfile").read_text(), re.DOTALL)
    _, *arguments = json.loads(check[1].replace("\\\n", ""))
    return is_healthy([sys.executable, *arguments], 8000, client.base_url.port)


def node_is_healthy(node):
    check = re.search(r"- >-(.*?)interval", (DOCKER / "compose.yaml").read_text(), re.DOTALL)
    return is_healthy(["bash", "-c", " ".join(check[1].split())], 6333, node.port)


def test_the_images_health_check_follows_the_store(tmp_path):
    with ImageIndex.open(tmp_path / "store") as index, serving(index, key="a-key") as client:
        eventually(lambda: service_is_healthy(client))
        index.close()
        assert not service_is_healthy(client)


@pytest.mark.skipif(not PROGRAM, reason="needs ROI_QDRANT_TEST_SERVER, the path of Qdrant's program")
def test_the_cluster_file_survives_the_loss_of_any_one_node(tmp_path, monkeypatch):
    settings = re.findall(r'QDRANT__(\w+): "(\w+)"', (DOCKER / "compose.cluster.yaml").read_text())
    with Cluster(tmp_path, **{name.lower(): value for name, value in settings}) as cluster:
        order, resolve = [*cluster.nodes], socket.getaddrinfo

        def with_alias(host, port, *rest, **options):
            """As Docker's network gives every node's address for the name that they share."""
            ports = [node.port for node in order] if host == "localhost" else [port]
            return [found for one in ports for found in resolve("127.0.0.1", one, *rest, **options)]

        monkeypatch.setattr(socket, "getaddrinfo", with_alias)
        with (
            ImageIndex.open(f"http://localhost:{cluster.nodes[0].port}") as index,
            serving(index, uploads=tmp_path / "uploads") as client,
        ):
            written = set()

            def add():
                photo = {"image": encoded(scene(len(written)))}
                written.add(client.post("/images", files=photo).raise_for_status().json()["id"])

            def found():
                hits = client.post("/search", files={"image": encoded(scene(0))}).raise_for_status().json()
                return {hit["id"] for hit in hits["hits"]}

            for node in cluster.nodes:
                order.sort(key=lambda one: one is not node)
                add()
                node.kill()  # the one that has just taken a write
                assert found() == written and not node_is_healthy(node)
                add()
                assert found() == written and client.get("/readyz").is_success
                cluster.heal()
                assert node_is_healthy(node)
            for node in cluster.nodes:
                node.kill()
            assert client.get("/readyz").status_code == 503 and client.get("/healthz").is_success
            cluster.heal()  # one after another, each once the one before is ready, as `depends_on` has it
            assert found() == written
