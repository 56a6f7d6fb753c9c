"""JSON objects, one a line or in one array."""

import json
import math
import re
from collections import Counter
from typing import Any

from roi_qdrant.tables.rows import INT64, LineError, Row

_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")


def json_rows(text: str) -> list[Row]:
    decoder = json.JSONDecoder(
        object_pairs_hook=_object, parse_int=_integer, parse_float=_float, parse_constant=_float
    )
    text = text.rstrip()
    position = len(text) - len(text.lstrip())
    if text.startswith("[", position):
        if not text.endswith("]"):
            raise LineError(text.count("\n") + 1, "the array is not closed: end the file with ]")
        text, position = text[:-1], position + 1

    rows = []
    line, counted = 1, 0
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            record, position = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            near = text[error.pos : error.pos + 20]
            where = "" if error.lineno == line else f" on line {error.lineno}"
            raise LineError(line, f"not valid JSON{where}, near {near!r}: {error.msg}") from None
        except ValueError as error:
            raise LineError(line, str(error)) from None
        except RecursionError:
            raise LineError(line, "the record is nested too deeply: flatten it") from None
        if not isinstance(record, dict):
            found = text[counted:position][:40]
            raise LineError(line, f'{found} is not an object: write each record as {{"path": "a.jpg", ...}}')
        rows.append(Row(line, record))
    return rows


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} comes twice: remove one")
    return {key: value for key, value in pairs if value is not None}


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and int(digits) in INT64 else digits


def _float(digits: str) -> float | None:
    number = float(digits)
    if math.isinf(number):
        raise ValueError(f"{digits} is not a finite number: write null, or put it in quotes")
    return None if math.isnan(number) else number  # NaN is how pandas writes a missing value
