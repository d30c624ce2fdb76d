"""Spellings for the names that BIF, as bnlearn, pgmpy and pyAgrum read it, cannot hold.

In a state, all but ASCII letters, digits and `_.-` is percent-encoded, and a word that would not start with a
letter, or would be a keyword, gains a leading underscore. A property of the network announces that spelling.

bnlearn cuts a variable's name at anything but a letter, a digit or `_`. Any other name is written as a
similar word that it does read, and a property of the variable gives the name in the spelling of a state.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, count
from urllib.parse import unquote

PROPERTY = 'property names = "percent-encoded";'
ORIGINAL_NAME = re.compile(r'property name_of_(\w+) = "([^"]*)";')

PADDING_STATE = "_unused"
"""pyAgrum refuses a variable with one state, so it gets this impossible second one. No name is spelled so."""

_KEYWORDS = {"default", "discrete", "network", "probability", "property", "table", "type", "variable"}
# pgmpy takes "table" or "default" inside a name, as in "defaulted", for the start of a list of numbers.
_LIST_START = r"(?:(?<=table)|(?<=default))[-.0-9eE]"
_UNSAFE = re.compile(rf"[^A-Za-z0-9_.-]|{_LIST_START}")


def encode_state(state: str) -> str:
    return state if re.fullmatch(r"-?[0-9]+", state) else _encode(state)


def encode_names(names: Sequence[str]) -> list[str]:
    """A word for each variable. They differ by more than their capitals, which pgmpy ignores."""
    words = [_similar_word(name) or f"column_{number}" for number, name in enumerate(names, start=1)]
    taken: set[str] = set()
    # A name that needs no change has the first claim to its word.
    for index in sorted(range(len(names)), key=lambda index: words[index] != names[index]):
        variants = chain([words[index]], (f"{words[index]}_{number}" for number in count(2)))
        words[index] = next(word for word in variants if word.lower() not in taken)
        taken.add(words[index].lower())
    return words


def original_name(word: str, name: str) -> str:
    return f'property name_of_{word} = "{_encode(name)}";'


def decode(word: str) -> str:
    return unquote(word.removeprefix("_"))


def _encode(name: str) -> str:
    return _not_reserved(_UNSAFE.sub(lambda match: "".join(f"%{b:02X}" for b in match[0].encode()), name))


def _similar_word(name: str) -> str:
    """Empty if the name has no Latin letter and no digit."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    word = "_".join(re.findall(r"[A-Za-z0-9_]+", unaccented))
    return word and _not_reserved(re.sub(_LIST_START, r"_\g<0>", word))


def _not_reserved(word: str) -> str:
    return word if word[:1].isalpha() and word not in _KEYWORDS else "_" + word
