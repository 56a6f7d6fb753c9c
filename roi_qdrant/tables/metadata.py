"""A table that gives each image file an id and metadata."""

import json
import os
from typing import Any, NamedTuple

from roi_qdrant.tables.dates import iso_dates
from roi_qdrant.tables.reading import faults_named, read_table
from roi_qdrant.tables.rows import FILE_COLUMNS, LineError, Row, plain_name


class MetadataRow(NamedTuple):
    line: int
    file: str  # as typed
    id: int | str | None
    metadata: dict[str, Any]


def read_metadata(path: str | os.PathLike[str]) -> list[MetadataRow]:
    """One row for each file that the table names. No two have the same file or the same id."""
    rows = read_table(path)
    with faults_named(path):
        if not rows:
            raise LineError(
                1, "the table has no rows: give a header such as path,title and a row for each file"
            )
        columns = list(dict.fromkeys(column for row in rows for column in row.values))
        file_column = _find_column(columns, FILE_COLUMNS)
        if file_column is None:
            found = ", ".join(map(repr, columns[:12]))
            problem = f"no column names the image file: call one 'path' or 'file' (found {found})"
            raise LineError(rows[0].line, problem)
        id_column = _find_column(columns, ("id",))
        return _without_repeats(_with_dates([_metadata_row(row, file_column, id_column) for row in rows]))


def _find_column(columns: list[str], names: tuple[str, ...]) -> str | None:
    return next((column for name in names for column in columns if plain_name(column) == name), None)


def _metadata_row(row: Row, file_column: str, id_column: str | None) -> MetadataRow:
    line, metadata = row.line, dict(row.values)
    file = metadata.pop(file_column, "")
    if not isinstance(file, str):
        raise LineError(line, f"{file_column!r} must be the name of one file, in quotes, not {file!r:.60}")
    if not file.strip():
        raise LineError(line, f"{file_column!r} is empty: name the image file, or remove the row")
    image_id = _image_id(line, metadata.pop(id_column, None)) if id_column else None
    if isinstance(nested := metadata.get("metadata"), dict) and not nested.keys() & metadata.keys():
        metadata |= metadata.pop("metadata")
    try:
        json.dumps([image_id, metadata], ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise LineError(line, f"{half!r} is half of a character: remove it or complete it") from None
    return MetadataRow(line, file.strip(), image_id, metadata)


def _image_id(line: int, value: Any) -> int | str | None:
    if isinstance(value, str):
        return value.strip() or None
    if value is None or type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # pandas writes 7.0 in a column that has gaps
    raise LineError(line, f"{value!r:.60} cannot be an id: use a whole number or text")


def _with_dates(rows: list[MetadataRow]) -> list[MetadataRow]:
    by_field: dict[str, list[MetadataRow]] = {}
    for row in rows:
        for name in row.metadata:
            by_field.setdefault(name, []).append(row)
    for name, holders in by_field.items():
        dates = iso_dates(name, [(row.line, row.metadata[name]) for row in holders])
        for row, day in zip(holders, dates, strict=False):
            if day is None:
                del row.metadata[name]
            else:
                row.metadata[name] = day
    return rows


def _without_repeats(rows: list[MetadataRow]) -> list[MetadataRow]:
    by_file: dict[str, MetadataRow] = {}
    by_id: dict[int | str, MetadataRow] = {}
    for row in rows:
        first = by_file.setdefault(row.file, row)
        if (first.id, first.metadata) != (row.id, row.metadata):
            raise LineError(row.line, f"{row.file!r} has other values on line {first.line}: keep one row")
        if row.id is not None and (owner := by_id.setdefault(row.id, row)).file != row.file:
            raise LineError(row.line, f"id {row.id!r} is also on line {owner.line}: give each image its own")
    return list(by_file.values())
