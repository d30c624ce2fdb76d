"""A reversible spelling for the names that BIF, as pgmpy and pyAgrum read it, cannot hold.

All but ASCII letters, digits and `_.-` is percent-encoded, and a name that would not start with a letter,
or would be a keyword, gains a leading underscore. A property of the network announces the spelling.
"""

import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

PROPERTY = 'property names = "percent-encoded";'

PADDING_STATE = "_unused"
"""pyAgrum refuses a variable with one state, so it gets this impossible second one. No name is spelled so."""

_KEYWORDS = {"default", "discrete", "network", "probability", "property", "table", "type", "variable"}
# pgmpy takes "table" or "default" inside a name, as in "defaulted", for the start of a list of numbers.
_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]|(?:(?<=table)|(?<=default))[-.0-9eE]")


def encode_state(state: str) -> str:
    return state if re.fullmatch(r"-?[0-9]+", state) else _encode(state, _UNSAFE)


def encode_names(names: Sequence[str]) -> list[str]:
    """pgmpy ignores the case of variables' names, so capitals are encoded where only they differ."""
    spellings = Counter(name.lower() for name in names)
    with_capitals = re.compile(f"[A-Z]|{_UNSAFE.pattern}")
    return [_encode(name, with_capitals if spellings[name.lower()] > 1 else _UNSAFE) for name in names]


def decode(word: str) -> str:
    return unquote(word.removeprefix("_"))


def _encode(name: str, unsafe: re.Pattern[str]) -> str:
    word = unsafe.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), name)
    return word if word[:1].isalpha() and word not in _KEYWORDS else "_" + word
