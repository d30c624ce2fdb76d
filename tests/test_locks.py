"""Waiting for a lock, on a file system without flock."""

import errno
import fcntl
import logging
import os
import shlex
import socket
from types import SimpleNamespace

import pytest

from drsl_cli import locks

pytestmark = pytest.mark.filterwarnings("ignore:flock not supported")


@pytest.fixture
def hold(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "_RECHECK_SECONDS", 0)
    return lambda: locks.locked(tmp_path / "my lock", activity="writing", place="here", remedy="Move")


def test_each_holder_is_named_once_and_the_advice_clears_the_lock(tmp_path, hold, monkeypatch):
    path, said = tmp_path / "my lock", []
    path.write_text("4711\nnode-7\n")

    def follow(text, *arguments):
        said.append(text % arguments)
        if len(said) == 1:
            path.write_text("12\nnode-8\n")
        else:
            assert shlex.split(said[-1].rpartition(": ")[2]) == ["rm", str(path)]
            path.unlink()

    monkeypatch.setattr(locks, "log", SimpleNamespace(info=follow))
    with hold():
        assert locks._holder(path) == f"drsl process {os.getpid()} on {socket.gethostname()}"
    assert [line.partition(", which is writing")[0] for line in said] == [
        "Waiting for drsl process 4711 on node-7",
        "Waiting for drsl process 12 on node-8",
    ]


def test_a_free_lock_is_taken_and_given_back_in_silence(tmp_path, hold, caplog):
    with caplog.at_level(logging.INFO), hold():
        assert (tmp_path / "my lock").exists()
    assert not (tmp_path / "my lock").exists()
    assert not caplog.text
