"""A table's bytes: their encoding, their compression, pipes, and the formats that are refused by name."""

import bz2
import gzip
import io
import lzma
import os
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from backports import zstd

from drsl_cli.errors import UserError
from drsl_cli.tables import limits
from drsl_cli.tables.files.formats import inputs
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.matching import read_like
from drsl_cli.tables.reading import read_table
from tests.datasets.server import tarred, zipped
from tests.tables.samples import measurements

FRAME = measurements()
CSV = FRAME.to_csv(index=False).encode()
CONTENTS = {
    "csv": CSV,
    "parquet": FRAME.to_parquet(),
    "jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "xlsx": FRAME.to_excel(book := io.BytesIO(), index=False) or book.getvalue(),
}
PACKINGS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd.compress,
    "zip": lambda content: zipped({"data/": b"", "data/rows": content, "__MACOSX/data/._rows": b"\0"}),
}


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content)
    return read_table(path, ReadOptions(**options), "mixed")


def with_words(words):
    return FRAME.assign(word=np.resize(words, len(FRAME))).to_csv(index=False)


def words_of(table):
    return set(table.schema.fields[-1].states)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("words", [["été", "élevé"], ["É", "Ö", "Å"], ["“µg/m³”", "°C \u2013 €"]])
def test_the_usual_encodings_need_no_setting(tmp_path, encoding, words):
    text = "\ufeff" * (encoding == "utf-16-be") + with_words(words)
    table = read(tmp_path / "t.txt", text.encode(encoding))
    assert (table.schema.names, words_of(table)) == ((*FRAME, "word"), set(words))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_anywhere(tmp_path, monkeypatch, encoding):
    content = with_words(["plain"] * 38 + ["Größe"] * 2).encode(encoding)
    accent = content.index("ö".encode(encoding))
    for size in (100, accent, accent + 1, accent + 3):
        monkeypatch.setattr(inputs, "CHUNK_BYTES", size)
        assert words_of(read(tmp_path / "t.csv", content)) == {"plain", "Größe"}


def test_another_code_page_is_shown_as_it_was_read(tmp_path, notes):
    read(tmp_path / "t.csv", with_words(["Łódź", "Kraków"]).encode("cp1250"))
    assert "If '£ódŸ' is garbled, name the file's encoding with dataset.encoding" in notes.text


@pytest.mark.parametrize(
    "content",
    [
        with_words(["Zürich", "Oslo"]).encode() + "1,2,3,Zürich\n".encode("cp1252"),
        with_words(["Zürich", "Oslo"]).encode("utf-16-le"),
        with_words(["東京", "大阪"]).encode("cp932"),
        np.random.default_rng(0).bytes(5000),
    ],
    ids=["two encodings", "no byte-order mark", "Japanese", "binary"],
)
def test_what_is_in_no_usual_encoding_is_refused(tmp_path, content):
    with pytest.raises(UserError, match=r"is not .* text.*dataset\.encoding"):
        read(tmp_path / "t.csv", content)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("windows-1251", "Москва"),
        ("latin-1", "Zürich"),
        ("macroman", "Zürich"),
        ("sjis", "東京"),
        ("gbk", "北京"),
        ("utf-16le", "Łódź"),
        ("utf-32", "Łódź"),
    ],
)
def test_a_model_reads_its_fit_s_encoding_and_unicode_too(tmp_path, encoding, word):
    path, text = tmp_path / "t.csv", with_words([word, "Oslo"])
    fitted = read(path, text.encode(encoding), encoding=encoding)
    assert word in words_of(fitted)
    for later in (encoding, "utf-8", "utf-16"):
        path.write_bytes(text.encode(later))
        np.testing.assert_array_equal(
            read_like(path, ReadOptions(), fitted.schema).table.values, fitted.values
        )


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_compressed_file_is_read_whatever_its_name(tmp_path, packing):
    for form, content in CONTENTS.items():
        for name in (f"t.{form}.{packing}", "t.csv", "download"):
            np.testing.assert_array_equal(read(tmp_path / name, PACKINGS[packing](content)).values, FRAME)


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_compressed_file_that_was_cut_short_is_refused(tmp_path, packing):
    with pytest.raises(UserError, match=rf"Cannot read t\.csv\.{packing} as "):
        read(tmp_path / f"t.csv.{packing}", PACKINGS[packing](CSV)[:-20])


@pytest.mark.parametrize("packing", PACKINGS)
def test_what_a_compressed_file_holds_is_limited(tmp_path, monkeypatch, packing):
    monkeypatch.setattr(limits, "MAX_BYTES", len(CSV) - 1)
    read(tmp_path / "plain.csv", CSV)
    for content in (CSV, CSV.replace(b"height", "Größe".encode()), CONTENTS["parquet"]):
        with pytest.raises(UserError, match="more than the limit"):
            read(tmp_path / "packed", PACKINGS[packing](content))


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        FRAME.to_sql("rows", connection)


REFUSED = {
    "JSON": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "HTML": lambda path: path.write_text(f"<html>{FRAME.to_html()}</html>"),
    "SQLite": database,
    "pickle": FRAME.to_pickle,
    "tar": lambda path: path.write_bytes(tarred({"t.csv": CSV})),
    "BIF": lambda path: path.write_text("network unknown {\n}\n"),
    "R data": lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\3\0\4\3\1")),
    "old or password-protected Excel": lambda path: path.write_bytes(bytes.fromhex("d0cf11e0a1b11ae1")),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_foreign_format_is_refused_by_its_name(tmp_path, form):
    REFUSED[form](tmp_path / "t.csv")
    with pytest.raises(UserError, match=f"Cannot read {form} files such as t.csv"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.ods", zipped({"mimetype": b"", "content.xml": b""}), "OpenDocument"),
        ("t.json", FRAME.to_json().encode(), "Cannot read JSON files"),
        ("t.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "holds 'a.csv', 'b.csv'"),
        ("t.zip", zipped({"a.csv.gz": gzip.compress(CSV)}), "compressed twice"),
        ("t.xls", FRAME.to_html().encode(), "Cannot read HTML files"),
        ("t.xlsx", b"", "is empty"),
    ],
    ids=["ods", "json", "two tables", "twice", "web page", "empty"],
)
def test_a_container_that_is_no_one_table_is_refused(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


@pytest.mark.parametrize("form", CONTENTS)
def test_a_pipe_can_be_read_again(tmp_path, form):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(CONTENTS[form])], daemon=True).start()
    for _ in range(2):
        np.testing.assert_array_equal(read(pipe).values, FRAME)
    assert inputs.regular_file(pipe).parent.stat().st_mode & 0o077 == 0


def test_an_endless_stream_is_refused(monkeypatch):
    class Endless:
        def read(self, size):
            return b"1\n" * (size // 2)

    monkeypatch.setattr(limits, "MAX_ROWS", 10**6)
    with pytest.raises(UserError, match="standard input has more rows"):
        list(inputs.chunks(Endless(), "standard input"))


def test_a_terminal_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    with pytest.raises(UserError, match="Nothing is piped"):
        read(Path("-"))


@pytest.mark.parametrize("name", ["export.xls", "old.dta", "unpacked.csv.gz"])
def test_text_under_another_format_s_suffix_is_read(tmp_path, name):
    np.testing.assert_array_equal(read(tmp_path / name, CSV).values, FRAME)
