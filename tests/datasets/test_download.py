"""Publishers that are busy, drop connections, change their files or encode them."""

import dataclasses
import errno
import gzip
import time
from email.utils import formatdate
from importlib import metadata
from urllib.parse import urlsplit

import pytest
import requests

from drsl_cli.datasets import download
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.partial import PartialFile
from drsl_cli.datasets.store import DataUnavailable
from drsl_cli.errors import UserError
from tests.datasets.server import tarred
from tests.datasets.test_store import CONTENT, PACKINGS, cached, pinned

HALF = "bytes=300000-"


@pytest.fixture
def source(server):
    server.files["rows.csv"], server.takes_ranges = CONTENT, True
    return pinned(f"{server.url}/rows.csv")


def fetches(store, source):
    return [path.read_bytes() for path in store.fetch(source)] == [CONTENT] and cached(store) == [
        "set/rows.csv"
    ]


def ranges(server):
    return [headers["Range"] for headers in server.headers_seen]


def leave_half(server, store, source):
    """A run that gives up with the first half of the file."""
    server.script = ["cut", 404]
    with pytest.raises(DataUnavailable):
        store.fetch(source)
    server.headers_seen.clear()


def test_the_user_agent_names_drsl(server, store, source):
    assert fetches(store, source)
    assert server.headers_seen[0]["User-Agent"] == f"drsl/{metadata.version('drsl')}"


@pytest.mark.parametrize("trouble", [429, 500, 502, 503, 504, "drop"])
def test_passing_trouble_is_waited_out_for_longer_each_time(server, store, source, waits, trouble):
    server.script = [trouble] * 4
    assert fetches(store, source)
    assert waits == [0, 2, 4, 8]


@pytest.mark.parametrize(("status", "attempts"), [(503, 6), (403, 1), (404, 1)])
def test_lasting_trouble_is_given_up(server, store, source, status, attempts):
    server.script = [status] * 20
    with pytest.raises(DataUnavailable, match=f"HTTP {status}"):
        store.fetch(source)
    assert len(server.requests) == attempts


def test_retry_after_is_obeyed_up_to_a_minute(server, store, source, waits):
    tomorrow = formatdate(time.time() + 86400, usegmt=True)
    server.script = [(429, {"Retry-After": asked}) for asked in (7, 9999, tomorrow, "soon")]
    assert fetches(store, source)
    assert waits == [7, 60, 60, 8]


def test_no_network_is_given_up_at_once(store, waits, deaf_url):
    with pytest.raises(DataUnavailable, match=r"no connection: Connection refused.* with a network"):
        store.fetch(pinned(f"{deaf_url}/rows.csv"))
    assert waits == []


def test_a_network_that_goes_away_in_mid_download_is_waited_for(server, store, source, monkeypatch, deaf_url):
    server.script, get = ["cut"], requests.get
    urls = iter([source.urls[0], deaf_url, source.urls[0]])
    monkeypatch.setattr(download.requests, "get", lambda _, **options: get(next(urls), **options))
    assert fetches(store, source)


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_cut_download_is_completed(server, store, source, takes_ranges):
    server.script, server.takes_ranges = ["cut"], takes_ranges
    assert fetches(store, source)
    assert ranges(server) == [None, HALF]


def test_cuts_do_not_use_up_the_retries_while_the_file_grows(server, store, source):
    server.script = ["cut", *["short range"] * 10]
    assert fetches(store, source)
    assert ranges(server) == [None, *(f"bytes={start}-" for start in range(300_000, 311_000, 1000))]


def test_a_cut_that_the_reply_does_not_show_is_not_called_corrupt(server, store, source):
    server.script = ["unsized and cut"]
    assert fetches(store, source)


@pytest.mark.parametrize(("kilobytes", "later"), [(1, [f"bytes={download.CHUNK_BYTES}-"]), (600, [])])
def test_the_next_run_continues_after_an_interruption(server, store, source, kilobytes, later):
    def interrupt(stage, done, total):
        if done >= kilobytes:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dataclasses.replace(store, progress=interrupt).fetch(source)
    assert fetches(store, source)
    assert ranges(server) == [None, *later]


@pytest.mark.parametrize(
    ("old", "old_headers"),
    [
        (CONTENT[::-1], {"ETag": '"old"'}),
        (CONTENT[::-1], {"Last-Modified": "old"}),
        (CONTENT[::-1], {"Content-Encoding": "gzip"}),
        (CONTENT[:1000], {}),
        (CONTENT * 3, {}),
    ],
    ids=["tag", "date", "encoding", "length", "416"],
)
def test_the_start_of_another_file_is_dropped_unused(server, store, source, old, old_headers):
    server.files["rows.csv"], server.extra_headers = old, old_headers
    leave_half(server, store, source)
    server.files["rows.csv"], server.extra_headers = CONTENT, {"ETag": '"new"', "Last-Modified": "new"}
    done = []
    assert fetches(
        dataclasses.replace(store, progress=lambda _, kilobytes, __: done.append(kilobytes)), source
    )
    assert ranges(server) == [f"bytes={len(old) // 2}-", None]
    assert done == sorted(done)


def test_a_change_that_only_the_hash_shows_is_downloaded_afresh(server, store, source):
    server.files["rows.csv"] = CONTENT[::-1]
    leave_half(server, store, source)
    server.files["rows.csv"] = CONTENT
    assert fetches(store, source)
    assert ranges(server) == [HALF, None]


def test_a_part_with_a_damaged_record_is_not_continued(server, store, source):
    leave_half(server, store, source)
    (store.cache_dir / "downloads" / "rows.csv.part.json").write_text("{")
    assert fetches(store, source)
    assert ranges(server) == [None]


def test_a_full_disk_is_named(store, source, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(PartialFile, "append", refuse)
    with pytest.raises(UserError, match=r"No space left.*cache_dir="):
        store.fetch(source)


@pytest.mark.parametrize(
    ("name", "encode", "header"),
    [
        *((name, gzip.compress, "gzip") for name in PACKINGS),
        *((name, bytes, "gzip") for name in ("rows.csv.gz", "set.tar.gz")),
        *((name, gzip.decompress, "identity") for name in ("rows.csv.gz", "set.tar.gz")),
    ],
)
def test_any_use_of_content_encoding_gives_the_file_even_after_a_cut(server, store, name, encode, header):
    server.files[name], server.extra_headers = encode(PACKINGS[name](CONTENT)), {"Content-Encoding": header}
    server.script, server.takes_ranges = ["cut"], True
    assert fetches(store, pinned(f"{server.url}/{name}"))
    assert len(server.requests) == 2


@pytest.mark.parametrize("name", ["sdd", "miniboone", "hepmass", "alarm", "mnist"])
def test_the_second_source_serves_when_the_first_refuses(server, store, name):
    real = find_dataset(name).source
    members = {file.member: file.name.encode() for file in real.files}
    paths = [urlsplit(url).path for url in real.urls]
    for member, content in members.items():
        packed = {"sdd": content, "alarm": gzip.compress(content), "mnist": gzip.compress(content)}
        server.files[paths[1][1:].replace("{file}", member)] = packed.get(name) or tarred(members)
    source = pinned(*(server.url + path for path in paths), members=members, keep_archive=real.keep_archive)
    assert [path.read_bytes() for path in store.fetch(source)] == list(members.values())
