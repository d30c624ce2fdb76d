"""Recognising the files of Bayesian networks that drsl does not read, so that none is taken for a table."""

import re
from contextlib import suppress
from pathlib import Path

from drsl_cli.errors import UserError

_HEAD = 4096
_FORMATS = dict.fromkeys((".xmlbif", ".bifxml", ".xbif"), "XMLBIF") | {".xdsl": "XDSL", ".dsc": "DSC"}
_XMLBIF = re.compile(r"\s*<(?:.*<)?(?:!DOCTYPE\s+)?BIF\b", re.DOTALL | re.IGNORECASE)


def refuse_other_networks(path: Path, text: str | None = None) -> None:
    """Give the `text` of a file that has been unpacked."""
    if text is None:
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(_HEAD)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind := "XMLBIF" if _XMLBIF.match(text or "", endpos=_HEAD) else _FORMATS.get(suffix):
        raise UserError(
            f"{path.name} is a network in {kind}, and drsl reads only the plain-text BIF",
            "Save it as a .bif file, as with pyAgrum's saveBN or pgmpy's BIFWriter",
        )
    if suffix == ".xml":
        raise UserError(
            f"Cannot read XML or XMLBIF files such as {path.name}",
            "Save a table as CSV, and a network as a plain-text .bif file",
        )
