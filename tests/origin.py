"""A web server on loopback that holds images, notes what it is asked, and misbehaves on demand."""

import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.photos import scene
from tests.serving import encoded


class Origin(ThreadingHTTPServer):
    """`files` holds by path either bytes, or a function that is given the request and answers it."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {f"/photos/{n:03}.jpg": encoded(scene(n)) for n in range(12)}
        self.asked, self.sent, self.validator = [], [], "ETag"
        self.closing = threading.Event()

    def photo(self, number, query=""):
        return f"{self.url}/photos/{number:03}.jpg{query}"

    def take_sent(self):
        """The numbers of the photos whose content went out since the last call."""
        sent, self.sent = self.sent, []
        return sorted(int(path[-7:-4]) for path in sent)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        origin, path = self.server, self.path.partition("?")[0]
        origin.asked.append((self.path, self.headers))
        file = origin.files.get(path)
        with suppress(ConnectionError):
            if file is None:
                self.answer(404)
            elif callable(file):
                file(self)
            else:
                self._send(path, file)

    def _send(self, path, content):
        mark = zlib.crc32(content)
        name, asking, version = {
            "ETag": ("ETag", "If-None-Match", f'"{mark}"'),
            "Last-Modified": ("Last-Modified", "If-Modified-Since", self.date_time_string(mark // 4)),
            None: ("X-None", "X-None", "none"),
        }[self.server.validator]
        if self.headers.get(asking) == version:
            return self.answer(304)
        self.server.sent.append(path)
        return self.answer(200, content, {name: version})

    def answer(self, status, content=b"", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | dict(headers)).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def redirect(location):
    return lambda request: request.answer(302, headers={"Location": location})


def status(code, **headers):
    return lambda request: request.answer(code, headers=headers)


@contextmanager
def running_origin():
    with Origin() as origin:
        threading.Thread(target=origin.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield origin
        finally:
            origin.closing.set()
            origin.shutdown()
