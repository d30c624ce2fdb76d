"""The value of a setting that holds names: text, lists and dicts, in which every name stays as it is typed.

Hydra's grammar would read 1.10 as a number and `${seed}` as an interpolation, and has no room for `é` or `(`.
"""

import re
from typing import Any
from urllib.parse import quote as percent_encode
from urllib.parse import unquote

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

_QUOTED = re.compile(r"""\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')\s*""", re.DOTALL)
_ESCAPED = re.compile(r"\\([\\()\[\]{}:=, \t])")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_ENCODED = "%%"
"""Starts a name that Hydra could not carry even in quotes. The rest is percent-encoded."""


def protect_names(text: str, *, numbers: bool = False) -> str:
    """The value, or the values of a sweep, in Hydra's grammar. A ValueError if its brackets do not match."""
    return ",".join(_value(part, numbers) for part in _split(text, ","))


def protect_name(name: str) -> str:
    if name == "???" or name.startswith(_ENCODED):  # OmegaConf's mark for a value that is not given.
        name = _encoded(name)
    # `\${`, which is OmegaConf's own way to write `${`, keeps that meaning.
    literal = re.sub(r"(?<!\\)((?:\\\\)*)\$\{", r"\1\\${", name)
    return QuotedString(literal, Quote.single).with_quotes()


def restore_names(value: Any) -> Any:
    """A composed value, with the names that were encoded as they were typed."""
    if isinstance(value, dict):
        return {restore_names(key): restore_names(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(restore_names, value))
    if isinstance(value, str) and value.startswith(_ENCODED):
        return unquote(value.removeprefix(_ENCODED), errors="surrogatepass")
    return value


def typed_names(value: Any) -> str:
    """What a user would type to give a setting this value."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{typed_names(key)}:{typed_names(inner)}' for key, inner in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(typed_names, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if re.fullmatch(r"[-\w.]+", value) and value.lower() != "null":
        return value
    return QuotedString(re.sub(r"(\\+)\$\{", r"\1\1\\${", value), Quote.double).with_quotes()


def _value(text: str, numbers: bool) -> str:
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        return f"[{','.join(_value(item, numbers) for item in _items(text))}]"
    if text.startswith("{") and text.endswith("}"):
        return f"{{{','.join(_entry(item, numbers) for item in _items(text))}}}"
    return text if numbers and _NUMBER.fullmatch(text) else protect_name(_name(text))


def _entry(text: str, numbers: bool) -> str:
    """Hydra takes no quotes around a key. The last colon ends it, so that a name may hold others."""
    *key, value = _split(text, ":")
    if not key:
        raise ValueError(text)
    name = _name(":".join(key).strip())
    is_plain = re.fullmatch(r"(?!(?i:null|true|false|inf|nan)$)[A-Za-z]\w*", name, re.ASCII)
    inner = "null" if value.strip() == "null" else _value(value, numbers)
    return f"{name if is_plain else _encoded(name)}:{inner}"


def _items(text: str) -> list[str]:
    return _split(text[1:-1], ",") if text[1:-1].strip() else []


def _name(text: str) -> str:
    if _QUOTED.fullmatch(text):
        return str(OverridesParser.create().parse_overrides([f"key={text}"])[0].value())
    return _ESCAPED.sub(r"\1", text)


def _split(text: str, separator: str) -> list[str]:
    """At the separators that are outside brackets and quotes. A quote counts only at the start of a name."""
    parts, start, position = [], 0, 0
    awaited: list[str] = []
    while position < len(text):
        at_start = position == 0 or text[position - 1] in "[{,:"
        if skipped := (at_start and _QUOTED.match(text, position)) or _ESCAPED.match(text, position):
            position = skipped.end()
            continue
        char = text[position]
        if char in _CLOSING:
            awaited.append(_CLOSING[char])
        elif char in _CLOSING.values() and (not awaited or awaited.pop() != char):
            raise ValueError(text)
        elif char == separator and not awaited:
            parts.append(text[start:position])
            start = position + 1
        position += 1
    if awaited:
        raise ValueError(text)
    return [*parts, text[start:]]


def _encoded(name: str) -> str:
    return _ENCODED + percent_encode(name, safe="", errors="surrogatepass").replace("~", "%7E")
