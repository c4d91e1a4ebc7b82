"""Runs programs in the projects into which scripts/test-bindings has installed the packages."""

import os
import subprocess
from pathlib import Path

import pytest

PROJECTS = Path(os.environ["BLOOMLINE_PROJECTS"])


@pytest.fixture
def run_program(tmp_path):
    """Returns a function that runs a program's text as a user of that language's package would."""
    (tmp_path / "node_modules").symlink_to(PROJECTS / "node/node_modules")
    jars = f"{PROJECTS}/java/bloomline.jar:{os.environ['JAVA_LIBRARIES']}/guava.jar"
    runners = {
        "python": ("main.py", [PROJECTS / "python/bin/python", "-I"]),
        "java": ("Main.java", ["java", "-ea", "-Dfile.encoding=UTF-8", "-cp", jars]),
        "node": ("main.mjs", ["node"]),
    }

    def run(language, text, *arguments):
        name, runner = runners[language]
        (tmp_path / name).write_text(text, encoding="utf-8")
        command = [*runner, name, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
