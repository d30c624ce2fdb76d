import csv
import dataclasses
import gzip
import json

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from drsl_cli.datasets.catalog import dataset_names, find_dataset
from drsl_cli.datasets.loaders import data_digest, load_labels, load_rows, network_path
from drsl_cli.datasets.settings import FileDataset
from drsl_cli.datasets.store import DataStore
from drsl_cli.errors import UserError
from tests.datasets.samples import EXCERPTS, excerpt_dataset, with_files

NETWORKS = [name for name in dataset_names() if find_dataset(name).kind == "network"]


@pytest.fixture
def store(real_data, tmp_path):
    return DataStore(real_data, tmp_path)


@pytest.fixture
def own_store(tmp_path):
    (tmp_path / "set").mkdir()
    return DataStore(tmp_path, tmp_path / "cache")


@pytest.mark.parametrize("name", ["airquality", "energy", "parkinson", "superconduct", "onlinenews", "sdd"])
def test_a_table_holds_the_cells_at_the_authors_column_positions(real_data, store, name):
    dataset = excerpt_dataset(real_data, name) if name in EXCERPTS else find_dataset(name)
    positions = json.loads((real_data / "columns.json").read_text())[name]["kept_indices"]
    with store.fetch(dataset.source)[0].open(newline="") as stream:
        lines = [line for line in csv.reader(stream, delimiter=dataset.source.separator) if any(line)]
    expected = [[float(line[at].replace(",", ".")) for at in positions] for line in lines[name != "sdd" :]]

    rows = load_rows(dataset, store)

    np.testing.assert_allclose(rows.values, expected, rtol=1e-12)
    assert len(rows.columns) == dataset.source.published_shape[1]
    assert name in EXCERPTS or rows.values.shape == dataset.source.published_shape


def test_airquality_keeps_its_missing_marker_as_a_number(store):
    assert (load_rows(find_dataset("airquality"), store).values == -200).any(axis=1).sum() == 8530


def test_miniboone_is_used_as_it_is(real_data, store):
    rows = load_rows(excerpt_dataset(real_data, "miniboone"), store)
    np.testing.assert_array_equal(rows.values, np.load(real_data / "excerpts" / "miniboone.npy"))
    assert rows.columns[-1] == "column_43"


def test_wdbc_needs_no_files(own_store):
    rows, expected = load_rows(find_dataset("wdbc"), own_store), load_breast_cancer()
    np.testing.assert_array_equal(rows.values, expected.data)
    assert rows.columns == tuple(expected.feature_names)


@pytest.mark.parametrize(
    "text",
    [b"url, a, b\nx, 1.5, 2\ny, 3, 4\n", b'"url","a","b"\r\n"x"," 1.5","2"\r\n"y","  3","4"\r\n,,\r\n'],
)
def test_padded_or_quoted_cells_in_a_gzipped_copy(own_store, tmp_path, text):
    path = tmp_path / "set" / "news.csv"
    path.write_bytes(text)
    dataset = dataclasses.replace(with_files("onlinenews", path), columns=("b", "a"))
    path.with_name("news.csv.gz").write_bytes(gzip.compress(text))
    path.unlink()
    assert load_rows(dataset, own_store).values.tolist() == [[2, 1.5], [4, 3]]
    with pytest.raises(UserError, match=r"no column 'c'\. Choose from url, a, b"):
        load_rows(dataclasses.replace(dataset, columns=("c",)), own_store)
    with pytest.raises(UserError, match=r"'url' .* not numbers"):
        load_rows(dataclasses.replace(dataset, columns=("url",)), own_store)


@pytest.mark.parametrize("wanted", [25, 150_000])
def test_hepmass_follows_its_published_preparation(own_store, tmp_path, monkeypatch, wanted):
    monkeypatch.setattr("drsl_cli.datasets.hepmass.CHUNK_ROWS", 32)
    rng = np.random.default_rng(0)
    train, test = rng.normal(3, 2, (80, 5)), rng.normal(4, 1, (40, 6))
    train[:, 0], test[:, 0] = np.arange(80) % 2, np.arange(40) % 2
    train[1:12:2, 2] = -9  # Six signal rows share the minimum: dropped.
    train[0:10, 3] = -9  # Five signal rows and five of background: kept.
    train[1:40:2, 4] = 9  # Ties elsewhere do not count.
    paths = [tmp_path / "set" / name for name in ("1000_train.csv", "1000_test.csv")]
    np.savetxt(paths[0], train, delimiter=",", header="label,f0,f1,f2,f3")
    np.savetxt(paths[1], test, delimiter=",", header="label,f0,f1,f2,f3,mass")
    signal = train[1::2][:, [1, 3, 4]]
    stacked = (np.vstack([signal, test[1::2][:, [1, 3, 4]]]) - signal.mean(0)) / signal.std(0, ddof=1)

    rows = load_rows(dataclasses.replace(with_files("hepmass", *paths), rows=wanted), own_store)

    assert rows.columns == ("f0", "f2", "f3")
    np.testing.assert_allclose(
        rows.values, stacked[[59 * i // 24 for i in range(25)]] if wanted == 25 else stacked
    )


def test_voting_keeps_its_first_row_and_question_marks(store):
    votes = load_labels(find_dataset("voting"), store)
    assert votes.shape == (435, 17)
    assert votes["party"].value_counts().to_dict() == {"democrat": 267, "republican": 168}
    assert set(votes.iloc[:, 1:].to_numpy().ravel()) == {"y", "n", "?"}


def test_backache_has_its_five_continuous_columns_halved(store):
    dataset = find_dataset("backache")
    labels = load_labels(dataset, store)
    assert labels.shape == (180, 32)
    assert labels.nunique().max() <= 10
    assert (labels[list(dataset.cut_at_median)] == "high").sum().between(70, 90).tolist() == [True] * 5


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "asia"])
def test_a_network_matches_its_pin(real_data, store, name):
    assert network_path(find_dataset(name), store) == real_data / "networks" / f"{name}.bif.gz"


def test_asia_needs_no_files(own_store):
    assert "variable smoke" in network_path(find_dataset("asia"), own_store).read_text()


def test_digests_tell_datasets_apart_and_ignore_mirrors():
    assert len({data_digest(find_dataset(name)) for name in dataset_names()}) == len(dataset_names())
    energy = find_dataset("energy")
    moved = dataclasses.replace(energy, source=dataclasses.replace(energy.source, urls=()))
    assert data_digest(moved) == data_digest(energy)


@pytest.mark.parametrize(
    ("name", "start"), [("sdd", "be5496c78346"), ("hepmass", "1ae3103464a9"), ("alarm", "3ebe913485d6")]
)
def test_the_digests_that_stored_runs_hold_stay(name, start):
    assert data_digest(find_dataset(name)).startswith(start)


def test_the_digest_of_a_users_file_follows_its_bytes(tmp_path):
    dataset = FileDataset(path=tmp_path / "mine.csv")
    with pytest.raises(UserError, match=r"no file .*mine\.csv"):
        data_digest(dataset)
    dataset.path.write_text("1,2\n")
    before = data_digest(dataset)
    dataset.path.write_text("1,3\n")
    assert data_digest(dataset) != before
