"""The package's exceptions."""


class Error(Exception):
    """The base of all errors of this package."""

    kind: str = "Internal"
    """The cause, such as `"NotFound"`, `"Timeout"` or `"Permission"`."""

    outcome: str = "NotApplied"
    """What became of a write: `"NotApplied"`, `"PartlyApplied"` or `"Unknown"`."""


class NotFound(Error):
    """The key does not exist, so it can say neither "present" nor "absent"."""


class NotReady(Error):
    """The key's first load has not finished, or it is a guard that may have lost adds."""


class Stale(Error):
    """A mirror's copy is not current, and the server could not be asked in its place."""


class TooFew(Error):
    """A new list is shorter than `min_items`, so the old list stays."""


class AlreadyExists(Error):
    """The key exists with other settings."""


class InProgress(Error):
    """Another replacement of the key is under way."""


class Closed(Error):
    """The object has been closed."""


class Unavailable(Error, ConnectionError):
    """The server could not be reached, did not answer in time, or cannot serve the key for now."""


class InvalidArgument(Error, ValueError):
    """A value cannot be used, such as a string that is not valid Unicode."""


class InvalidType(Error, TypeError):
    """An item is not a `str`, an `int` or bytes, or a batch is not an iterable of items."""

    kind = "InvalidType"


class FileError(Error, OSError):
    """A filter file could not be read or written."""


class FileNotFound(FileError, FileNotFoundError):
    """A filter file or its folder does not exist."""


_CLASSES: dict[str, type[Error]] = {
    "NotFound": NotFound,
    "NotReady": NotReady,
    "Stale": Stale,
    "TooFew": TooFew,
    "AlreadyExists": AlreadyExists,
    "InProgress": InProgress,
    "Closed": Closed,
    "Connection": Unavailable,
    "Timeout": Unavailable,
    "Unavailable": Unavailable,
    "InvalidArgument": InvalidArgument,
    "InvalidType": InvalidType,
    "Io": FileError,
    "FileNotFound": FileNotFound,
}


def from_native(text: str) -> Error:
    """Return the exception for the native library's text: a kind, an outcome and a message."""
    kind, outcome, message = text.split(" ", 2)
    error = _CLASSES.get(kind, Error)(message)
    error.kind, error.outcome = kind, outcome
    return error
