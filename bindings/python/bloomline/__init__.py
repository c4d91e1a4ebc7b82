"""Bloom filters that are shared through Redis and looked up in the process.

`connect` returns a `Client`, which opens each `SharedFilter` on a server. A `Mirror` is a copy of
one that the server keeps current. A `Filter` needs no server.

An item is a `str`, an `int` or bytes. Text is taken as its UTF-8, and an integer as its decimal
digits, so `42`, `"42"` and `b"42"` are one item, here and in every other client.
"""

from ._arguments import Item
from ._client import Client, connect
from ._errors import (
    AlreadyExists,
    Closed,
    Error,
    FileError,
    InProgress,
    InvalidArgument,
    InvalidType,
    NotFound,
    NotReady,
    Stale,
    TooFew,
    Unavailable,
)
from ._filter import Filter
from ._native import VERSION as __version__
from ._replacement import Replacement
from ._shared import Mirror, SharedFilter

__all__ = [
    "AlreadyExists",
    "Client",
    "Closed",
    "Error",
    "FileError",
    "Filter",
    "InProgress",
    "InvalidArgument",
    "InvalidType",
    "Item",
    "Mirror",
    "NotFound",
    "NotReady",
    "Replacement",
    "SharedFilter",
    "Stale",
    "TooFew",
    "Unavailable",
    "__version__",
    "connect",
]
