import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from drsl_cli.api import MixMG
from drsl_cli.compute import threads
from drsl_cli.compute.threads import available_threads, limited_threads, serial_libraries, shorten_waits


def counts():
    # A peer's solver brings a BLAS that was built without threads, and so always has one.
    threaded = (library for library in threadpool_info() if library.get("threading_layer") != "disabled")
    return {torch.get_num_threads(), *(library["num_threads"] for library in threaded)}


def torch_in_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    before = torch.get_num_threads()
    with threadpool_limits(3):
        torch.set_num_threads(3)
        yield
        torch.set_num_threads(before)


def test_limits_nest_and_end_even_with_an_error(three_threads):
    with limited_threads(2):
        with serial_libraries():
            assert (counts(), available_threads()) == ({1}, 2)
        with pytest.raises(KeyError), serial_libraries():
            raise KeyError
        with limited_threads(5):
            assert (counts(), available_threads()) == ({2}, 2)
    assert (counts(), available_threads()) == ({3}, 3)


def test_a_thread_that_starts_within_anothers_limit_and_outlasts_it(three_threads):
    entered, released = threading.Event(), threading.Event()

    def outlast():
        with serial_libraries():
            entered.set()
            assert released.wait(60)
            within = counts(), available_threads()
        return within, torch.get_num_threads()

    with ThreadPoolExecutor(1) as pool:
        with serial_libraries():
            second = pool.submit(outlast)
            assert entered.wait(60)
        between = torch.get_num_threads()
        released.set()
        assert second.result() == (({1}, 3), 3)
    assert (between, counts(), torch_in_a_new_thread()) == (3, {3}, 3)


def test_fits_in_two_threads_leave_the_counts_and_the_environment_alone(three_threads):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    environment = dict(os.environ)

    def fit(rounds):
        return MixMG(n_components=2, rounds=rounds, random_state=0).fit(rows).score(rows)

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(fit, (3, 9)))

    assert together == [fit(3), fit(9)]
    assert (counts(), torch_in_a_new_thread()) == ({3}, 3)
    assert dict(os.environ) == environment


def test_a_users_own_waiting_settings_stay(monkeypatch):
    monkeypatch.setattr(os, "environ", {"GOMP_SPINCOUNT": "7"})
    shorten_waits()
    assert os.environ["GOMP_SPINCOUNT"] == "7"
    assert os.environ["KMP_BLOCKTIME"] == "0"

    monkeypatch.setattr(os, "environ", {"OMP_WAIT_POLICY": "active"})
    shorten_waits()
    assert os.environ == {"OMP_WAIT_POLICY": "active"}


def test_the_command_shortens_the_waits_before_any_library_loads_and_an_import_does_not():
    program = """
import os, sys
from drsl_cli.commands.main import main
from drsl_cli.compute.threads import available_threads
print("GOMP_SPINCOUNT" in os.environ, {"numpy", "torch", "joblib"} & set(sys.modules))
main()
print("GOMP_SPINCOUNT" in os.environ, available_threads(), "torch" in sys.modules)
"""
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    done = subprocess.run(
        [sys.executable, "-c", program, "no-such-command"],
        env=environment | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines() == ["False set()", "True 1 False"]
