"""What the table readers share: a row, a fault at a line, and the names of the file column."""

import logging
import re
from typing import Any, NamedTuple

INT64 = range(-(2**63), 2**63)
MAX_TABLE_BYTES = 256 << 20

# As `plain_name` spells them. Where a table has several, the earliest here names the file.
FILE_COLUMNS = (
    "path",
    "filepath",
    "imagepath",
    "imgpath",
    "sourcefile",
    "file",
    "filename",
    "imagefile",
    "imagefilename",
    "image",
    "imagename",
    "img",
    "photo",
    "picture",
    "imageurl",
    "imgurl",
    "photourl",
    "imagelink",
    "url",
)


class Row(NamedTuple):
    line: int  # where the row starts, counted from 1
    values: dict[str, Any]  # empty cells are absent


class LineError(Exception):
    """A fault in a table. `read_table` adds the file's name."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def tell_of_column(column: str, news: str) -> None:
    logging.getLogger("roi_qdrant").warning("the table's column %r %s", column, news)


def plain_name(column: str) -> str:
    """One spelling for File Name, file_name and fileName."""
    return re.sub(r"[\W_]", "", column).lower()
