"""The stand-in's REST port. A body must fit Qdrant's schema, with no unknown field, and 32 MiB."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from qdrant_client import models

from tests.standin import Dropped, Refusal, Request

MAX_BYTES = 32 << 20
ROUTES = {
    "GET /": ("info", None),
    "GET /aliases": ("list_aliases", None),
    "GET /collections": ("list_collections", None),
    "POST /collections/aliases": ("update_aliases", models.ChangeAliasesOperation),
    "GET /collections/*": ("get_collection", None),
    "PUT /collections/*": ("create_collection", models.CreateCollection),
    "PATCH /collections/*": ("update_collection", models.UpdateCollection),
    "DELETE /collections/*": ("delete_collection", None),
    "GET /collections/*/exists": ("exists", None),
    "PUT /collections/*/index": ("create_index", models.CreateFieldIndex),
    "DELETE /collections/*/index/*": ("delete_index", None),
    "PUT /collections/*/points": ("upsert", models.PointsList),
    "POST /collections/*/points": ("retrieve", models.PointRequest),
    "PUT /collections/*/points/vectors": ("update_vectors", models.UpdateVectors),
    "POST /collections/*/points/vectors/delete": ("delete_vectors", models.DeleteVectors),
    "POST /collections/*/points/payload": ("set_payload", models.SetPayload),
    "POST /collections/*/points/payload/delete": ("delete_payload", models.DeletePayload),
    "POST /collections/*/points/delete": ("delete", models.PointIdsList),
    "POST /collections/*/points/batch": ("batch_update", models.UpdateOperations),
    "POST /collections/*/points/scroll": ("scroll", models.ScrollRequest),
    "POST /collections/*/points/count": ("count", models.CountRequest),
    "POST /collections/*/points/query": ("query", models.QueryRequest),
    "POST /collections/*/points/query/batch": ("query_batch", models.QueryRequestBatch),
}


def read_request(method, path, content):
    if len(content) > MAX_BYTES:
        raise Refusal(400, f"JSON payload ({len(content)} bytes) is larger than allowed (limit: {MAX_BYTES})")
    for route, (operation, model) in ROUTES.items():
        if found := re.fullmatch(route.replace("*", "([^/]+)"), f"{method} {urlsplit(path).path}"):
            collection, field, *_ = *map(unquote, found.groups()), None, None
            try:
                body = model.model_validate_json(content) if model else field
            except ValidationError as error:
                raise Refusal(400, f"Format error in JSON body: {error}") from error
            if operation == "update_vectors" and not all(
                vector.indices for point in body.points for vector in point.vector.values()
            ):
                raise Refusal(422, "must specify vectors to update for point")
            return Request(operation, collection, body, len(content), "rest")
    raise Refusal(404, "no such route")


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            request = read_request(self.command, self.path, content)
            answer = self.server.standin.handle(request, self.headers.get("api-key"))
            result = to_jsonable_python(answer, exclude_none=True)
            self.reply(200, result if request.operation == "info" else {"result": result, "status": "ok"})
        except Refusal as refusal:
            raw = isinstance(refusal.message, bytes)
            body = refusal.message if raw else {"status": {"error": refusal.message}}
            self.reply(refusal.status, body, refusal.retry_after)
        except Dropped:
            self.close_connection = True

    def reply(self, status, body, retry_after=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):  # the client may have stopped waiting
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(content))
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *message):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serve_rest(standin):
    """Yields the URL."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.standin = standin
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            standin.released.set()
            server.shutdown()
