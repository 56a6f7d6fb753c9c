"""From a file to rows, whichever kind of table it holds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roi_qdrant.errors import InputError
from roi_qdrant.images.names import printable
from roi_qdrant.tables.delimited import delimited_rows
from roi_qdrant.tables.json_records import json_rows
from roi_qdrant.tables.rows import LineError, Row

MAX_TABLE_BYTES = 256 << 20
_SAVE_AS = 'save it as "CSV UTF-8" or as JSON Lines in UTF-8'


def read_table(path: str | os.PathLike[str]) -> list[Row]:
    """The rows of a table, with typed values. Anything malformed or ambiguous is an InputError."""
    with faults_named(path):
        text = _read_text(Path(path).expanduser())
        is_json = Path(path).suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r"[\s\[]*\{", text)
        return json_rows(text) if is_json else delimited_rows(text)


@contextmanager
def faults_named(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except LineError as error:
        raise InputError(printable(f"{path}, {error}")) from None
    except OSError as error:
        raise InputError(printable(f"{path}: {error.strerror or error}")) from None


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise OSError(f"the table is past the limit of {MAX_TABLE_BYTES >> 20} MiB: split it")
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b")):
        raise OSError(f"this is a workbook or an archive, not text: {_SAVE_AS}")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise LineError(line, f"byte {error.object[error.start]:#x} is not UTF-8: {_SAVE_AS}") from None
    # A table copied from a chat or a README keeps its code fence.
    return re.sub(r"\A```\w*$|^```\s*\Z", "", re.sub(r"\r\n?", "\n", text), flags=re.MULTILINE)
