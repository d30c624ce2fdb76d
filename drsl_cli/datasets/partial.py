"""The start of a download, kept on disk together with what tells whether a later reply continues it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from drsl_cli.files import write_json

FORMAT_VERSION = 1

_IDENTIFYING = ("ETag", "Last-Modified", "Content-Length", "Content-Encoding")


class DownloadFailed(Exception):
    """Its text says why, in a few words. `remedy` is for a cause that the user can remove."""

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy


class PartialFile:
    """NAME.part holds the bytes, and NAME.part.json the headers of the reply that began them."""

    def __init__(self, target: Path) -> None:
        self.name = target.name
        self._target = target
        self._bytes = target.with_name(f"{target.name}.part")
        self._record = target.with_name(f"{target.name}.part.json")
        self._headers: dict[str, str] = {}
        try:
            record = json.loads(self._record.read_bytes())
            if record["format"] == FORMAT_VERSION:
                self._headers = dict(record["headers"])
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            pass  # The next restart overwrites whatever is there.

    @property
    def size(self) -> int:
        return self._bytes.stat().st_size if self._headers and self._bytes.exists() else 0

    @property
    def total(self) -> int | None:
        """The whole file's size, if the server has stated it."""
        length = self._headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None

    def restart(self, headers: Mapping[str, str]) -> None:
        self._bytes.parent.mkdir(parents=True, exist_ok=True)
        self._bytes.write_bytes(b"")
        self._headers = _identity(headers)
        write_json(self._record, {"format": FORMAT_VERSION, "headers": self._headers})

    def is_continued_by(self, headers: Mapping[str, str]) -> bool:
        """Whether a 206 reply is the next part of the same file. Unlike If-Range, it asks nothing of the
        server but to describe what it sends."""
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", "").strip())
        if not span or not self.size or int(span[1]) != self.size:
            return False
        stated = _identity(headers) | {"Content-Length": span[2]}
        if span[2] == "*":
            del stated["Content-Length"]
        if any(self._headers.get(name, value) != value for name, value in stated.items()):
            return False
        self._headers |= stated
        return True

    def append(self, chunk: bytes) -> None:
        with self._bytes.open("ab") as stream:
            stream.write(chunk)

    def finish(self) -> None:
        self._bytes.replace(self._target)
        self._record.unlink(missing_ok=True)

    def discard(self) -> None:
        self._headers = {}
        self._record.unlink(missing_ok=True)
        self._bytes.unlink(missing_ok=True)


def _identity(headers: Mapping[str, str]) -> dict[str, str]:
    return {"Content-Encoding": "identity"} | {
        name: headers[name] for name in _IDENTIFYING if name in headers
    }
