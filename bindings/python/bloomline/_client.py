"""Connecting to a server, and opening its filters."""

from __future__ import annotations

from typing import Literal

from ._arguments import Path, Seconds, encode_path, options
from ._native import Remote
from ._replacement import Replacement
from ._shared import SharedFilter


def connect(
    url: str = "redis://127.0.0.1:6379",
    *,
    connect_timeout: Seconds | None = None,
    reply_timeout: Seconds | None = None,
    retry_for: Seconds | None = None,
    cacert: Path | None = None,
    cert: Path | None = None,
    key: Path | None = None,
    sni: str | None = None,
) -> Client:
    """Connect to a server, to any node of a cluster, or to the primary that Sentinels name.

    Args:
        url: `redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB]`, `unix:///PATH`, or
            `redis+sentinel://HOST:PORT[,HOST:PORT...]/SERVICE[/DB]`.
        connect_timeout: The limit for opening a connection. The default is 10 seconds.
        reply_timeout: The limit for a server's silence. The default is 120 seconds.
        retry_for: How long a call keeps trying during an outage. The default is 60 seconds.
        cacert: A PEM file of the authorities to trust in place of the system's.
        cert: A PEM file of the client's certificate, for a server that asks for one.
        key: A PEM file of that certificate's private key.
        sni: The name to check servers' certificates against, in place of their hosts.
    """
    given = options(
        url=url,
        connect_timeout_seconds=connect_timeout,
        reply_timeout_seconds=reply_timeout,
        retry_for_seconds=retry_for,
        cacert=encode_path(cacert),
        cert=encode_path(cert),
        key=encode_path(key),
        sni=sni,
    )
    return Client(Remote(None, "connect", given))


class Client:
    """The connections to a server or a cluster, as `connect` returns them.

    Any number of threads can share a client, and it keeps working in a forked child.
    """

    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def create(
        self,
        name: str | bytes,
        error: float | None = None,
        *,
        capacity: int | None = None,
        shards: int | None = None,
        guard: bool = False,
        family: Literal["bloom", "cuckoo", "counting", "window"] | None = None,
        window: Seconds | None = None,
        ttl: Seconds | None = None,
        seed: int | None = None,
    ) -> SharedFilter:
        """Create a filter, or open it if it exists with these settings.

        Args:
            name: Its key.
            error: The highest rate of false positives. The default is the server's.
            capacity: The items to make room for. Only a counting filter needs it.
            shards: Spreads the items over this many keys, named `NAME:0` and so on.
            guard: Makes it a guard, and opens it as one. See `filter`.
            family: The default is `"bloom"`, or `"window"` if a window is given.
            window: For how long a window filter remembers an item.
            ttl: When a new key expires.
            seed: Varies the hashing, for items that strangers choose.

        Raises:
            AlreadyExists: The key exists with other settings.
        """
        given = options(
            name=name,
            error=error,
            capacity=capacity,
            shards=shards,
            guard=guard,
            family=family,
            window_seconds=window,
            ttl_seconds=ttl,
            seed=seed,
        )
        return SharedFilter(self._remote, "create", given)

    def filter(
        self, name: str | bytes, *, shards: int | None = None, guard: bool = False
    ) -> SharedFilter:
        """Open a filter that exists, of any family.

        Args:
            name: Its key.
            shards: The number of keys that it is spread over. A wrong number is an error.
            guard: For a filter in front of a database. While the key is missing or not ready,
                lookups answer true in place of raising, so that the database is asked.

        Raises:
            NotFound: The key does not exist, and `guard` is false.
        """
        return SharedFilter(self._remote, "filter", options(name=name, shards=shards, guard=guard))

    def replace(
        self,
        name: str | bytes,
        error: float | None = None,
        *,
        shards: int | None = None,
        guard: bool = False,
        frozen: bool = False,
        min_items: int | None = None,
    ) -> Replacement:
        """Begin to load a Bloom filter that need not exist yet. See `SharedFilter.replace`.

        A new key is not ready before the commit, so no reader takes a part of the list for all.
        """
        given = options(
            name=name, error=error, shards=shards, guard=guard, frozen=frozen, min_items=min_items
        )
        return Replacement(Remote(self._remote, "replace", given))

    def close(self) -> None:
        """Close the connections and the mirrors. Later calls raise `Closed`."""
        self._remote._run("close")

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
