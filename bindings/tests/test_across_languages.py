"""All languages and the tool agree on items and on filter files.

Each program in peers/ takes `write|read URL ITEMS NAME...`. A line of the file ITEMS is a type and
a value. `write` puts the items in the key NAME one at a time, and in the file NAME as a batch.
`read` prints how many it finds in each key and file, by each kind of lookup.
"""

import os
import subprocess
from pathlib import Path

PEERS = {"python": "peer.py", "java": "Peer.java", "node": "peer.mjs"}
TEXTS = ["plain", " pad ", "caf\u00e9", "\u6597\u7f57", "\U0001f600", "a\0b", "\0", "\x7f\x80"]
# These lengths cross the limits of each language's path for short items.
TEXTS += ["x" * length for length in (7, 8, 9, 32, 39, 40, 41, 48, 49, 251, 255, 256, 257, 70_000)]
TEXTS += ["x" * length + "\U0001f600" for length in (7, 38, 250, 251, 252, 253, 254)]
INTEGERS = [0, -1, 13800138000, 2**53 - 1, 2**63 - 1, -(2**63), 10**30]
BYTES = [b"\xff\xfe\0", b"\xc0\x80", b"\xed\xa0\xbd", bytes(range(11, 256))]


def test_what_one_adds_all_find(server, client, run_program, tmp_path):
    lines = [f"text {text.encode().hex()}" for text in TEXTS]
    lines += [f"integer {number}" for number in INTEGERS] + [f"bytes {it.hex()}" for it in BYTES]
    (tmp_path / "items").write_text("\n".join(lines))
    raw = [str(item).encode() for item in TEXTS + INTEGERS] + BYTES
    (tmp_path / "raw").write_bytes(b"".join(item + b"\n" for item in raw))
    writers = [*PEERS, "tool"]

    def tool(*words):
        command = [os.environ["BLOOMLINE_TOOL"], "--url", server.url, *words, "raw", "--verbatim"]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    def peer(language, action, *names):
        text = (Path(__file__).parent / "peers" / PEERS[language]).read_text()
        return run_program(language, text, action, server.url, "items", *names).split()

    for name in writers:
        client.create(name, error=1e-6)
    for language in PEERS:
        peer(language, "write", language)
    tool("load", "tool")
    tool("build", "-o", "tool", "--error", "1e-6")

    for language in PEERS:
        assert peer(language, "read", *writers) == [str(len(raw))] * 6 * len(writers), language
    for name in writers:
        assert client.filter(name).stats()["items"] == len(raw)
        for command in ("check", "query"):
            assert tool(command, name, "--absent") == ""
