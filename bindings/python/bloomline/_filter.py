"""A filter that needs no server."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ._arguments import Item, Path, as_list, encode_path, options
from ._native import Standalone


class Filter(Standalone):
    """A Bloom filter in this process. Threads can share it, and it can be pickled and copied.

    `item in filter` is true for every item that was added, and for others at no more than the rate
    `error`, however many items it gets.

    Args:
        error: The highest rate of false positives. The default is 1%.
        capacity: The items to make room for. It is optional, but makes the filter smaller and
            faster up to that size.
        seed: Varies the hashing, for items that strangers choose.
    """

    def __new__(
        cls, error: float | None = None, *, capacity: int | None = None, seed: int | None = None
    ) -> Filter:
        return Standalone.__new__(cls, "new", options(error=error, capacity=capacity, seed=seed))

    @classmethod
    def open(cls, path: Path) -> Filter:
        """Read a filter file, as `save`, `bloomline build` and `bloomline pull` write it."""
        return Standalone.__new__(cls, "open", options(path=encode_path(path)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Filter:
        """Read the bytes of a filter file."""
        return Standalone.__new__(cls, "read", options(bytes=data))

    def contains_many(self, items: Iterable[Item]) -> list[bool]:
        """Return whether each item is present."""
        return self._contains_each(as_list(items))

    def add_many(self, items: Iterable[Item]) -> list[bool]:
        """Add the items in order, and return whether each was new."""
        return self._add_each(as_list(items))

    def save(self, path: Path) -> None:
        """Write a filter file. Whoever opens the path finds the old file or the new one, whole."""
        self._run("save", options(path=encode_path(path)))

    def stats(self) -> dict[str, Any]:
        """Return `items`, `capacity`, `bytes`, `error_target`, `error_now` and `format`."""
        return self._run("stats", b"")

    def __reduce__(self) -> tuple[Callable[[bytes], Filter], tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __enter__(self) -> Filter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
