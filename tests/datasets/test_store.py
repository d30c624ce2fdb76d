import dataclasses
import gzip
import hashlib
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from drsl_cli.datasets import download
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.settings import PinnedFile, Source
from drsl_cli.datasets.store import DataStore, DataUnavailable
from drsl_cli.errors import UserError
from tests.datasets.server import tarred, zipped

CONTENT = np.random.default_rng(0).bytes(600_000)
MEMBER = "inner/rows.csv"
PACKINGS = {
    "rows.csv": lambda content: content,
    "rows.csv.gz": gzip.compress,
    "set.zip": lambda content: zipped({"other.pkl": b"x", MEMBER: content}),
    "set.tar.gz": lambda content: tarred({"other.pkl": b"x", MEMBER: content}),
}


def pinned(*urls, members=None, **options):
    files = [
        PinnedFile(member=member, sha256=hashlib.sha256(content).hexdigest())
        for member, content in (members or {MEMBER: CONTENT}).items()
    ]
    return Source(folder="set", files=files, urls=urls, **options)


def cached(store):
    paths = (path for path in store.cache_dir.rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(path.relative_to(store.cache_dir).as_posix() for path in paths)


def place(folder, name, content):
    path = folder / "set" / name
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", PACKINGS)
def test_a_download_leaves_only_the_named_member_and_is_not_repeated(server, store, name):
    server.files[name] = PACKINGS[name](CONTENT)
    for _ in range(2):
        (path,) = store.fetch(pinned(f"{server.url}/{name}"))
        assert path.read_bytes() == CONTENT
    assert cached(store) == ["set/rows.csv"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(("manner", "first_total"), [("", 600), ("unsized/", 0)])
def test_progress_rises_to_the_size(server, tmp_path, manner, first_total):
    server.files["rows.csv"], seen = CONTENT, []
    store = DataStore(None, tmp_path, lambda stage, done, total: seen.append((done, total)))
    store.fetch(pinned(f"{server.url}/{manner}rows.csv"))
    assert 0 < seen[0][0] < 600
    assert seen[0][1] == first_total
    assert seen[-1] == (600, 600)
    assert seen == sorted(seen)


@pytest.mark.parametrize(
    ("path", "reason"), [("cut/rows.csv", "cut off"), ("gone.csv", "HTTP 404"), ("silent/a.csv", "no answer")]
)
def test_a_failed_download_is_unavailable_and_installs_nothing(server, store, monkeypatch, path, reason):
    if reason == "no answer":
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    server.files["rows.csv"] = CONTENT
    with pytest.raises(DataUnavailable, match=f"no copy of set/rows.csv.*{reason}.*put the file in"):
        store.fetch(pinned(f"{server.url}/{path}"))
    assert all(".part" in name for name in cached(store))


def test_no_network_names_the_url_and_an_offline_folder_that_does_not_exist(store):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/rows.csv"
        with pytest.raises(DataUnavailable, match=f"{url}: no connection.*offline does not exist"):
            store.fetch(pinned(url))


@pytest.mark.parametrize("name", PACKINGS)
@pytest.mark.parametrize("damage", ["other content", "half", "a login page"])
def test_wrong_content_is_corrupt_rather_than_unavailable(server, store, name, damage):
    server.files[name] = {
        "other content": PACKINGS[name](b"1,2\n"),
        "half": PACKINGS[name](CONTENT)[:300_000],
        "a login page": b"<html>Sign in</html>",
    }[damage]
    with pytest.raises(UserError, match="corrupt and was discarded") as refusal:
        store.fetch(pinned(f"{server.url}/{name}", keep_archive=True))
    assert not isinstance(refusal.value, DataUnavailable)
    assert cached(store) == []


@pytest.mark.parametrize(("name", "pack"), [("set.zip", zipped), ("set.tar.gz", tarred)])
def test_an_archive_without_the_member_is_refused(server, store, name, pack):
    server.files[name] = pack({"other.csv": CONTENT})
    with pytest.raises(UserError, match=f"{MEMBER} cannot be unpacked"):
        store.fetch(pinned(f"{server.url}/{name}"))


def test_mirrors_are_tried_in_order_for_each_file(server, store):
    members = {"a": b"first", "b": b"second"}
    server.files = {"a.gz": gzip.compress(b"first"), "b.gz": gzip.compress(b"wrong"), "b": b"second"}
    source = pinned(server.url + "/{file}.gz", server.url + "/{file}", members=members)
    assert [path.read_bytes() for path in store.fetch(source)] == [b"first", b"second"]
    assert server.requests == ["/a.gz", "/b.gz", "/b"]


def test_a_kept_archive_serves_every_file_and_dataset_in_it(server, store):
    members = {"x/a.csv": b"1", "x/b.csv": b"2", "y/c.npy": b"3"}
    server.files["set.tar.gz"] = tarred(members)
    for names in (["x/a.csv", "x/b.csv"], ["y/c.npy"]):
        wanted = {name: members[name] for name in names}
        paths = store.fetch(pinned(f"{server.url}/set.tar.gz", members=wanted, keep_archive=True))
        assert [path.read_bytes() for path in paths] == list(wanted.values())
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz", MEMBER])
def test_an_offline_copy_is_used_and_nothing_is_written(server, store, tmp_path, name):
    path = place(store.data_dir, name, PACKINGS.get(name, bytes)(CONTENT))
    before = sorted(tmp_path.rglob("*"))
    assert store.fetch(pinned(f"{server.url}/{name}")) == [path]
    assert sorted(tmp_path.rglob("*")) == before
    assert server.requests == []


@pytest.mark.parametrize("folder", ["data_dir", "cache_dir"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_a_corrupt_copy_is_named_and_left_alone(store, folder, name):
    damaged = PACKINGS[name](CONTENT)[:-100]
    path = place(getattr(store, folder), name, damaged)
    with pytest.raises(UserError, match=f"{name} is corrupt.*Replace it") as refusal:
        store.fetch(pinned())
    assert not isinstance(refusal.value, DataUnavailable)
    assert path.read_bytes() == damaged


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(UserError, match=r"Cannot write to the cache .*taken.*cache_dir="):
        DataStore(None, tmp_path / "taken").fetch(pinned(f"{server.url}/rows.csv"))


def test_two_users_of_a_cache_download_once(server, store, caplog):
    """The server holds its answer until the second user is waiting for the lock."""
    waiting = threading.Event()
    caplog.set_level(logging.INFO, logger="drsl_cli")
    server.files["set.zip"] = PACKINGS["set.zip"](CONTENT)
    server.before_answer = lambda: waiting.wait(10)
    with (
        caplog.filtering(lambda record: "Waiting" in record.msg and waiting.set()),
        ThreadPoolExecutor() as pool,
    ):
        results = list(pool.map(store.fetch, [pinned(f"{server.url}/set.zip")] * 2))
    assert waiting.is_set()
    assert [path.read_bytes() for (path,) in results] == [CONTENT] * 2
    assert len(server.requests) == 1


def test_the_publishers_own_archive_gives_airquality(server, store, real_data):
    server.files["air+quality.zip"] = (real_data / "airquality" / "air+quality.zip").read_bytes()
    dataset = find_dataset("airquality")
    source = dataclasses.replace(dataset.source, urls=(f"{server.url}/air+quality.zip",))
    assert load_rows(dataclasses.replace(dataset, source=source), store).values.shape == (9357, 12)
    assert cached(store) == ["airquality/AirQualityUCI.csv"]
