"""Downloading a model, from a hub of our own."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from roi_qdrant.encoders.hub import REVISIONS

MODEL = "google/owlvit-base-patch32"
CONTENT = np.random.default_rng(0).bytes(3_000_000)
TAG = hashlib.sha256(CONTENT).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer(200, len(CONTENT))

    def do_GET(self):
        if "/resolve/" not in self.path:
            self.answer(404, 0)
            return
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.downloads.append((self.path, start))
        self.answer(206 if start else 200, len(CONTENT) - start)
        self.wfile.write(CONTENT[start:])

    def answer(self, status, length):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.send_header("ETag", f'"{TAG}"')
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetch(hub, folder):
    """In a process of its own, since the hub's client reads its settings on import."""
    code = (
        "import sys, pathlib; from roi_qdrant.encoders.hub import fetch;"
        f"fetch({MODEL!r}, ['weights'], pathlib.Path(sys.argv[1]))"
    )
    settings = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(folder / "home"),
        "HF_HUB_ETAG_TIMEOUT": str(10**9),  # as people write "never time out"
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "-c", code, folder]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True).stderr


def leave_partial(folder, content):
    (folder / f"weights.{hashlib.sha256(TAG.encode()).hexdigest()[:12]}.part").write_bytes(content)


def test_a_download_names_its_size_takes_the_pinned_revision_and_resumes(hub, tmp_path):
    leave_partial(tmp_path, CONTENT[:1000])
    assert f"downloading {MODEL} (3 MB)" in fetch(hub, tmp_path)
    assert (tmp_path / "weights").read_bytes() == CONTENT
    assert fetch(hub, tmp_path) == ""
    assert hub.downloads == [(f"/{MODEL}/resolve/{REVISIONS[MODEL]}/weights", 1000)]


def test_a_damaged_download_is_thrown_away(hub, tmp_path):
    leave_partial(tmp_path, bytes(1000))
    assert "arrived damaged" in fetch(hub, tmp_path)
    assert not [*tmp_path.glob("weights*")]
