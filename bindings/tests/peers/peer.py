import sys
from pathlib import Path

import bloomline

action, url, path, *names = sys.argv[1:]
parsers = {"text": lambda it: bytes.fromhex(it).decode(), "integer": int, "bytes": bytes.fromhex}
items = [parsers[kind](value) for kind, value in map(str.split, Path(path).read_text().split("\n"))]

client = bloomline.connect(url)
for name in names:
    shared = client.filter(name)
    if action == "write":
        for item in items:
            shared.add(item)
        alone = bloomline.Filter(1e-6)
        alone.add_many(items)
        alone.save(name)
    else:
        for each in (shared, shared.mirror(), bloomline.Filter.open(name)):
            print(sum(item in each for item in items), sum(each.contains_many(items)))
