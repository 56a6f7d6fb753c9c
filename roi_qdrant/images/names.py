"""Showing file names and metadata, which may hold anything, on a terminal."""

import unicodedata

SKIP_MARKER = ".roi-qdrant-skip"  # a folder that holds this file is not searched for images
_JOINERS = "\u200c\u200d"  # part of ordinary spelling in Persian, Indic scripts and emoji


def printable(text: str) -> str:
    """`text` on one line, with whatever could move the cursor, hide or reorder text shown as an escape."""
    return text if text.isprintable() else "".join(map(_shown, text))


def _shown(character: str) -> str:
    if character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs":
        return character
    if "\udc80" <= character <= "\udcff":  # how Python carries a byte that is not UTF-8
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
