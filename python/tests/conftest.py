import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas
import pytest

import kepflow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def frame():
    """r2 can swap with r1 or with r3, and nobody suits r4."""
    rows = [("d1", "r1", "r2", 1), ("d2", "r2", "r1", 2), ("d2", "r2", "r3", 5), ("d3", "r3", "r2", 1.125)]
    rows.append(("d4", "r4", "r1", 1))
    table = pandas.DataFrame(rows, columns=["donor", "paired_recipient", "recipient", "score"])
    return table.assign(paired_centre=["north", "north", "north", "south", "south"])


@pytest.fixture(scope="session")
def pool_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("pools") / "pool.json"
    kepflow.generate(model="uk", pairs=70, altruists=3, ages=True, scores=True, seed=3, out=path)
    return path


@pytest.fixture(scope="session")
def python():
    """Runs another interpreter, with more environment variables."""

    def run(*arguments, **variables):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture(scope="session")
def command(python):
    """The JSON that the command prints."""

    def run(*arguments):
        ended = python("-m", "kepflow", *arguments, "--json")
        assert ended.returncode == 0, ended.stderr
        return json.loads(ended.stdout)

    return run


@pytest.fixture(autouse=True, scope="session")
def hears_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and the tests of it would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
