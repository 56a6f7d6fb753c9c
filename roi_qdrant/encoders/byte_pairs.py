"""CLIP's tokenizer (Radford et al. 2021), which OWL-ViT shares. Its vocabulary follows from the merges."""

import re
import unicodedata
from itertools import pairwise

_END = "</w>"
_PIECES = re.compile(r"'(?:s|t|re|ve|m|ll|d)|[^\W\d_]+|\d|(?:[^\w\s]|_)+")
# In the merges a printable byte stands for itself, and the others for the characters from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_LETTERS = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(256 + place) for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}


class BytePairs:
    def __init__(self, merges: str) -> None:
        """`merges` is the text of `merges.txt`: a heading, and then a pair a line."""
        letters = [*_LETTERS.values(), *(letter + _END for letter in _LETTERS.values())]
        entries = [*letters, *merges.strip().split("\n")[1:]]
        # A pair's id is that of the token which it makes, and is also its turn to be merged.
        self._ids = dict(zip(entries, range(len(entries)), strict=True))

    def encode(self, text: str) -> list[int]:
        """Between the tokens that start and end a text."""
        pieces = _PIECES.findall(unicodedata.normalize("NFC", text).lower())
        return [len(self._ids), *(one for piece in pieces for one in self._merged(piece)), len(self._ids) + 1]

    def _merged(self, piece: str) -> list[int]:
        tokens = [_LETTERS[byte] for byte in piece.encode()]
        tokens[-1] += _END
        ids = [self._ids[token] for token in tokens]
        while pairs := [
            (self._ids[pair], place)
            for place, pair in enumerate(map(" ".join, pairwise(tokens)))
            if pair in self._ids
        ]:
            merged, place = min(pairs)
            tokens[place : place + 2], ids[place : place + 2] = [tokens[place] + tokens[place + 1]], [merged]
        return ids
