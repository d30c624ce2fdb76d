"""From what a user types to what Hydra's grammar accepts. Paths and other text stay text."""

import itertools
import os.path
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from drsl_cli.errors import UserError

_PATH_KEY = re.compile(r"(^|[._])(path|dir|folder)$")
_NAME_KEYS = ("dataset.columns", "dataset.exclude", "dataset.missing", "dataset.sheet")
_BARE_ITEM = re.compile(r"(^|[\[,])\s*([-+\w.]+)\s*(?=$|[\],])")
_OUTPUT_KEYS = ("hydra.run.dir", "hydra.sweep.dir")


def quote(text: str) -> str:
    """A value that Hydra reads back as exactly `text`, with no interpolation."""
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(literal, Quote.single).with_quotes()


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def protect(override: str, *, sweep: bool = False) -> str:
    """Quote a path or a name, and any other value that Hydra could not parse as it is."""
    key, equals, value = override.partition("=")
    if not key or not _parses(f"{key}=0") or not (equals or key.startswith("~")):
        raise UserError(f"'{override}' is not a setting", "Write it as KEY=VALUE, such as dataset=energy")
    if _PATH_KEY.search(key) and value != "null" and not _is_quoted(value):
        several = sweep and key_of(key) not in _OUTPUT_KEYS and not os.path.exists(value)  # noqa: PTH110
        paths = value.split(",") if several else [value]
        return f"{key}={','.join(quote(os.path.expanduser(path)) for path in paths)}"  # noqa: PTH111
    if _parses(override):
        return f"{key}={_names_as_text(value)}" if equals and key_of(key) in _NAME_KEYS else override
    if value.startswith("[") and value.endswith("]"):
        return f"{key}=[{','.join(quote(item.strip()) for item in value[1:-1].split(','))}]"
    return f"{key}={quote(value)}"


def combinations(overrides: Sequence[str], parser: OverridesParser) -> list[tuple[str, ...]]:
    """Every choice of one value for each key, the last key varying fastest."""
    choices = {}
    for line, override in zip(overrides, parser.parse_overrides(list(overrides)), strict=True):
        key = override.get_key_element()
        if not override.is_sweep_override():
            choices[key] = [line]
        elif override.is_hydra_override():
            raise UserError(f"'{line}' sweeps over a setting of Hydra's own", "Give it one value")
        elif override.is_discrete_sweep() and (values := list(override.sweep_string_iterator())):
            choices[key] = [f"{key}={value}" for value in values]
        else:
            raise UserError(f"'{line}' gives no list of values", "List them, or use range(START,STOP,STEP)")
    return list(itertools.product(*choices.values()))


def _names_as_text(value: str) -> str:
    """Hydra would read the column 1.10 as 1.1, and 1_2 as 12. Quotes and calls are left alone."""
    if value == "null" or re.search("['\"(]", value):
        return value
    return _BARE_ITEM.sub(lambda item: item[1] + quote(item[2]), value)


def _is_quoted(value: str) -> bool:
    return value.startswith(("'", '"')) and _parses(f"key={value}")


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True
