"""Writing files so that a reader, or a killed process, never leaves or sees half of one."""

import csv
import hashlib
import io
import json
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_ACL = "system.posix_acl_access"


@contextmanager
def atomic_path(target: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, with the target's name, that replaces `target` if the block succeeds.

    It gets the permissions of the file that it replaces, or of `like`. Until then it lies in a folder
    that no one else can enter.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        scratch = Path(folder, target.name)
        yield scratch
        copy_permissions(like or target, scratch)
        scratch.replace(target)


def copy_permissions(old: Path, new: Path) -> None:
    """Let the same people read and write `new` as `old`, if that is a file."""
    if not old.is_file():
        return
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # Only a group's member may give it a file, and only root a user.
                os.chown(new, owner, group)
    if new.stat().st_gid != status.st_gid:  # Another group gets no more than everyone had.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if hasattr(os, "getxattr"):  # With an access control list, the group's bits are only an upper limit.
        with suppress(OSError):
            os.removexattr(new, _ACL)
        with suppress(OSError):
            os.setxattr(new, _ACL, os.getxattr(old, _ACL))
    with suppress(OSError):  # Some file systems, such as FAT, have no modes.
        new.chmod(mode)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(target: Path, content: object) -> None:
    write_text(target, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def spreadsheet_text(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula. Numbers pass unchanged."""
    if not (isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return value
    try:
        float(value)
    except ValueError:
        return "'" + value
    return value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which None is an empty cell and no text is a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(spreadsheet_text, header))
    writer.writerows(map(spreadsheet_text, row) for row in rows)
    return buffer.getvalue()


def write_csv(target: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_text(target, csv_text(header, rows))


def write_columns(target: Path, columns: Mapping[str, Iterable[object]]) -> None:
    write_csv(target, list(columns), zip(*columns.values(), strict=True))


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
