"""Every failure that a user can cause or mend. Each message is one line that names the cause."""


class RoiQdrantError(Exception):
    """Base of all errors raised on purpose."""


class InputError(RoiQdrantError, ValueError):
    """An argument is wrong: a box, a filter, a limit, a table."""


class ImageError(InputError):
    """An image cannot be read. `reason` is the message without the file's name."""

    def __init__(self, reason: str, path: str | None = None) -> None:
        super().__init__(reason, path)
        self.reason, self.path = reason, path

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason

    def raised(self) -> None:
        """What a job over many files does with a bad one, unless its caller has another plan."""
        raise self


class ImageTooLargeError(ImageError):
    """An image is past the limit on bytes or pixels."""


class UnknownImageError(InputError):
    """No stored image has this id."""


class ProfileError(RoiQdrantError):
    """A profile is unknown, cannot be loaded, or conflicts with the index's own."""


class StoreError(RoiQdrantError):
    """The store is missing, unreachable, full, or refused a request."""


class StoreDamagedError(StoreError):
    """The store has lost some of its files."""


class StoreBusyError(StoreError):
    """Another process holds the embedded store."""


class StoreUnreachableError(StoreError):
    """The server gave no answer, or stayed overloaded, through every retry."""
