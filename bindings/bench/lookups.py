"""Python's lookups and batches, beside the rivals. Usage: lookups.py URL"""

import sys
import time
from collections.abc import Callable, Container
from functools import partial

import abloom
import bloomline
import rbloom
import redis

ITEMS = 1_000_000
ROUNDS = 7

members = [str(13_000_000_000 + 2 * number) for number in range(ITEMS)]
# Every other query is a member. Each round gets new strings, as a server's requests would bring:
# Python keeps the hash of a string, which would spare the rivals their hashing.
FIRST_QUERY = 13_000_000_000


def queries(count: int) -> list[str]:
    return [str(FIRST_QUERY + number) for number in range(count)]


def one_by_one(container: Container[str]) -> Callable[[list[str]], object]:
    def run(items: list[str]) -> int:
        found = 0
        for item in items:
            if item in container:
                found += 1
        return found

    return run


def compare(
    rows: dict[str, Callable[[list[str]], object]],
    count: int,
    clock: Callable[[], int],
    reuses_strings: bool = False,
) -> None:
    """Runs the rows in turn, several times, and prints each one's best time for an item."""
    best = dict.fromkeys(rows, float("inf"))
    items = queries(count)
    for _ in range(ROUNDS):
        for name, run in rows.items():
            if not reuses_strings:
                items = queries(count)
            start = clock()
            run(items)
            best[name] = min(best[name], (clock() - start) / count)
    for name, nanoseconds in best.items():
        print(f"{nanoseconds:10.0f} ns  {name}")


client, plain = bloomline.connect(sys.argv[1]), redis.Redis.from_url(sys.argv[1]).bf()
shared = client.create("phones", 0.01, capacity=ITEMS)
sized, unsized = bloomline.Filter(0.01, capacity=ITEMS), bloomline.Filter(0.01)
for ours in (shared, sized, unsized):
    ours.add_many(members)
rivals = {"abloom": abloom.BloomFilter(ITEMS, 0.01), "rbloom": rbloom.Bloom(ITEMS, 0.01)}
for rival in rivals.values():
    rival.update(members)
mirror = shared.mirror()

everyone = {"Mirror": mirror, "Filter, sized": sized, "Filter, unsized": unsized, **rivals}
singles = {name: one_by_one(each) for name, each in everyone.items()}
batches = {
    "Mirror.contains_many": mirror.contains_many,
    "Filter.contains_many": sized.contains_many,
}
print("Python, CPU time of a lookup of a new string")
compare(singles | batches, ITEMS, time.thread_time_ns)
print("Python, the same with strings whose hash Python has kept")
compare(singles, ITEMS, time.thread_time_ns, reuses_strings=True)

print("Python, wall time for an item on the server")
exists = partial(plain.exists, "phones")
compare({"redis-py exists": lambda items: list(map(exists, items))}, 2000, time.perf_counter_ns)
on_server: dict[str, Callable[[list[str]], object]] = {
    "contains_many": shared.contains_many,
    "redis-py mexists": lambda items: plain.mexists("phones", *items),
    "add_many": client.create("ours", 0.01, capacity=ITEMS).add_many,
    "redis-py madd": lambda items: plain.madd("theirs", *items),
}
client.create("theirs", 0.01, capacity=ITEMS)
compare(on_server, 10_000, time.perf_counter_ns)
