"""A file that is replaced keeps its permissions."""

import os
import stat
import struct

import pytest

from drsl_cli.files import atomic_path, write_text
from drsl_cli.jobs.folders.folder import RunFolder
from drsl_cli.jobs.folders.record import Record
from drsl_cli.results import OK


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def others_can_read(path, top):
    folders = [folder for folder in path.parents if top in folder.parents]
    return bool(mode(path) & 0o044) and all(mode(folder) & 0o011 for folder in folders)


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o400, 0o666])
def test_a_replaced_file_keeps_its_mode_and_is_private_until_then(tmp_path, wanted):
    target = tmp_path / "table.csv"
    target.write_text("old")
    target.chmod(wanted)
    with atomic_path(target) as scratch:
        scratch.write_text("new")
        assert not others_can_read(scratch, tmp_path)
    assert (target.read_text(), mode(target), list(tmp_path.iterdir())) == ("new", wanted, [target])


def test_a_new_file_has_the_usual_mode(tmp_path):
    write_text(tmp_path / "new", "text")
    (tmp_path / "usual").touch()
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")


def test_a_replaced_file_keeps_its_access_control_list(tmp_path):
    entries = [(0x01, 6, -1), (0x02, 4, os.getuid()), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    target = tmp_path / "table.csv"
    target.touch()
    try:
        os.setxattr(target, "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("needs a file system with access control lists")
    write_text(target, "new")
    assert os.getxattr(target, "system.posix_acl_access") == acl


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_run_s_files_take_the_modes_of_the_earlier_run_s(tmp_path, withdrawn):
    folder = RunFolder(tmp_path)

    def publish(run):
        names = ["results.csv", "table.md", "report.html", f"model/tensors-{run}.safetensors"]
        folder.start_staging()
        for name in names:
            write_text(folder.staging / name, run)
            assert not others_can_read(folder.staging / name, tmp_path)
        folder.publish(Record(status=OK, fingerprint=run, results_version=1, versions={}))
        return [tmp_path / name for name in names]

    modes = [0o600, 0o640, 0o604, 0o400]
    for path, wanted in zip(publish("first"), modes, strict=True):
        path.chmod(wanted)
    if withdrawn:
        folder.withdraw()
    assert list(map(mode, publish("second"))) == modes
