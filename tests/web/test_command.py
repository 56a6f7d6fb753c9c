"""`roi-qdrant serve` as a process."""

import json
import os
import subprocess
import sys

import httpx

from roi_qdrant import ImageIndex
from roi_qdrant.web.server import listen
from tests.serving import phone_photo

KEY = "a-key-for-tests"


def test_it_serves_and_stops_cleanly(tmp_path):
    options = ["--port=0", "--json", "--allow-write", "--allow-host=search.example", "--access-log"]
    with subprocess.Popen(
        [sys.executable, "-m", "roi_qdrant", "serve", "--store=store", "--uploads=kept", *options],
        cwd=tmp_path,
        env=os.environ | {"ROI_QDRANT_SERVE_KEY": KEY},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                assert client.get("/info").status_code == 401
                client.headers.update({"X-API-Key": KEY, "Host": "search.example"})
                client.post("/images", files={"image": phone_photo()}, data={"id": "a"}).raise_for_status()
        finally:
            process.terminate()
        output, messages = process.communicate()
    assert (process.returncode, output) == (0, "")
    assert url.startswith("http://127.0.0.1:")
    assert "POST /images" in messages
    assert KEY not in messages
    with ImageIndex.open(tmp_path / "store", wait=0) as index:
        assert index.get("a").path.startswith(str(tmp_path.resolve() / "kept"))


def test_what_stops_it_from_starting(cli):
    with listen("127.0.0.1", 0, has_key=False) as taken:
        causes = {
            "--host=0.0.0.0": "set ROI_QDRANT_SERVE_KEY",
            f"--port={taken.getsockname()[1]}": "Address already in use",
            "--port=0": "run ingest first",
        }
        for option, cause in causes.items():
            result = cli("serve", option, env={"ROI_QDRANT_SERVE_KEY": ""})
            assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
            assert cause in result.stderr


def test_without_the_extra_it_says_what_to_install():
    hidden = "import sys; sys.modules['fastapi'] = None; from roi_qdrant.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", hidden, "serve"], capture_output=True, text=True)
    assert result.returncode == 1
    assert (
        result.stderr == 'error: serving needs fastapi: run pip install ".[serve]" in a clone of roi-qdrant\n'
    )
