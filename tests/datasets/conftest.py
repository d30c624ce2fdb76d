from types import SimpleNamespace

import pytest

from drsl_cli.datasets import download
from drsl_cli.datasets.store import DataStore
from tests.datasets.server import loopback_server


@pytest.fixture
def server():
    with loopback_server() as running:
        yield running


@pytest.fixture
def store(tmp_path):
    return DataStore(tmp_path / "offline", tmp_path / "cache")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that downloads would have slept."""
    seconds = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=seconds.append))
    return seconds
