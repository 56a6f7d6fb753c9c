"""Rows of cells, from a text file or a sheet: finding the header and the cells under it."""

import re
from collections.abc import Iterable, Iterator
from statistics import median_low
from typing import NamedTuple

from roi_qdrant.images.formats import IMAGE_EXTENSIONS
from roi_qdrant.tables.cells import typed_columns
from roi_qdrant.tables.rows import FILE_COLUMNS, LineError, Row, plain_name

SAMPLE_ROWS = 50
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_IMAGE_ENDINGS = tuple(IMAGE_EXTENSIONS)


class Record(NamedTuple):
    line: int
    cells: list[str]  # trimmed, and without the empty ones at the end

    @property
    def names_file_column(self) -> bool:
        return any(plain_name(cell) in FILE_COLUMNS for cell in self.cells)

    @property
    def could_be_header(self) -> bool:
        is_value = (re.fullmatch(r"[\d\W]+", c) or c.lower().endswith(_IMAGE_ENDINGS) for c in self.cells)
        return not any(is_value)


def filled_records(lines: Iterable[tuple[int, list[str]]]) -> Iterator[Record]:
    """The numbered rows of cells that are neither blank nor a comment."""
    for line, cells in lines:
        while cells and not cells[-1]:
            cells.pop()
        if cells and not (len(cells) == 1 and cells[0].startswith("# ")):
            yield Record(line, cells)


def trimmed(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b")


def grid_rows(records: list[Record], separator: str | None) -> list[Row]:
    """`separator` is None for a sheet."""
    if not records:
        return []
    header = header_of(records[:SAMPLE_ROWS])
    # Joined exports repeat their header.
    body = [record for record in records if record.line > header.line and record.cells != header.cells]
    if body and _TOTAL.fullmatch(body[-1].cells[0]):
        body.pop()
    rows = {record.line: Row(record.line, {}) for record in body}
    for name, values in typed_columns(_columns(header, body, separator), separator).items():
        for line, value in values.items():
            rows[line].values[name] = value
    return list(rows.values())


def header_of(sample: list[Record]) -> Record:
    """The row of column names. Titles and notes above it are narrower than the table, or hold values."""
    usual_width = median_low(len(record.cells) for record in sample[len(sample) // 2 :])
    return max(
        sample,
        key=lambda record: (
            record.names_file_column and record is sample[0] and len(record.cells) > 1,
            record.could_be_header and record.names_file_column,
            record.could_be_header and sum(map(bool, record.cells)) >= min(2, usual_width),
            record.could_be_header and len(record.cells) >= usual_width,
        ),
    )


def _columns(header: Record, body: list[Record], separator: str | None) -> dict[str, dict[int, str]]:
    """Each column's filled cells, by line."""
    columns: dict[str, dict[int, str]] = {}
    for name in filter(None, header.cells):
        if name in columns:
            raise LineError(header.line, f"two columns are named {name!r}: rename one")
        columns[name] = {}
    for line, cells in body:
        for position, cell in enumerate(cells):
            name = header.cells[position] if position < len(header.cells) else ""
            if cell and name:
                columns[name][line] = cell
            elif cell and not (position == 0 and cell.isdigit()):  # pandas and R number their rows there
                quote = f", or put quotes around cells that contain {separator!r}" if separator else ""
                raise LineError(
                    line,
                    f"{cell[:60]!r} is in column {position + 1}, which has no name on line {header.line}: "
                    f"name the column{quote}",
                )
    return columns
