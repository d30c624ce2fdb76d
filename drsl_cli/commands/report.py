"""`drsl report`: tables and figures from the runs under some folders."""

import argparse
import logging
import shutil
from pathlib import Path

from drsl_cli.errors import UserError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="searched for runs, recursively")
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to write (default: the first DIR)")


def run(arguments: argparse.Namespace) -> int:
    # matplotlib is slow to import, and --help does not need it.
    from drsl_cli.reports.full_report import page_in, write_report

    target = arguments.out or arguments.folders[0]
    for folder in (*arguments.folders, target):
        if folder.is_file():
            raise UserError(f"{folder} is a file", f"Give a folder, such as {folder.parent}")
    print(write_report(arguments.folders, target, shutil.get_terminal_size().columns), end="", flush=True)
    log.info("Wrote %s, and the same as report.md, .tex and .csv.", page_in(target))
    return 0
