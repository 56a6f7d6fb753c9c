"""Giving text cells their types. A column has one type, so that a filter on it sees every row."""

import math
import re
from decimal import Decimal
from typing import Any

from roi_qdrant.tables.rows import FILE_COLUMNS, INT64, LineError, plain_name, tell_of_column

Cells = dict[int, str]  # by line

_BOOLEANS = {"true": True, "false": False}
# Absent among numbers, booleans or dates. Among text they are text: NA is also Namibia.
NO_VALUE = re.compile(r"n/?a|nan|null|none|\\n|[-–—?]|#[a-z/0]+[!?]?", re.IGNORECASE)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_ACCOUNTING = re.compile(r"\(([\d.,]+[.,]\d+)\)|([\d.,]+[.,]\d+)-")  # not (2019), which is a year
_FULL_WIDTH = {code + 0xFEE0: code for code in b"0123456789.,+-"}
_GROUPING = " \u00a0\u202f'\u2019"

_SHORTENED = re.compile(r"[1-9](\.\d+)?[eE]\+(1[1-9]|2\d)")  # as a spreadsheet shows 12 digits or more


class SheetNumber(str):
    """A number from a workbook, whose decimal mark is known to be a point."""


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    mark = re.escape(decimal)
    # At most two separators, or addresses and boxes such as 100,200,300,400 would be numbers.
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_GROUPING}]\d{{3}}){{1,2}}"
    # An exponent needs a fraction or a sign, since 12E3 is more often a product code.
    tail = rf"({mark}\d+([eE][-+]?\d{{1,3}})?|[eE][-+]\d{{1,3}})?"
    # A plus and many digits is a telephone number.
    return re.compile(rf"(?!\+[\d ]{{7}})[-+−]?(0|[1-9]\d*|{grouped}|(?={mark}\d)){tail}", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark


def typed_columns(columns: dict[str, Cells], separator: str | None) -> dict[str, dict[int, Any]]:
    """Each column as booleans, integers or floats if all its cells are such, and otherwise as text."""
    filled = {
        name: {line: _respelled(cell) for line, cell in cells.items() if not NO_VALUE.fullmatch(cell)}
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
    marks = "." if any(isinstance(cell, SheetNumber) and "." in cell for cell in cells.values()) else ".,"
    return "".join(mark for mark in marks if finite and all(map(_NUMBER[mark].fullmatch, finite)))


def _decimal_mark(name: str, cells: Cells, possible: str, in_use: set[str], separator: str | None) -> str:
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
    """None if a cell would not keep its value as a number."""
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
    if cause := _shortened_code(plain) or _lost_digits(plain) or _same_number(plain):
        tell_of_column(name, f"is kept as text: {cause}")
        return None
    beyond_floats = {digits for digits in whole if abs(int(digits)) >= 2**53}
    return {line: (int if digits in beyond_floats else float)(digits) for line, digits in plain.items()}


def _shortened_code(numbers: Cells) -> str | None:
    """Among barcodes, 4.00638E+12 is what a spreadsheet left of one."""
    short = {line: digits for line, digits in numbers.items() if _SHORTENED.fullmatch(digits)}
    others = [digits for line, digits in numbers.items() if line not in short]
    if short and all(map(str.isdigit, others)):
        line, digits = next(iter(short.items()))
        if "E" in digits or any(len(other) >= 8 for other in others):
            return (
                f"a spreadsheet rounded {digits} on line {line}; format the column as text, and fill it again"
            )
    return None


def _lost_digits(numbers: Cells) -> str | None:
    for line, digits in numbers.items():
        if (len(digits) > 15 or "e" in digits.lower()) and not digits.lstrip("+-").isdigit():
            written, held = Decimal(digits), float(digits)
            as_long = f"{held:.{len(written.as_tuple().digits) - 1}e}"
            if written not in (Decimal(repr(held)), Decimal(as_long)):
                return f"{digits:.60} on line {line} has more digits than a float holds"
    return None


def _same_number(numbers: Cells) -> str | None:
    """1.1 and 1.10 are two versions or two chapters, but 5 and 5.00 are one price."""
    first_lines: dict[str, int] = {}
    for line, digits in numbers.items():
        if re.fullmatch(r"\d+\.0*[1-9]\d*", digits):
            first = first_lines.setdefault(digits.rstrip("0"), line)
            if numbers[first] != digits:
                return f"{numbers[first]} on line {first} and {digits} on line {line} would be one number"
    return None


def _text(cell: str) -> str:
    """Exports write ="007" to make a spreadsheet keep the zeros."""
    return cell[2:-1] if re.fullmatch(r'="[^"]+"', cell) else str(cell)
