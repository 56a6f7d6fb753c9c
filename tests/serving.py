"""A real service on a port of its own, and photos for it to serve."""

import io
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn
from PIL import Image

from roi_qdrant import ImageRecord
from roi_qdrant.web import Settings, create_app
from roi_qdrant.web.server import listen, url_of
from tests.photos import scene, with_badge

BADGE = (60, 440, 180, 160)  # in the upright phone photo
PHONE_SIZE = (480, 720)
SECRET_TAG = "Camera serial 8675309"


@contextmanager
def serving(index, **settings):
    """Yields a client whose `base_url` is the service's."""
    with listen("127.0.0.1", 0, has_key=False) as listener:
        app = create_app(index, Settings(**settings))
        server = uvicorn.Server(uvicorn.Config(app, http="h11", ws="none", log_config=None, access_log=False))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url_of(listener), timeout=60, trust_env=False, verify=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def encoded(pixels, format="JPEG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def phone_photo():
    """Stored on its side, with EXIF that turns it upright and names the camera."""
    exif = Image.Exif()
    exif.update({274: 6, 271: SECRET_TAG})
    upright = with_badge(scene(50, PHONE_SIZE), BADGE)
    return encoded(upright.transpose(1, 0, 2)[::-1], quality=92, exif=exif)


def fill(index, photos, folder):
    """The twelve photos under the ids 0 to 11, and the phone photo under "phone"."""
    (folder / "phone.jpg").write_bytes(phone_photo())
    records = [
        ImageRecord(path, n, {"number": n, "kind": "odd" if n % 2 else "even"})
        for n, path in enumerate(sorted(photos.iterdir()))
    ]
    records.append(ImageRecord(folder / "phone.jpg", "phone", {"title": "Chequered badge"}))
    assert index.ingest(records, workers=0).added == 13


@contextmanager
def stalled_upload(client):
    """A request that sends its headers and never its body."""
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as connection:
        connection.sendall(
            b"POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
        )
        yield connection


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result
