"""Replacing the whole list of a Bloom filter."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from ._arguments import Item, iterate
from ._native import Remote

# A list may be far too long to hold in memory, so it is read in pieces.
_ITEMS_PER_PIECE = 16_384


class Replacement:
    """A new list for a Bloom filter. Nobody sees it before its commit.

    As a context manager it commits at the end of its block. An exception leaves the old list.
    """

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._has_ended = False

    def add(self, item: Item) -> None:
        """Add an item to the new list."""
        self._remote._each("add", [item], b"")

    def add_many(self, items: Iterable[Item]) -> None:
        """Add items to the new list. They may come from a generator of any length."""
        rest = iterate(items)
        while piece := list(islice(rest, _ITEMS_PER_PIECE)):
            self._remote._each("add", piece, b"")

    def commit(self) -> dict[str, int]:
        """Swap the new list in, and return the counts `old_items` and `new_items`.

        When this has returned, every mirror's lookups see the new list.

        Raises:
            TooFew: The list is shorter than `min_items`.
        """
        self._has_ended = True
        return self._remote._run("commit")

    def abort(self) -> None:
        """Give the new list up, unless it has been committed."""
        self._has_ended = True
        self._remote._run("close")

    def __enter__(self) -> Replacement:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        if exception_type is None and not self._has_ended:
            self.commit()
        else:
            self.abort()
