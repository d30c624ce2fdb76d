import hashlib
import re
import subprocess
import sys

import pytest

from drsl_cli.commands.main import main
from drsl_cli.datasets.catalog import dataset_names
from tests.datasets.samples import tiny_mnist
from tests.datasets.server import loopback_server, zipped


@pytest.fixture
def data(capsys):
    """Runs `drsl data`, and gives its status, its table's rows by dataset, and its standard error."""

    def run(*words):
        status = main(["data", *words])
        printed = capsys.readouterr()
        rows = [re.split(r"\s{2,}", line) for line in printed.out.splitlines()[2:]]
        return status, {name: cells for name, *cells in rows}, printed.err

    return run


def pin(files):
    entries = (f"{{member:{member},sha256:'{digest}'}}" for member, digest in files)
    return f"dataset.source.files=[{','.join(entries)}]"


def test_list_says_where_each_copy_is(data, tmp_path):
    (tmp_path / "energy").mkdir()
    (tmp_path / "energy" / "energydata_complete.csv.gz").touch()
    status, rows, _ = data("list", f"data_dir={tmp_path}")
    assert (status, sorted(rows)) == (0, dataset_names())
    assert rows["energy"] == ["continuous", "19735 x 24", str(tmp_path / "energy")]
    assert (rows["asia"][-1], rows["sdd"][-1]) == ("embedded", "not downloaded")


def test_list_imports_neither_torch_nor_pandas():
    script = (
        "import sys; from drsl_cli.commands.main import main; main(['data', 'list']); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "energy" in words
    assert not {"torch", "pandas"} & set(words)


def test_fetch_downloads_into_the_cache(data, tmp_path):
    with loopback_server() as server:
        server.files["a.zip"] = zipped({"a.csv": b"1\n"})
        source = [
            f"dataset.source.urls=['{server.url}/a.zip']",
            pin([("a.csv", hashlib.sha256(b"1\n").hexdigest())]),
        ]
        status, rows, _ = data("fetch", "energy", f"cache_dir={tmp_path}", *source)
    assert (status, rows) == (0, {"energy": [str(tmp_path / "energy")]})
    assert (tmp_path / "energy" / "a.csv").read_bytes() == b"1\n"


def test_prepare_shows_the_shapes_beside_the_published_ones(data, real_data, monkeypatch):
    monkeypatch.setenv("DRSL_DATA", str(real_data))
    status, rows, _ = data("prepare", "dataset=airquality,Parkinson", "voting", "alarm")
    assert status == 0
    assert rows == {
        "airquality": ["9357 x 12", "9357 x 12"],
        "parkinson": ["5875 x 15", "5875 x 15"],
        "voting": ["435 x 17", "discrete"],
        "alarm": ["37 variables, 46 edges"],
    }


def test_prepare_trains_the_vae_and_gives_an_override_only_to_datasets_that_have_it(data, tmp_path):
    files = pin((file.member, file.sha256) for file in tiny_mnist(tmp_path).source.files)
    status, rows, _ = data("prepare", "wdbc", "mnist", "dataset.vae.epochs=2", files, f"cache_dir={tmp_path}")
    assert (status, rows["wdbc"]) == (0, ["569 x 30"])
    assert rows["mnist"][:2] == ["80 x 20", "70000 x 20"]
    assert re.search(r"trained for 2 epochs; .* 0\.\d+ \(PCA-20: 0\.\d+\)", rows["mnist"][2])
    assert len(list(tmp_path.glob("mnist/vae-2-epochs-*.png"))) == 1


def test_the_others_go_on_after_a_failure(data, tmp_path):
    (tmp_path / "energy").mkdir()
    (tmp_path / "energy" / "energydata_complete.csv").write_text("changed")
    status, rows, errors = data("prepare", "sdd", "energy", "wdbc", f"data_dir={tmp_path}")
    assert status != 0
    assert [cells[-1] for cells in rows.values()] == ["unavailable", "failed", "569 x 30"]
    assert "energydata_complete.csv is corrupt" in errors


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fetch", "energy"], "no connection"),
        (["fetch"], "needs a dataset"),
        (["fetch", "enrgy"], "no dataset 'enrgy'"),
        (["list", "enrgy"], "no dataset 'enrgy'"),
        (["prepare", "file"], "drsl fit"),
        (["prepare", "mnist", "dataset.vae.epochs=0"], "dataset.vae.epochs=0"),
        (["prepare", "wdbc", "dataset.vae.epochs=3"], "no setting 'dataset.vae.epochs'"),
    ],
)
def test_a_mistake_gets_one_line(data, words, cause):
    status, rows, errors = data(*words)
    assert (status, rows) == (2, {})
    assert cause in errors
    assert errors.count("\n") == 1
