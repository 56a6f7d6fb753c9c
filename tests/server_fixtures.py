"""Fixtures for tests that need Qdrant: real nodes with ROI_QDRANT_TEST_SERVER set, else stand-ins."""

from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
from qdrant_client import QdrantClient

from roi_qdrant.engines.server import remote
from tests.live import KEY, PROGRAM, PROTOCOLS, Cluster, Node

CLIENTS = PROTOCOLS if PROGRAM else ("local",)


def _needs_program():
    if not PROGRAM:
        pytest.skip("needs ROI_QDRANT_TEST_SERVER, the path of Qdrant's program")


@contextmanager
def _emptied(server):
    try:
        yield server
    finally:
        server.empty()


@pytest.fixture(scope="session")
def shared_node(tmp_path_factory):
    _needs_program()
    with Node(tmp_path_factory.mktemp("qdrant")) as node:
        yield node


@pytest.fixture(scope="session")
def modules_node(tmp_path_factory):
    with Node(tmp_path_factory.mktemp("qdrant")) as node:
        yield node


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    _needs_program()
    with Cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture
def node(shared_node):
    """An empty live server."""
    with _emptied(shared_node):
        yield shared_node


@pytest.fixture
def start_node(tmp_path_factory):
    """Starts a live server with settings of its own."""
    _needs_program()
    with ExitStack() as nodes:
        yield lambda **settings: nodes.enter_context(Node(tmp_path_factory.mktemp("qdrant"), **settings))


@pytest.fixture
def cluster(shared_cluster):
    """Three empty live nodes, which a test may kill."""
    with _emptied(shared_cluster):
        yield shared_cluster
        shared_cluster.heal()


@pytest.fixture
def standin(monkeypatch):
    """For faults on demand, and a record of the requests."""
    from tests.standin import StandIn
    from tests.standin_grpc import serve_grpc
    from tests.standin_rest import serve_rest

    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    fake = StandIn()
    with serve_rest(fake) as fake.url, serve_grpc(fake) as fake.grpc_port:
        yield fake


@pytest.fixture
def server(request):
    """An empty server with a URL: a live one if there is one, else the stand-in."""
    return request.getfixturevalue("node" if PROGRAM else "standin")


@pytest.fixture
def locked_server(request):
    """As `server`, with an API key."""
    if PROGRAM:
        return request.getfixturevalue("start_node")(service__api_key=KEY)
    fake = request.getfixturevalue("standin")
    fake.api_key = KEY
    return fake


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture(params=CLIENTS)
def client(request):
    """A `QdrantClient` on an empty server: a live one over each protocol, or else local mode."""
    with closing(client_for(request)) as made:
        yield made


def client_for(request):
    if request.param == "local":
        return QdrantClient(":memory:")
    return request.getfixturevalue("node").client(protocol=request.param)


@pytest.fixture(scope="module", params=CLIENTS)
def module_address(request):
    """A client's arguments for an empty server that lasts through a module."""
    if request.param == "local":
        yield {"location": ":memory:"}
        return
    with _emptied(request.getfixturevalue("modules_node")) as node:
        yield node.client_options(request.param)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, recorded and not waited for."""
    asked = []
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=asked.append))
    return asked
