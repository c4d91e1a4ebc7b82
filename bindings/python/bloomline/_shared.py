"""Filters on a server, and their mirrors."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import Any

from ._arguments import Item, ItemT, Seconds, as_list, iterate, options
from ._native import Remote
from ._replacement import Replacement


class _Members(Remote):
    """What a filter and its mirror have in common. `item in self` is native."""

    def contains_many(self, items: Iterable[Item]) -> list[bool]:
        """Return whether each item is present. This is much faster than a loop."""
        return self._each("contains", as_list(items), b"")

    def add(self, item: Item) -> bool:
        """Add an item on the server, and return whether it was new.

        When this has returned, every mirror's lookups see the item.
        """
        return self._one("add", item)

    def add_many(self, items: Iterable[Item]) -> list[bool]:
        """Add the items in order, and return whether each was new."""
        return self._each("add", as_list(items), b"")


class SharedFilter(_Members):
    """A filter on the server, from `Client.create` or `Client.filter`.

    `item in filter` is true for every item that was added, and for others at no more than the
    filter's rate. A missing key raises `NotFound` and an unready one `NotReady`, so neither is
    taken for "absent". An add never creates a key.
    """

    def delete(self, item: Item) -> bool:
        """Remove one copy of an item from a cuckoo or counting filter, if it has one.

        Delete only what was added. Deleting a false positive removes a copy of another item.
        """
        return self._one("delete", item)

    def delete_many(self, items: Iterable[Item]) -> list[bool]:
        """Delete the items in order, and return whether each was there."""
        return self._each("delete", as_list(items), b"")

    def pick_new(self, items: Iterable[ItemT], limit: int) -> list[ItemT]:
        """Add the first `limit` items that a window filter does not hold, and return them.

        Two callers never pick the same item.
        """
        candidates = list(iterate(items))
        return list(compress(candidates, self._each("pick_new", candidates, options(limit=limit))))

    def replace(
        self, *, frozen: bool = False, min_items: int | None = None, error: float | None = None
    ) -> Replacement:
        """Begin to replace this Bloom filter's whole list.

        Adds that any client makes from now on are kept, so begin before you query for the list.

        Args:
            frozen: Builds a frozen filter, which is smaller. It still takes adds.
            min_items: The shortest list to accept. The default is nine tenths of the old one.
            error: The new rate of false positives. The default is the old one.

        Raises:
            InProgress: Another replacement is under way.
        """
        given = options(frozen=frozen, min_items=min_items, error=error)
        return Replacement(Remote(self, "replace", given))

    def mirror(self, *, max_stale: Seconds | None = None) -> Mirror:
        """Load a copy of this Bloom filter, which the server then keeps current.

        Args:
            max_stale: For how long the copy still answers after it has lost the server. Such an
                answer can be an outdated "absent". The default is zero.
        """
        return Mirror(self, "mirror", options(max_stale_seconds=max_stale))

    def stats(self) -> dict[str, Any]:
        """Return the server's figures, such as `items`, `bytes`, `error_now` and `ready`."""
        return self._run("stats")


class Mirror(_Members):
    """A copy of a Bloom filter in this process, from `SharedFilter.mirror`.

    `item in mirror` does no I/O while the copy is current. At other times it asks the server, and
    raises `Stale` if that fails. A forked child loads its own copy.
    """

    def sync(self) -> None:
        """Wait until the copy has every earlier write of any client."""
        self._run("sync")

    def stats(self) -> dict[str, Any]:
        """Return `local_lookups`, `server_lookups`, `reloads`, `current`, `items` and `bytes`."""
        return self._run("stats")

    def close(self) -> None:
        """End the mirror's threads and free its copy. Later lookups raise `Closed`."""
        self._run("close")

    def __enter__(self) -> Mirror:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
