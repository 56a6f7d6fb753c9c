"""Blobs as payload fields: base64, after four bytes that stand for the profile which made them."""

from collections.abc import Iterable

import pybase64

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import StoreError

SIGNATURE_BYTES = 4


def encode_blob(blob: bytes, signature: int) -> str:
    return pybase64.b64encode_as_string(signature.to_bytes(SIGNATURE_BYTES, "little") + blob)


def decode_blobs(payloads: Iterable[Json], name: str, signature: int) -> list[bytes]:
    """The signature sees to it that another profile's bytes are never misread."""
    blobs = [pybase64.b64decode(payload.get(name, ""), validate=True) for payload in payloads]
    start = signature.to_bytes(SIGNATURE_BYTES, "little")
    if not all(blob.startswith(start) for blob in blobs):
        raise StoreError("the index was rebuilt under another profile while it was open: open it again")
    return [blob[SIGNATURE_BYTES:] for blob in blobs]


def signature_in(text: str) -> int:
    return int.from_bytes(pybase64.b64decode(text)[:SIGNATURE_BYTES], "little")
