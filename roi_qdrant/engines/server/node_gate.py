"""A node that has just restarted answers from its old replicas, until it hears that they are behind."""

import time
from contextlib import suppress
from json import JSONDecodeError

from pydantic import ValidationError
from qdrant_client import QdrantClient
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

_TRUSTED = 0.25  # seconds; no node dies, is given up by the others and restarts in less
_PATIENCE = 5.0  # by then it has heard, and passes requests on while its own replicas are still copied


class NodeGate:
    """Holds requests back while the node's `/readyz` says that it is starting."""

    def __init__(self, client: QdrantClient) -> None:
        self._client = client
        self._passed = float("-inf")
        self._starting_since: float | None = None

    def wait(self) -> None:
        """Raises as the client does if the node cannot be reached."""
        while (asked := time.monotonic()) - self._passed > _TRUSTED:
            try:
                starting = self._is_starting()
            except ResponseHandlingException:
                self._starting_since = None
                raise
            self._starting_since = since = (self._starting_since or asked) if starting else None
            if since is None or asked - since > _PATIENCE:
                self._passed = asked
                return
            time.sleep(0.05)

    def _is_starting(self) -> bool:
        try:
            with suppress(JSONDecodeError):  # the answer is plain text, which the client fails to parse
                self._client.http.client.request(type_=str, method="GET", url="/readyz", timeout=_PATIENCE)
        except UnexpectedResponse as answer:
            return answer.status_code == 503
        except ResponseHandlingException as error:
            if not isinstance(error.source, ValidationError):
                raise
        return False
