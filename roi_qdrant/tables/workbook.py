"""An Excel workbook: the sheet that lists the images, as rows of text cells."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from io import BytesIO
from itertools import islice
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import range_boundaries

from roi_qdrant.tables.cells import SheetNumber
from roi_qdrant.tables.grid import SAMPLE_ROWS, Record, filled_records, grid_rows, trimmed
from roi_qdrant.tables.rows import MAX_TABLE_BYTES, LineError, Row

MAX_CELLS = 10_000_000  # with the empty ones between them, which cost a small file nothing
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def workbook_rows(data: bytes) -> list[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl would drop
            records = _Workbook(data).records()
    except LineError, _TooLargeError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise OSError(
            f"this is an archive or a damaged workbook ({error!s:.80}): save it as .xlsx or as CSV"
        ) from None
    return grid_rows(records, None)


class _TooLargeError(OSError):
    def __init__(self) -> None:
        super().__init__(
            f"the workbook is past the limit of {MAX_CELLS:,} cells or {MAX_TABLE_BYTES >> 20} MiB unpacked: "
            "split it, or save it as CSV"
        )


class _Workbook:
    def __init__(self, data: bytes) -> None:
        self._data, self._archive = data, ZipFile(BytesIO(data))
        self._cells = self._characters = 0
        if sum(entry.file_size for entry in self._archive.infolist()) > MAX_TABLE_BYTES:
            raise _TooLargeError

    def records(self) -> list[Record]:
        with closing(self._open(formulas=False)) as book:
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheet, *others = [*filter(self._lists_files, shown)] or shown[:1]
            if others:
                logging.getLogger("roi_qdrant").warning(
                    "only the workbook's sheet %r is read, not %r", sheet.title, others[0].title
                )
            lines: dict[int, list[str]] = {}
            blanks: set[str] = set()
            for line, cells in self._rows(sheet):
                lines[line] = self._texts(cells)
                blanks.update(one.coordinate for one in cells if _may_be_formula(one))
        if blanks:
            self._require_results(sheet.title, blanks)
        self._fill_merged(sheet, lines)
        return [*filled_records(lines.items())]

    def _open(self, formulas: bool) -> Any:
        return openpyxl.load_workbook(
            BytesIO(self._data), read_only=True, data_only=not formulas, keep_links=False
        )

    def _lists_files(self, sheet: Any) -> bool:
        first = ((line, self._texts(cells)) for line, cells in islice(self._rows(sheet), SAMPLE_ROWS))
        return any(record.names_file_column for record in filled_records(first))

    def _rows(self, sheet: Any) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # some programs declare a wrong size, and the rest would be cut off
        for line, cells in enumerate(sheet.iter_rows(), 1):
            self._spend(cells=len(cells) or 1)
            if cells:
                yield line, cells

    def _texts(self, cells: Any) -> list[str]:
        texts = [*map(_text, cells)]
        self._spend(characters=sum(map(len, texts)))  # one long text can be shared by every cell
        return texts

    def _spend(self, cells: int = 0, characters: int = 0) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > MAX_CELLS or self._characters > MAX_TABLE_BYTES:
            raise _TooLargeError

    def _require_results(self, title: str, blanks: set[str]) -> None:
        """A program that writes formulas seldom works them out."""
        self._cells = 0
        with closing(self._open(formulas=True)) as book:
            for line, cells in self._rows(book[title]):
                for cell in cells:
                    if cell.data_type == "f" and cell.coordinate in blanks:
                        fix = "open the workbook in a spreadsheet, and save it"
                        raise LineError(line, f"the formula in {cell.coordinate} has no result yet: {fix}")

    def _fill_merged(self, sheet: Any, lines: dict[int, list[str]]) -> None:
        """A cell merged down several rows holds for each. openpyxl lists none while it streams."""
        for merged in _MERGED.finditer(self._archive.read(sheet._worksheet_path)):
            column, top, _, bottom = map(int, range_boundaries(merged[1].decode()))  # type: ignore[arg-type]
            if value := next(iter(lines.get(top, [])[column - 1 :]), ""):
                self._spend((bottom - top) * column, (bottom - top) * len(value))
                for cells in filter(None, map(lines.get, range(top + 1, bottom + 1))):
                    if any(cells):
                        cells += [""] * (column - len(cells))
                        cells[column - 1] = value


def _may_be_formula(cell: Any) -> bool:
    return cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).lower()
        case float(value) if abs(value) >= 1e15:
            return SheetNumber(repr(value).upper())  # a sheet keeps only 15 digits of a long code
        case int(value) | float(value) if value == int(value):
            zeros = re.fullmatch("0+", cell.number_format)  # how a sheet shows a code such as 007
            return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
        case float(value):
            return SheetNumber(repr(value))
        case datetime() as moment:
            return (moment.date() if moment.time() == time.min else moment).isoformat()
    return trimmed(str(cell.value))
