"""Arguments, in the form that the native library takes."""

import os
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import SupportsIndex, TypeAlias, TypeVar

from ._errors import InvalidType
from ._native import pack

Item: TypeAlias = str | bytes | bytearray | memoryview | SupportsIndex
Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Seconds: TypeAlias = float | timedelta

ItemT = TypeVar("ItemT", bound=Item)


def iterate(items: Iterable[ItemT]) -> Iterator[ItemT]:
    """Return an iterator over a batch. One string is refused, since it would give its letters."""
    if not isinstance(items, str | bytes | bytearray | memoryview):
        try:
            return iter(items)
        except TypeError:
            pass
    raise InvalidType(f"a batch must be an iterable of items, not {type(items).__name__}")


def as_list(items: Iterable[ItemT]) -> list[ItemT]:
    """Return a batch as a list, without copying one that is a list already."""
    return items if type(items) is list else list(iterate(items))


def encode_path(path: Path | None) -> bytes | None:
    """Return a path as the file system spells it, which need not be UTF-8."""
    return None if path is None else os.fsencode(path)


def options(**given: object) -> bytes:
    """Pack the names and values of the options that are not `None`."""
    words: list[object] = []
    for name, value in given.items():
        if isinstance(value, timedelta):
            value = value.total_seconds()
        # A count is often written as 1e6.
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, bool | float):
            value = str(value).lower()
        if value is not None:
            words += name, value
    return pack(words)
