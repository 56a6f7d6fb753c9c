"""Real Qdrant nodes on loopback, for tests. ROI_QDRANT_TEST_SERVER is the path of Qdrant's program."""

import os
import socket
import subprocess
import time
import warnings
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex, ServerOptions

PROGRAM = os.environ.get("ROI_QDRANT_TEST_SERVER")
PROTOCOLS = ("rest", "grpc")
KEY = "the-key-of-the-tests-and-of-nothing-else"
_SETTINGS = {
    "telemetry_disabled": "true",
    "service__host": "127.0.0.1",  # the port between nodes too
    "service__max_workers": 2,
    "storage__wal__wal_capacity_mb": 1,
    "storage__optimizers__default_segment_number": 1,
}


class Server:
    """What a test does with a server, real or not."""

    url: str
    grpc_port: int
    api_key = None
    strict = None  # the strict mode that `open` gives to an index's collections

    def open(self, protocol="rest", collection="images", profile=None, *, create=True, **options):
        settings = ServerOptions(grpc=protocol == "grpc", grpc_port=self.grpc_port, **options)
        index = ImageIndex.open(self.url, collection, profile, create=create, server=settings)
        if self.strict:
            with closing(self.client(api_key=self.api_key)) as client:
                for part in ("images", "regions"):
                    client.update_collection(f"{collection}_{part}", strict_mode_config=self.strict)
        return index

    def client_options(self, protocol="rest"):
        return {"url": self.url, "prefer_grpc": protocol == "grpc", "grpc_port": self.grpc_port}

    def client(self, kind=QdrantClient, protocol="rest", **options):
        options = {"check_compatibility": False, "timeout": 60} | options
        with warnings.catch_warnings(action="ignore"):  # of a key without TLS
            return kind(**self.client_options(protocol), **options)

    def collections(self):
        with closing(self.client(api_key=self.api_key)) as client:
            return sorted(one.name for one in client.get_collections().collections)

    def aliases(self):
        with closing(self.client(api_key=self.api_key)) as client:
            return {one.alias_name: one.collection_name for one in client.get_aliases().aliases}

    def empty(self):
        self.strict = None
        with closing(self.client(api_key=self.api_key)) as client:
            for name in self.collections():
                client.delete_collection(name)

    def add_products(self, count, name="products"):
        """Someone else's collection: product n shows photo n, and is the nth nearest to [1, 0]."""
        points = [
            models.PointStruct(id=n, vector=[1, n / 10], payload={"image": f"{n:03}.jpg", "shop": n % 2})
            for n in range(count)
        ]
        with closing(self.client(api_key=self.api_key)) as client:
            client.create_collection(name, models.VectorParams(size=2, distance=models.Distance.COSINE))
            client.upsert(name, points)


class Node(Server):
    """`settings` are Qdrant's own, named like `service__api_key`."""

    def __init__(self, folder, *arguments, **settings):
        self.folder, self.arguments, self._process = Path(folder), [*arguments], None
        self.port, self.grpc_port, self.peer_port = _free_ports(3)
        self.url = f"{'https' if settings.get('service__enable_tls') else 'http'}://127.0.0.1:{self.port}"
        self.api_key = settings.get("service__api_key")
        ports = {"service__http_port": self.port, "service__grpc_port": self.grpc_port}
        self.settings = _SETTINGS | ports | {"cluster__p2p__port": self.peer_port} | settings

    def start(self, wait=True):
        self.folder.mkdir(parents=True, exist_ok=True)
        environment = {f"QDRANT__{name.upper()}": str(value) for name, value in self.settings.items()}
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [Path(PROGRAM).resolve(), *self.arguments],
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
            )
        try:
            until(lambda: not wait or self._is_ready())
        except BaseException:
            self.kill()
            raise
        return self

    def _is_ready(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readyz", verify=False).is_success

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    __enter__ = start

    def __exit__(self, *error):
        self.kill()


class Cluster(Server):
    """Three nodes, whose new collections have two replicas. As a server, it is its first node."""

    def __init__(self, folder, **settings):
        settings = {"cluster__enabled": "true", "storage__collection__replication_factor": 2} | settings
        self.nodes = [Node(Path(folder) / str(number), **settings) for number in range(3)]
        self.url, self.grpc_port = self.nodes[0].url, self.nodes[0].grpc_port
        peers = [f"http://127.0.0.1:{node.peer_port}" for node in self.nodes]
        for node, peer in zip(self.nodes, peers, strict=True):
            node.arguments += ["--uri", peer, *(["--bootstrap", peers[0]] if peer != peers[0] else [])]

    def heal(self):
        """Start the nodes that are dead, and wait until every replica is active."""
        for node in self.nodes:
            if node._process is None:
                node.start()
        until(lambda: all(map(_is_whole, self.nodes)), 180)

    def __enter__(self):
        with ExitStack() as started:
            started.callback(self.__exit__)
            self.heal()
            started.pop_all()
        return self

    def __exit__(self, *error):
        for node in self.nodes:
            node.kill()


def _is_whole(node):
    if not node._is_ready():
        return False
    cluster = httpx.get(f"{node.url}/cluster").json()["result"]
    if len(cluster["peers"]) < 3 or not (cluster["raft_info"]["leader"] and cluster["raft_info"]["is_voter"]):
        return False
    for name in node.collections():
        shards = httpx.get(f"{node.url}/collections/{name}/cluster").json().get("result")
        if not shards or any(
            one["state"] != "Active" for one in shards["local_shards"] + shards["remote_shards"]
        ):
            return False
    return True


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]
