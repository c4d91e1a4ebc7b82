"""No misuse may crash the interpreter, hang it, or leave anything behind."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import bloomline
import pytest


def start(url, code):
    prelude = f"""
import bloomline, os, sys, threading
client = bloomline.connect({url!r})
phones = client.create("phones", error=1e-6)
local = phones.mirror()
"""
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def finish(process):
    try:
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output


def test_use_after_close_is_an_error(client):
    phones = client.create("phones")
    alone, local, other, fresh = (
        bloomline.Filter(),
        phones.mirror(),
        phones.mirror(),
        phones.replace(),
    )
    for close in (alone.close, local.close, fresh.abort, client.close) * 2:
        close()
    calls = [it.__contains__ for it in (alone, local, other, phones)]
    for call in [*calls, alone.add, local.add, phones.add, fresh.add, client.filter]:
        with pytest.raises(bloomline.Closed):
            call("a")


def test_close_during_lookups_on_other_threads(client):
    phones = client.create("phones")
    phones.add("a")
    local, started = phones.mirror(), threading.Barrier(4)

    def look_up_until_closed():
        started.wait()
        with pytest.raises(bloomline.Closed):
            while True:
                assert "a" in local and all(local.contains_many(["a"] * 1000))

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(look_up_until_closed) for _ in range(3)]
        started.wait()
        local.close()
        for reader in readers:
            reader.result()


def test_exit_with_a_mirror_open_and_daemon_threads_in_calls(server):
    code = """
        started = threading.Barrier(3)
        def call_forever(call):
            started.wait()
            while True:
                call(["a"] * 100)
        for call in (local.contains_many, phones.contains_many):
            threading.Thread(target=call_forever, args=[call], daemon=True).start()
        started.wait()
        print(phones.add("a"))
    """
    assert finish(start(server.url, code)) == "True\n"


def test_a_forked_child_has_a_working_client_and_mirror(server):
    code = """
        phones.add("before")
        for child in range(3):
            if os.fork() == 0:
                assert "before" in local and phones.add(child) and child in local
                local.sync()
                assert local.stats()["current"]
                sys.exit()
        assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
        local.sync()
        print(local.contains_many(range(4)))
    """
    assert finish(start(server.url, code)) == "[True, True, True, False]\n"


def test_ctrl_c_ends_a_call_that_waits_while_other_threads_run(own_server):
    code = """
        import signal
        # Python keeps Ctrl-C ignored if the tests were started as a background job.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print("ready", flush=True)
        input()
        try:
            threading.Timer(0.2, lambda: print("waiting", flush=True)).start()
            phones.add_many(["a", "b"])
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        input()
        print(phones.add("c"))
    """
    process = start(own_server.url, code)
    assert process.stdout.readline() == "ready\n"
    own_server.process.send_signal(signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"
    own_server.process.send_signal(signal.SIGCONT)
    print(file=process.stdin, flush=True)
    assert finish(process) == "True\n"


def test_a_panic_is_an_exception(client):
    phones, alone = client.create("phones"), bloomline.Filter()
    for panic in (lambda: phones._run("unknown"), lambda: alone._run("unknown", b"")):
        with pytest.raises(bloomline.Error, match="a bug in Bloomline"):
            panic()
    assert phones.add("a") and alone.add("a")


def allocated_bytes():
    class MallocInfo(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_int * 10)]

    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = MallocInfo
    counts = mallinfo().counts
    in_own_mappings, in_the_heap = counts[4], counts[7]
    return in_own_mappings + in_the_heap


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and glibc's mallinfo")
def test_nothing_is_left_after_1000_opens_and_closes(server, client, wait_until):
    client.create("phones", capacity=1000)

    def open_and_close(times):
        for _ in range(times):
            with bloomline.connect(server.url) as own, own.filter("phones").mirror() as local:
                assert "a" not in local
            bloomline.Filter(capacity=1000).add("a")

    def threads_and_files():
        return len(os.listdir("/proc/self/task")) + len(os.listdir("/proc/self/fd"))

    before = threads_and_files()
    open_and_close(50)
    memory = allocated_bytes()
    open_and_close(1000)
    wait_until(lambda: threads_and_files() <= before)
    assert allocated_bytes() - memory < 32_000
