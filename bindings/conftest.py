"""Real servers for the tests. scripts/test-bindings sets the environment that they need."""

import os
import socket
import subprocess
import time

import bloomline
import pytest


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class Server:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])
        self.url = f"redis://127.0.0.1:{self.port}"
        module = os.environ["BLOOMLINE_MODULE"]
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--logfile", "log"]
        self.process = subprocess.Popen(
            ["redis-server", *options, "--loadmodule", module], cwd=folder
        )
        wait_until(lambda: self.cli("PING") == "PONG")

    def cli(self, *words):
        """Sends a command from another process."""
        command = ["redis-cli", "-p", self.port, *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(name="wait_until")
def wait_until_fixture():
    return wait_until


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.stop()


@pytest.fixture
def server(shared_server):
    assert shared_server.cli("FLUSHALL") == "OK"
    return shared_server


@pytest.fixture
def own_server(tmp_path):
    """A server that the test may stop."""
    server = Server(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def client(server):
    with bloomline.connect(server.url) as client:
        yield client
