"""The scripts in examples/ run, and find the photo that they are asked for."""

from tests.frameworks import NAMES

# isort: split
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from qdrant_client import AsyncQdrantClient, QdrantClient

from tests.server_fixtures import CLIENTS

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


@pytest.fixture(params=CLIENTS)
def their_server(request, monkeypatch):
    """Where there is a live server, a client for ":memory:" goes there."""
    if request.param == "local":
        return
    address = request.getfixturevalue("node").client_options(request.param)
    for kind in (QdrantClient, AsyncQdrantClient):

        def connect(client, location=None, *, _connect=kind.__init__, **options):
            _connect(client, **(options | address))

        monkeypatch.setattr(kind, "__init__", connect)


@pytest.fixture
def run(their_server, shared_photos, tmp_path, monkeypatch, capsys):
    """In this process, since importing a framework takes longer than its example does."""
    for name in NAMES:
        shutil.copy(shared_photos / name, tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def lines(script):
        monkeypatch.setattr(sys, "argv", [script, str(tmp_path), str(tmp_path / "003.jpg")])
        runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return lines


def names(lines):
    return [line.split()[1] for line in lines]


@pytest.mark.parametrize("script", ["attach_and_rerank", "async_rerank"])
def test_reranking(run, script):
    found = names(run(script))
    assert (found[0], sorted(found)) == ("003.jpg", NAMES)


def test_hybrid_search(run):
    found = names(run("hybrid_search"))
    assert (found[0], set(NAMES) - set(found)) == ("003.jpg", {"002.jpg"})


def test_metadata_and_filters(run):
    found = {name: ids.split() for name, ids in (line.split(":") for line in run("metadata_and_filters"))}
    assert sorted(found["cheap"]) == ["sku-0", "sku-1"]
    assert found["lamps"] == ["sku-3", "sku-1"]
    assert found["with text"][-1] == "sku-1"
    assert found["large and on the left"]


@pytest.mark.parametrize("framework", ["langchain", "llamaindex", "haystack"])
def test_a_frameworks_reranker_and_retriever(run, framework):
    found = names(run(f"with_{framework}"))
    assert (len(found), found[0], found[3]) == (6, "003.jpg", "003.jpg")
