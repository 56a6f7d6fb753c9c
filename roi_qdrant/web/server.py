"""Listening on an address, and serving until told to stop."""

import gc
import ipaddress
import logging
import signal
import socket
import sys

import numpy as np
import uvicorn

from roi_qdrant.errors import InputError
from roi_qdrant.index import ImageIndex
from roi_qdrant.web.app import create_app
from roi_qdrant.web.settings import KEY_VARIABLE, Settings

_STOP_SECONDS = 8  # container runtimes wait ten before they kill


def listen(host: str, port: int, *, has_key: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(f"other machines could reach {host}: set {KEY_VARIABLE} to a long random key")
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(f"cannot listen on {host} port {port}: {reason.partition(' (while')[0]}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def prepare(index: ImageIndex, settings: Settings, *, access_log: bool = False) -> uvicorn.Server:
    """A server that is ready to answer: a locked store or a missing model fails here, not in a request."""
    app = create_app(index, settings)
    index.search(np.zeros((64, 64, 3), np.uint8), limit=1)
    gc.freeze()  # or each full collection stalls requests to walk everything imported
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told of a bad form
    config = uvicorn.Config(
        app,
        http="h11",  # it bounds the size of headers
        ws="none",
        log_config=None,
        access_log=access_log,
        server_header=False,
        timeout_keep_alive=75,  # longer than a load balancer's, so that it is not we who close
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    if access_log:
        logging.getLogger("uvicorn.access").addHandler(logging.StreamHandler())
        logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    # Uvicorn raises the signal again once it has stopped, which would end us before the store is closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    return uvicorn.Server(config)
