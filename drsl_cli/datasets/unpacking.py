"""Reading a dataset's file out of whatever it is packed in."""

import gzip
import hashlib
import io
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz")
_GZIP_MAGIC = b"\x1f\x8b"

DAMAGED_PACKING = (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, KeyError)
"""What the standard library raises for a damaged file, or for an archive that lacks a member."""


def open_plain_or_gzip(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def unpacked_sha256(path: Path) -> str:
    with open_plain_or_gzip(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def cells_sha256(path: Path, columns: Sequence[str]) -> str:
    """Of some columns of a CSV file, however it spells their numbers and gaps. Empty if it lacks them."""
    import pandas as pd  # Late, since few files are pinned in this way.

    try:
        cells = pd.read_csv(path, usecols=list(columns))[list(columns)]
    except ValueError:
        return ""
    text = cells.to_csv(index=False, float_format="%.15g", lineterminator="\n")
    return hashlib.sha256(text.encode()).hexdigest()


def download_name(url: str) -> str:
    """The name that says how a download is packed. Zenodo's API has it last but one: data.tar.gz/content."""
    path = PurePosixPath(urlsplit(url).path)
    is_archive = path.parent.name.endswith(ARCHIVE_SUFFIXES) and not path.suffix
    return path.parent.name if is_archive else path.name


def unpack(download: Path, member: str, target: Path) -> None:
    """Copy one member's bytes. An archive never decides what is written, or where."""
    with _open_member(download, member) as stream, target.open("wb") as output:
        shutil.copyfileobj(stream, output)


@contextmanager
def _open_member(download: Path, member: str) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with _without_gzip(download) as content:
        if download.suffix == ".zip":
            with zipfile.ZipFile(content) as archive, archive.open(member) as stream:
                yield stream
        elif download.name.endswith(ARCHIVE_SUFFIXES):
            with tarfile.open(fileobj=content, mode="r:") as tar:
                # Looking a member up by name would decompress the whole archive first.
                entries = (each for each in tar if each.isfile() and Path(each.name) == Path(member))
                if (extracted := next(map(tar.extractfile, entries), None)) is None:
                    raise KeyError(member)
                yield extracted
        else:
            yield content


@contextmanager
def _without_gzip(download: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Neither the name nor the headers say how often a download is gzipped. Under `Content-Encoding: gzip`
    one server sends a .gz file as it is and another compresses it again, and a third unpacks it unasked."""
    with download.open("rb") as raw:
        stream: io.BufferedReader | gzip.GzipFile = raw
        for _ in range(2):
            if stream.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
                stream = gzip.GzipFile(fileobj=stream, mode="rb")
        yield stream
