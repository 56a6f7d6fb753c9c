"""Hits as CSV that is safe to open in a spreadsheet."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from roi_qdrant.search.hits import Hit

Results = Mapping[str, Sequence[Hit]] | Iterable[tuple[str, Sequence[Hit]]]
"""The hits of each query, by its name or label. As pairs, a name may come several times."""

_FORMULA_STARTS = (*"=+-@", *"\uff1d\uff0b\uff0d\uff20")  # some spreadsheets take the full-width signs too


def as_pairs(results: Results) -> Iterable[tuple[str, Sequence[Hit]]]:
    return results.items() if isinstance(results, Mapping) else results


def write_csv(results: Results, path: str | os.PathLike[str]) -> None:
    """A row for each hit, with its metadata in further columns."""
    rows = [hit_row(name, rank, hit) for name, hits in as_pairs(results) for rank, hit in enumerate(hits, 1)]
    write_rows(rows, path)


def write_rows(rows: Sequence[dict[str, Any]], path: str | os.PathLike[str]) -> None:
    # Without the mark at the start, Excel does not read UTF-8.
    with Path(path).open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(csv_rows(rows))


def hit_row(query: str, rank: int, hit: Hit) -> dict[str, Any]:
    box = dict(zip(("x", "y", "width", "height"), hit.box or [None] * 4, strict=True))
    own = {"id": hit.id, "path": hit.path, "page": hit.page, "score": hit.score, "verified": hit.verified}
    more = {"boxes": [*hit.boxes] or None, "group": hit.group, "metadata": hit.metadata}
    return {"query": query, "rank": rank} | own | box | more


def csv_rows(rows: Sequence[dict[str, Any]]) -> Iterator[list[str]]:
    """The heading, then the cells. Each row's `metadata` is spread over columns named `metadata.FIELD`."""
    own = [name for name in (rows[0] if rows else ["id", "path"]) if name != "metadata"]
    fields = [*dict.fromkeys(field for row in rows for field in row["metadata"])]
    yield [*own, *(f"metadata.{field}" for field in fields)]
    for row in rows:
        yield [*(_cell(row[name]) for name in own), *(_cell(row["metadata"].get(field)) for field in fields)]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r") else value
