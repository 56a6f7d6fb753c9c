"""Writing a file so that no reader, and no crash, ever finds half of it."""

import os
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Racing writers each have a draft of their own. One that is killed leaves it, ending in ".draft"."""
    draft = path.with_suffix(f".{os.urandom(4).hex()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
