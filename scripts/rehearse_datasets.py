"""Take the five largest tables from download to fitted models, on synthetic archives, and print peak memory.

    python scripts/rehearse_datasets.py [NAME ...]

The archives have the publishers' layouts and sizes, and come from a server on loopback that cuts each off
halfway once. Both models keep their default sizes and only run fewer steps. It needs 3 GB of temporary disk.
"""

import argparse
import io
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.unpacking import download_name
from drsl_cli.files import sha256

NAMES = ("superconduct", "onlinenews", "sdd", "miniboone", "hepmass")
LIMIT_MB = 4000
SHORTENED = {
    "mixmg": ["model.mle_iterations=5", "recipe.iterations=2", "recipe.last_iterations=2"],
    "nngbn": ["model.start_epochs=1", "model.warm_up_epochs=1", "model.mixture_iterations=3"],
}
# Neighbours are scored in blocks, and 20 for each row already fill them.
FOR_BOTH = ["rounds=3", "tests.neighbours=20"]

HEPMASS_ROWS = (700_000, 350_000)
HEPMASS_DISCRETE = [5, 9, 13, 17, 21, 25]
OTHER_MEMBERS_BYTES = 530_000_000  # They bring the archive to the size of the real one.
BLOCK_ROWS = 50_000


def awkward_rows(count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Skewed clusters on many scales, with a nearly singular covariance, ties, repeats and wild cells."""
    factors = (
        rng.standard_t(5, (count, width // 2)) + rng.normal(size=(9, width // 2))[rng.integers(9, size=count)]
    )
    rows = factors @ rng.normal(size=(width // 2, width)) / np.sqrt(width)
    rows += rng.normal(size=rows.shape) * 10.0 ** rng.uniform(-4, -0.5, width)
    rows[:, 0::7] = np.exp(rows[:, 0::7])
    rows[:, 1::7] = np.maximum(rows[:, 1::7], 0).round(1)
    rows[rng.integers(count, size=8), rng.integers(width, size=8)] = 1000
    rows[:, 2] = 1 - rows[:, 3] - rows[:, 4]
    rows[: count // 20] = rows[count // 20 : 2 * (count // 20)]
    return rng.permutation(rows) * 10.0 ** rng.integers(-5, 6, width)


def write_member(name: str, paths: list[Path], share: float, rng: np.random.Generator) -> None:
    """The dataset's files, with `share` of their rows."""
    if name == "hepmass":
        for path, count, extra in zip(paths, HEPMASS_ROWS, ([], ["mass"]), strict=True):
            _write_hepmass(path, int(count * share), extra, rng)
        return
    dataset = find_dataset(name)
    rows = partial(awkward_rows, int(dataset.source.published_shape[0] * share), rng=rng)
    if name == "miniboone":
        np.save(paths[0], rows(43))
    elif name == "sdd":
        values = rows(48)
        np.savetxt(paths[0], np.column_stack([values, rng.integers(1, 12, len(values))]), "%.5g")
    elif name == "superconduct":
        header = ",".join(f'"{column}"' for column in _widened(dataset.columns, 82))
        np.savetxt(paths[0], rows(82), "%.15g", ",", header=header, comments="")
    else:
        header = ", ".join(["url", *_widened(dataset.columns, 60)])
        line = ", ".join(["http://example.org/2013/01/07/an-article/", *["%.12g"] * 60])
        np.savetxt(paths[0], rows(60), line, newline="\r\n", header=header, comments="")


def _widened(kept: tuple[str, ...], width: int) -> list[str]:
    return [*(f"unused_{number}" for number in range(width - len(kept))), *kept]


def _write_hepmass(path: Path, count: int, extra: list[str], rng: np.random.Generator) -> None:
    mixing = np.eye(27) + np.random.default_rng(1).normal(0, 0.2, (27, 27))
    with path.open("w") as stream:
        print("# label", *(f"f{number}" for number in range(27)), *extra, sep=",", file=stream)
        for start in range(0, count, BLOCK_ROWS):
            rows = rng.standard_t(8, (min(BLOCK_ROWS, count - start), 27)) @ mixing
            rows[:, HEPMASS_DISCRETE] = np.sign(rows[:, HEPMASS_DISCRETE])
            labels, masses = rng.integers(2, size=len(rows)), np.full((len(rows), len(extra)), 1000)
            np.savetxt(stream, np.column_stack([labels, rows.astype(np.float32), masses]), delimiter=",")


class _Noise(io.RawIOBase):
    def read(self, size: int = -1) -> bytes:
        return np.random.default_rng(0).bytes(size)


def publish(names: list[str], folder: Path, url: str, share: float = 1) -> dict[str, list[str]]:
    """Pack the datasets into `folder`. Returns, for each, the settings that point drsl at its archive."""
    rng, loose = np.random.default_rng(0), folder / "loose"
    archives: dict[str, list[str]] = {}
    overrides = {}
    for name in names:
        source = find_dataset(name).source
        members, archive = [file.member for file in source.files], download_name(source.urls[0])
        (loose / members[0]).parent.mkdir(parents=True, exist_ok=True)
        write_member(name, [loose / member for member in members], share, rng)
        archives.setdefault(archive, []).extend(members)
        pins = ",".join(f"{{member:'{member}',sha256:'{sha256(loose / member)}'}}" for member in members)
        overrides[name] = [f"dataset.source.urls=['{url}/{archive}']", f"dataset.source.files=[{pins}]"]
    for archive, members in archives.items():
        if archive.endswith(".zip"):
            with zipfile.ZipFile(folder / archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
                packed.writestr("unused.names", "Another member.")
                for member in members:
                    packed.write(loose / member, member)
        else:
            with tarfile.open(folder / archive, "w:gz", compresslevel=1, copybufsize=2**20) as tar:
                other = tarfile.TarInfo("data/gas/ethylene_CO.pickle")
                other.size = int(OTHER_MEMBERS_BYTES * share**2)
                tar.addfile(other, _Noise())
                for member in members:
                    tar.add(loose / member, member)
    shutil.rmtree(loose)
    return overrides


class _FlakyPublisher(SimpleHTTPRequestHandler):
    """Only a request for a range gets to the end of a file."""

    def do_GET(self) -> None:
        path = Path(self.translate_path(self.path))
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").removesuffix("-"))
        size = path.stat().st_size
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(size - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.end_headers()
        with path.open("rb") as stream:
            self.connection.sendfile(stream, start, None if start else size // 2)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_FlakyPublisher, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_arguments(name: str, model: str, folder: Path) -> list[str]:
    places = ["data_dir=null", f"cache_dir={folder / 'cache'}", f"hydra.run.dir={folder / name / model}"]
    return ["run", f"dataset={name}", f"model={model}", "device=cpu", *places, *SHORTENED[model], *FOR_BOTH]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; by default all")
    names = parser.parse_args().names or list(NAMES)
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no stand-in for {', '.join(sorted(unknown))}")
    drsl, failures = Path(sys.executable).with_name("drsl"), 0
    with tempfile.TemporaryDirectory() as temporary, serving(folder := Path(temporary)) as url:
        for name, overrides in publish(names, folder, url).items():
            for model in SHORTENED:
                # A process each, so that each peak is that run's own.
                command = [drsl, *run_arguments(name, model, folder), *overrides]
                if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
                    peak, outcome = 0, "FAILED"
                else:
                    peak = json.loads((folder / name / model / "run.json").read_bytes())["peak_memory_mb"]
                    outcome = f"{peak} MB"
                failures += not 0 < peak <= LIMIT_MB
                print(f"{name:<14}{model:<7}{outcome:>9}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
