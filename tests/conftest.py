import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import settings

from tests.photos import write_photos
from tests.server_fixtures import *  # noqa: F403
from tests.server_fixtures import CLIENTS, client_for

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime before the package does


@pytest.fixture(scope="session")
def shared_photos(tmp_path_factory):
    """Twelve photos that no test may change."""
    folder = tmp_path_factory.mktemp("photos").resolve()
    write_photos(folder, 12)
    return folder


@pytest.fixture
def photos(shared_photos, tmp_path):
    return shutil.copytree(shared_photos, tmp_path.resolve() / "photos")


@pytest.fixture(params=["edge", *CLIENTS])
def place(request, tmp_path):
    """`store` and `collection` for `ImageIndex.open`, on each engine."""
    if request.param == "edge":
        yield {"store": tmp_path / "store", "collection": "photos"}
        return
    with closing(client_for(request)) as client:
        yield {"store": client, "collection": "photos"}


@pytest.fixture
def index(place):
    from roi_qdrant import ImageIndex

    with ImageIndex.open(**place) as opened:
        yield opened


@pytest.fixture(scope="module")
def filled(shared_photos, tmp_path_factory):
    """An embedded index to serve."""
    from roi_qdrant import ImageIndex
    from tests.serving import fill

    folder = tmp_path_factory.mktemp("served")
    with ImageIndex.open(folder / "store") as index:
        fill(index, shared_photos, folder)
        yield index


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a folder of its own, where the default store lies."""

    def run(*arguments, input=None, env=None):
        environment = {name: value for name, value in os.environ.items() if name != "ROI_QDRANT_STORE"}
        return subprocess.run(
            [sys.executable, "-m", "roi_qdrant", *map(str, arguments)],
            cwd=tmp_path,
            env=environment | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture
def origin(monkeypatch):
    """Twelve photos on a web server of our own."""
    from tests.origin import running_origin

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with running_origin() as server:
        yield server
