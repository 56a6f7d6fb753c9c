"""From a file to rows, whichever kind of table it holds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roi_qdrant.errors import InputError
from roi_qdrant.fetching.urls import masked, with_urls
from roi_qdrant.images.names import printable
from roi_qdrant.tables.delimited import delimited_rows
from roi_qdrant.tables.json_records import json_rows
from roi_qdrant.tables.rows import MAX_TABLE_BYTES, LineError, Row

_SAVE_AS = 'save it as "CSV UTF-8" or as JSON Lines in UTF-8'


def read_table(path: str | os.PathLike[str]) -> list[Row]:
    """The rows of a table, with typed values. Anything malformed or ambiguous is an InputError."""
    with faults_named(path):
        data = _read(Path(path).expanduser())
        if data.startswith(b"PK\x03\x04"):
            from roi_qdrant.tables.workbook import workbook_rows

            return workbook_rows(data)
        text = _text(data)
        is_json = Path(path).suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r"[\s\[]*\{", text)
        return json_rows(text) if is_json else delimited_rows(text)


@contextmanager
def faults_named(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except LineError as error:
        raise InputError(printable(with_urls(f"{path}, {error}", masked))) from None
    except OSError as error:
        raise InputError(printable(f"{path}: {error.strerror or error}")) from None


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise OSError(f"the table is past the limit of {MAX_TABLE_BYTES >> 20} MiB: split it")
    return path.read_bytes()


def _text(data: bytes) -> str:
    if data.startswith((b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b")):
        raise OSError(f"this is an old or encrypted workbook, or an archive: {_SAVE_AS}")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise LineError(line, f"byte {error.object[error.start]:#x} is not UTF-8: {_SAVE_AS}") from None
    return re.sub(r"\r\n?", "\n", text)
