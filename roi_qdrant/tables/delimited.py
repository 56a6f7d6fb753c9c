"""CSV and its relatives: finding the separator, and splitting lines into cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from roi_qdrant.tables.grid import SAMPLE_ROWS, Record, filled_records, grid_rows, header_of, trimmed
from roi_qdrant.tables.rows import LineError, Row

_SEPARATORS = "\t;,|"  # in order of preference: commas also turn up inside other separators' cells


def delimited_rows(text: str) -> list[Row]:
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's own hint
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate))
    return grid_rows([*filled_records(_lines(text, separator))], separator)


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Spaces after a closing quote would fail strict reading, which is what catches a quote left open.
    text = re.sub(rf'(?<=[^\s"{re.escape(separator)}]") +$', "", text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            yield line, [*map(trimmed, raw)]
            line = reader.line_num + 1
    except csv.Error as error:
        start = text.split("\n", line)[line - 1][:60]
        fix = 'close each quote, and write a quote inside a cell as ""'
        raise LineError(line, f"cannot split {start!r} into cells ({error}): {fix}") from None


def _fit(text: str, separator: str) -> tuple[bool, int, bool]:
    """How well a separator explains the first rows; more is better."""
    sample: list[Record] = []
    with suppress(LineError):
        sample.extend(islice(filled_records(_lines(text[:1_000_000], separator)), SAMPLE_ROWS))
    if not sample:
        return False, 0, separator == ","
    header = header_of(sample)
    width = len(header.cells)
    fitting = sum(1 < len(record.cells) <= width for record in sample if record.line >= header.line)
    return header.names_file_column, fitting, width == 1 and separator == ","
