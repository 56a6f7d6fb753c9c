"""Giving text cells their types. A column has one type, so that a filter on it sees every row."""

import math
import re
from typing import Any

from roi_qdrant.tables.rows import FILE_COLUMNS, INT64, LineError, plain_name

Cells = dict[int, str]  # by line

_BOOLEANS = {"true": True, "false": False}
# Absent among numbers or booleans. Among text they are text: NA is also Namibia.
_NO_VALUE = re.compile(r"n/?a|nan|null|none|\\n|[-–—?]|#[a-z/0]+[!?]?", re.IGNORECASE)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_ACCOUNTING = re.compile(r"\(([\d.,]+[.,]\d+)\)|([\d.,]+[.,]\d+)-")  # not (2019), which is a year
_FULL_WIDTH = {code + 0xFEE0: code for code in b"0123456789.,+-"}
_GROUPING = " \u00a0\u202f'\u2019"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    mark = re.escape(decimal)
    # At most two separators, or addresses and boxes such as 100,200,300,400 would be numbers.
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_GROUPING}]\d{{3}}){{1,2}}"
    # An exponent needs a fraction or a sign, since 12E3 is more often a product code.
    tail = rf"({mark}\d+([eE][-+]?\d+)?|[eE][-+]\d+)?"
    # A plus and many digits is a telephone number.
    return re.compile(rf"(?!\+[\d ]{{7}})[-+−]?(0|[1-9]\d*|{grouped}|(?={mark}\d)){tail}", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark


def typed_columns(columns: dict[str, Cells], separator: str) -> dict[str, dict[int, Any]]:
    """Each column as booleans, integers or floats if all its cells are such, and otherwise as text."""
    filled = {
        name: {line: _respelled(cell) for line, cell in cells.items() if not _NO_VALUE.fullmatch(cell)}
        for name, cells in columns.items()
        if plain_name(name) not in FILE_COLUMNS
    }
    marks = {name: _possible_marks(cells) for name, cells in filled.items()}
    marks_in_use = {possible for possible in marks.values() if len(possible) == 1}

    typed: dict[str, dict[int, Any]] = {}
    for name, cells in columns.items():
        values: dict[int, Any] | None = None
        if present := filled.get(name):
            if all(cell.lower() in _BOOLEANS for cell in present.values()):
                values = {line: _BOOLEANS[cell.lower()] for line, cell in present.items()}
            elif marks[name]:
                mark = _decimal_mark(name, present, marks[name], marks_in_use, separator)
                values = _numbers(name, present, mark)
        typed[name] = values or {line: _text(cell) for line, cell in cells.items()}
    return typed


def _respelled(cell: str) -> str:
    """Full-width digits, and the negatives of accounting, (0.25) and 0.25-, as they are usually written."""
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH)
    negative = _ACCOUNTING.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell


def _possible_marks(cells: Cells) -> str:
    """The decimal marks under which every cell is a number."""
    finite = {cell for cell in cells.values() if not _INFINITE.fullmatch(cell)}
    return "".join(mark for mark, number in _NUMBER.items() if finite and all(map(number.fullmatch, finite)))


def _decimal_mark(name: str, cells: Cells, possible: str, in_use: set[str], separator: str) -> str:
    if len(possible) == 1:
        return possible
    if len(in_use) == 1:
        return next(iter(in_use))
    for line, cell in cells.items():
        if "," in cell or ("." in cell and (separator == ";" or in_use)):
            whole, fraction = re.sub("[.,]", "", cell), cell.replace(",", ".")
            raise LineError(
                line,
                f"{cell!r} in column {name!r} could be {whole} or {fraction}: "
                f"write it as {whole} or as {fraction}0",
            )
    return "."


def _numbers(name: str, cells: Cells, mark: str) -> dict[int, Any] | None:
    """None if the cells are codes too long to be held as numbers."""
    table = str.maketrans({**dict.fromkeys(f".,{_GROUPING}"), mark: ".", "−": "-"})
    plain = {line: cell.translate(table) for line, cell in cells.items()}
    whole = [digits for digits in plain.values() if digits.lstrip("+-").isdigit()]
    if any(len(digits) > 20 or int(digits) not in INT64 for digits in whole):
        return None
    if len(whole) == len(plain):
        return {line: int(digits) for line, digits in plain.items()}
    for line, digits in plain.items():
        where = f"{cells[line]!r} in column {name!r}"
        if not math.isfinite(float(digits)):
            raise LineError(line, f"{where} is not a finite number: leave the cell empty")
        if plain_name(name) == "id" and "e" in digits.lower():
            raise LineError(line, f"{where} was rounded by a spreadsheet: format the column as text")
    return {line: float(digits) for line, digits in plain.items()}


def _text(cell: str) -> str:
    """Exports write ="007" to make a spreadsheet keep the zeros."""
    return cell[2:-1] if re.fullmatch(r'="[^"]+"', cell) else cell
