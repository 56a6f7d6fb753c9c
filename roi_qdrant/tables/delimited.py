"""CSV and its relatives: finding the separator, the header and the cells under it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from roi_qdrant.images.formats import IMAGE_EXTENSIONS
from roi_qdrant.tables.cells import typed_columns
from roi_qdrant.tables.rows import FILE_COLUMNS, LineError, Row, plain_name

_SEPARATORS = "\t;,|"  # in order of preference: commas also turn up inside other separators' cells
_SAMPLE_ROWS = 50
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_IMAGE_ENDINGS = tuple(IMAGE_EXTENSIONS)


class _Record(NamedTuple):
    line: int
    cells: list[str]  # trimmed, and without the empty ones at the end

    @property
    def names_file_column(self) -> bool:
        return any(plain_name(cell) in FILE_COLUMNS for cell in self.cells)

    @property
    def could_be_header(self) -> bool:
        is_value = (re.fullmatch(r"[\d\W]+", c) or c.lower().endswith(_IMAGE_ENDINGS) for c in self.cells)
        return not any(is_value)


def delimited_rows(text: str) -> list[Row]:
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's own hint
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    records = list(_records(text, separator))
    if not records:
        return []
    header = _header(records[:_SAMPLE_ROWS])
    # Joined exports repeat their header.
    body = [record for record in records if record.line > header.line and record.cells != header.cells]
    if body and _TOTAL.fullmatch(body[-1].cells[0]):
        body.pop()
    rows = {record.line: Row(record.line, {}) for record in body}
    for name, values in typed_columns(_columns(header, body, separator), separator).items():
        for line, value in values.items():
            rows[line].values[name] = value
    return list(rows.values())


def _records(text: str, separator: str) -> Iterator[_Record]:
    # Spaces after a closing quote would fail strict reading, which is what catches a quote left open.
    text = re.sub(rf'(?<=[^\s"{re.escape(separator)}]") +$', "", text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip().strip("\ufeff\u200b") for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (len(cells) == 1 and cells[0].startswith("# ")):
                yield _Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        start = text.split("\n", line)[line - 1][:60]
        fix = 'close each quote, and write a quote inside a cell as ""'
        raise LineError(line, f"cannot split {start!r} into cells ({error}): {fix}") from None


def _fit(text: str, separator: str) -> tuple[bool, int, bool]:
    """How well a separator explains the first rows; more is better."""
    sample: list[_Record] = []
    with suppress(LineError):
        sample.extend(islice(_records(text[:1_000_000], separator), _SAMPLE_ROWS))
    if not sample:
        return False, 0, separator == ","
    header = _header(sample)
    width = len(header.cells)
    fitting = sum(1 < len(record.cells) <= width for record in sample if record.line >= header.line)
    return header.names_file_column, fitting, width == 1 and separator == ","


def _header(sample: list[_Record]) -> _Record:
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


def _columns(header: _Record, body: list[_Record], separator: str) -> dict[str, dict[int, str]]:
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
                raise LineError(
                    line,
                    f"{cell[:60]!r} is in column {position + 1}, which has no name on line {header.line}: "
                    f"name the column, or put quotes around cells that contain {separator!r}",
                )
    return columns
