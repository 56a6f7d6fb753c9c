"""Columns of dates, rewritten as ISO 8601, which is the form that filters compare."""

import re
from contextlib import suppress
from datetime import date, time
from itertools import islice
from typing import Any

from roi_qdrant.dates import is_date
from roi_qdrant.tables.cells import NO_VALUE
from roi_qdrant.tables.rows import tell_of_column

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, None)}
_YEAR = r"(?P<year>1[5-9]\d\d|2[01]\d\d)"
_ANY_YEAR = r"(?P<year>1[5-9]\d\d|2[01]\d\d|\d\d)"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
_TIME = (
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d{1,9})?)?"
    r"\s*(?P<half>[ap]m)?\s*(?P<zone>Z|UTC|GMT|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)?"
)
_FORMS = [
    re.compile(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?" + form + _TIME, re.IGNORECASE)
    for form in (
        rf"{_YEAR}(?P<mark>[-/.:]) ?(?P<month>\d\d?)(?P=mark) ?(?P<day>\d\d?)",
        rf"{_YEAR}年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)(?P=mark) ?{_ANY_YEAR}",
        rf"{_DAY}\.?[- /]{_MONTH},?[- /]{_ANY_YEAR}",
        rf"{_MONTH} {_DAY},? {_ANY_YEAR}",
    )
]
_NEVER = re.compile(r"0000[-:]00[-:]00( 00:00:00)?")  # as cameras and MySQL write no date
_SAMPLE = 100  # a column with no date among so many cells is not read further


def iso_dates(name: str, cells: list[tuple[int, Any]]) -> list[str | None]:
    """Each (line, value) of a column as a date, or None for no value. Empty unless all read one way."""
    if not all(isinstance(cell, str) for _, cell in cells):
        return []
    lines: dict[str, int] = {}
    for line, cell in cells:
        if cell and not (NO_VALUE.fullmatch(cell) or _NEVER.fullmatch(cell)):
            lines.setdefault(cell, line)
    dates = _read_column(name, lines) if any(map(_parts, islice(lines, _SAMPLE))) else {}
    return [dates.get(cell) for _, cell in cells] if dates else []


def _read_column(name: str, lines: dict[str, int]) -> dict[str, str]:
    """The dates of all these cells, or of none. `lines` has each cell's first line."""

    def tell(outcome: str, cell: str, cause: str) -> None:
        tell_of_column(
            name, f"{outcome}: {cell!r:.60} on line {lines[cell]} {cause}; write dates as 2024-01-31"
        )

    iso = {cell: cell for cell in lines if is_date(cell)}
    parts = {cell: found for cell in lines if cell not in iso and (found := _parts(cell))}
    day_first, month_first = (
        iso | {cell: day for cell, one in parts.items() if (day := _iso(one, order))}
        for order in (True, False)
    )
    dates = max(day_first, month_first, key=len)
    if len(iso) == len(lines):
        return iso
    if len(dates) == len(iso) or 2 * len(dates) < len(lines):
        return {}
    if short := [cell for cell in parts if len(parts[cell]["year"]) == 2]:
        if any(
            parts[cell].get("mark") not in (".", "-") or cell[0] == "0" for cell in short
        ):  # 1.2.10 is a version
            tell("is kept as text", short[0], "does not give its year in full")
        return {}
    if odd := [cell for cell in lines if cell not in dates]:
        tell("is kept as text", odd[0], "is not a date like the others")
        return {}
    if len(day_first) == len(month_first) and day_first != month_first:
        either = next(cell for cell in lines if day_first[cell] != month_first[cell])
        if parts[either]["mark"] != ".":  # those who write dots put the day first
            tell("is kept as text", either, "could have the day or the month first")
            return {}
        tell("is read with the day first", either, "does not show which is the month")
    return dates


def _parts(cell: str) -> dict[str, Any] | None:
    found = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    return found.groupdict() if found else None


def _iso(parts: dict[str, Any], day_first: bool) -> str | None:
    """None if there is no such day or time."""
    if "first" in parts:
        day, month = (parts["first"], parts["next"]) if day_first else (parts["next"], parts["first"])
    else:
        day, month = parts["day"], _MONTHS.get(parts["month"].lower(), parts["month"])
    with suppress(ValueError):
        return date(int(parts["year"]), int(month), int(day)).isoformat() + _clock(parts)
    return None


def _clock(parts: dict[str, Any]) -> str:
    if not parts["hour"]:
        return ""
    hour, zone = int(parts["hour"]), parts["zone"] or ""
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    if zone:
        zone = "Z" if zone.isalpha() else f"{zone[:3]}:{zone[3:].lstrip(':') or '00'}"
    return f"T{time(hour, int(parts['minute']), int(parts['second'] or 0))}{parts['fraction'] or ''}{zone}"
