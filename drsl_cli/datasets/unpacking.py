"""Reading a dataset's file out of whatever it is packed in."""

import gzip
import hashlib
import io
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz")

DAMAGED_PACKING = (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, KeyError)
"""What the standard library raises for a damaged file, or for an archive that lacks a member."""


def open_plain_or_gzip(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def unpacked_sha256(path: Path) -> str:
    with open_plain_or_gzip(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def unpack(download: Path, member: str, target: Path) -> None:
    """Copy one member's bytes. An archive never decides what is written, or where."""
    with _open_member(download, member) as stream, target.open("wb") as output:
        shutil.copyfileobj(stream, output)


@contextmanager
def _open_member(download: Path, member: str) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if download.suffix == ".zip":
        with zipfile.ZipFile(download) as archive, archive.open(member) as stream:
            yield stream
    elif download.name.endswith(ARCHIVE_SUFFIXES):
        with tarfile.open(download) as tar:
            # Looking a member up by name would decompress the whole archive first.
            entry = next((each for each in tar if each.isfile() and Path(each.name) == Path(member)), None)
            if entry is None or (content := tar.extractfile(entry)) is None:
                raise KeyError(member)
            yield content
    else:
        with open_plain_or_gzip(download) as plain:
            yield plain
