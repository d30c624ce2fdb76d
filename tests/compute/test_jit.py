"""The cache of compiled kernels, in a small package that is imported afresh as by a new process."""

import importlib
import sys

import pytest
from numba.core.codegen import JITCPUCodegen

from drsl_cli.compute import jit

MODULES = {
    "__init__": "",
    "sizes": "LANES = 2\n",
    "tiles": "from stack import sizes\n\nSQUARE = sizes.LANES**2\n",
    "kernels": (
        "from drsl_cli.compute.jit import njit\nfrom stack.tiles import (\n    SQUARE,\n)\n\n"
        "@njit(cache=True)\ndef times(x):\n    return x * SQUARE\n"
    ),
}


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    (tmp_path / "stack").mkdir()
    for name, text in MODULES.items():
        (tmp_path / "stack" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")

    def forget():
        jit._stamp.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "stack"]:
            del sys.modules[name]

    yield lambda: forget() or importlib.import_module("stack.kernels").times
    forget()


def test_a_kernel_is_compiled_again_when_anything_that_it_imports_changes(tmp_path, fresh_kernel):
    assert fresh_kernel()(1) == 4
    kernel = fresh_kernel()
    assert (kernel(1), len(kernel.stats.cache_hits)) == (4, 1)
    (tmp_path / "stack" / "sizes.py").write_text("LANES = 3\n")
    assert fresh_kernel()(1) == 9
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_two_cpus_share_no_file(tmp_path, fresh_kernel, monkeypatch):
    fresh_kernel()(1)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda self: ("x86_64", "another", "+sse2"))
    kernel = fresh_kernel()
    assert (kernel(1), len(kernel.stats.cache_hits)) == (4, 0)
    assert len(list(tmp_path.rglob("*.nb?"))) == 2 * len(files)
    assert all(path.read_bytes() == content for path, content in files.items())
