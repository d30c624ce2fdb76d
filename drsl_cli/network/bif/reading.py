"""Reading a Bayesian network in the Bayesian Interchange Format (BIF)."""

import gzip
import math
import re
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.network.bif import names as bif_names
from drsl_cli.network.model import Network, cycle_in, table_cells
from drsl_cli.tables.files.networks import refuse_other_networks

MAX_CHARACTERS = 500_000_000
MAX_VARIABLES = 5_000
SUM_TOLERANCE = 0.015
"""A row of probabilities that is this close to 1 was rounded, and is normalised."""

_QUOTED = r'"[^"\n]*"'
_PROPERTY = r'(?:^|(?<=[{;]))[ \t]*property\s(?:"[^"]*"|\{[^{}]*\}|[^;"{}])*+;'
_OPAQUE = re.compile(rf"{_QUOTED}|//[^\n]*|/\*.*?\*/|{_PROPERTY}", re.DOTALL | re.MULTILINE | re.IGNORECASE)
_BLOCK = re.compile(r"(network|variable|probability)\b([^{}]*)\{((?:[^{}]++|\{[^{}]*\})*+)\}[\s;]*", re.I)
_TYPE = re.compile(r"type\s+discrete\s*\[\s*([0-9]{1,9})\s*\]\s*\{([^{}]*)\}[\s;]*", re.IGNORECASE)
_ENTRY = re.compile(r"(?:\(([^()]*)\)|(table|default)\b)(.*)", re.DOTALL | re.IGNORECASE)
_BRACKETED = r"[][(][^][()]*[][)]"
"""As in (1,20], [0;5[ or f(x, y)."""


class _MalformedError(Exception):
    """What is wrong with the file, to which `read_bif` adds its name."""


def read_bif(path: Path) -> Network:
    """Read a plain file, or a gzipped one if its name ends in `.gz`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            text = stream.read(MAX_CHARACTERS + 1)
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        remedy = "Give a BIF file in UTF-8, either plain or gzipped with a name that ends in .gz"
        raise UserError(f"Cannot read {path}: {error}", remedy) from None
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{path} has over {MAX_CHARACTERS:,} characters", "Give a smaller network")
    refuse_other_networks(path, text)
    try:
        return _Parser(text).network()
    except _MalformedError as error:
        raise UserError(f"{path} is not a valid BIF network: {error}", "Correct the file") from None
    except UserError as error:
        raise UserError(f"{path} is too large. {error.cause}", error.remedy) from None


class _Parser:
    def __init__(self, text: str) -> None:
        self.quoted: list[str] = []
        self.encoded = False
        self.originals: dict[str, str] = {}
        self.text = _OPAQUE.sub(self._set_aside, text)
        self.states: dict[str, tuple[str, ...]] = {}

    def network(self) -> Network:
        blocks = list(self._blocks())
        for kind, header, body in blocks:
            if kind == "variable":
                self._declare(self._word(header), body)
        if len(self.states) > MAX_VARIABLES:
            raise UserError(
                f"It has more variables than the limit of {MAX_VARIABLES:,}", "Give a smaller network"
            )
        given, bodies = {}, {}
        for kind, header, body in blocks:
            if kind == "probability":
                child, *own = self._family(header)
                if child in given:
                    raise _MalformedError(f"'{child}' has two probability blocks")
                given[child], bodies[child] = own, body
        names, parents = tuple(self.states), _parents(self.states, given)
        table_cells(names, [len(states) for states in self.states.values()], parents)
        tables = tuple(self._table(name, given[name], bodies[name]) for name in names)
        network = Network(names, tuple(self.states.values()), parents, tables)
        return _decoded(network, self.originals) if self.encoded else network

    def _set_aside(self, match: re.Match[str]) -> str:
        """Drop comments and properties, and number quoted names, so that no punctuation in them counts."""
        if match[0].startswith('"'):
            return self._numbered(match[0][1:-1])
        if original := bif_names.ORIGINAL_NAME.fullmatch(match[0].strip()):
            self.originals[original[1]] = original[2]
        self.encoded |= match[0].strip() == bif_names.PROPERTY
        return " " + "\n" * match[0].count("\n")

    def _numbered(self, name: str) -> str:
        self.quoted.append(name)
        return f' "{len(self.quoted) - 1}" '

    def _with_names_aside(self, text: str, names: Iterable[str]) -> str:
        """Number the names that hold punctuation, such as the state (1,20], as if they were quoted."""
        awkward = sorted({name for name in names if re.search("[(),;|]", name)}, key=len, reverse=True)
        if not awkward:
            return text
        whole = rf"(?<![^\s(,|])(?:{'|'.join(map(re.escape, awkward))})(?![^\s),|])"
        return re.sub(whole, lambda match: self._numbered(match[0]), text)

    def _word(self, text: str) -> str:
        word = text.strip()
        return self.quoted[int(word[1:-1])] if re.fullmatch(r'"[0-9]+"', word) else word

    def _words(self, text: str, known: Container[str] = ()) -> list[str]:
        """Split at commas if there are any, and otherwise at spaces, unless the whole is a known name."""
        if text.strip() in known:
            return [text.strip()]
        return [self._word(part) for part in text.split("," if "," in text else None) if part.strip()]

    def _blocks(self) -> Iterator[tuple[str, str, str]]:
        position = len(self.text) - len(self.text.lstrip())
        while position < len(self.text):
            block = _BLOCK.match(self.text, position)
            if not block:
                line = self.text.count("\n", 0, position) + 1
                start = self.text[position : position + 60].splitlines()[0]
                start = re.sub(r' "[0-9]+" ', lambda match: self._word(match[0]), start)
                raise _MalformedError(
                    f"line {line}, {start!r}, does not start a whole network, variable or probability block"
                )
            yield block[1].lower(), block[2], block[3]
            position = block.end()

    def _declare(self, name: str, body: str) -> None:
        if name in self.states:
            raise _MalformedError(f"'{name}' is declared twice")
        declaration = _TYPE.fullmatch(body.strip())
        if not declaration:
            raise _MalformedError(f"'{name}' is not declared as 'type discrete [ N ] {{ states }};'")
        count, states = int(declaration[1]), tuple(self._words(declaration[2]))
        if re.search(_BRACKETED, declaration[2]):
            # What brackets enclose is part of one state, unless only the other reading fits the count.
            separator = "," if "," in re.sub(_BRACKETED, "", declaration[2]) else r"\s"
            parts = re.findall(f"(?:{_BRACKETED}|[^{separator}])+", declaration[2])
            whole = tuple(self._word(part) for part in parts if part.strip())
            states = states if len(whole) < len(states) == count else whole
        if count != len(states) or not states:
            raise _MalformedError(f"'{name}' declares {count} states and lists {len(states)}")
        if len(set(states)) < count:
            raise _MalformedError(f"'{name}' lists a state twice")
        self.states[name] = states

    def _family(self, header: str) -> list[str]:
        """The child and then its parents, from `(child | a, b)` or the older `(child a b)`."""
        header = self._with_names_aside(header, (name for name in self.states if name in header))
        parts = header.strip().removeprefix("(").removesuffix(")").split("|", 1)
        family = [name for part in parts for name in self._words(part, self.states)] or [""]
        for name in family:
            if name not in self.states:
                raise _MalformedError(f"the probability block of '{family[0]}' names the undeclared '{name}'")
        if len(set(family)) < len(family):
            raise _MalformedError(f"the probability block of '{family[0]}' names a variable twice")
        return family

    def _table(self, child: str, parents: list[str], body: str) -> np.ndarray:
        codes = [{state: code for code, state in enumerate(self.states[parent])} for parent in parents]
        height, width = math.prod(map(len, codes)), len(self.states[child])
        body = self._with_names_aside(body, (state for code_of in codes for state in code_of))
        table, given = np.zeros((height, width)), np.zeros(height, dtype=int)
        default = None
        for statement in filter(None, map(str.strip, body.split(";"))):
            entry = _ENTRY.fullmatch(statement)
            if not entry:
                raise _MalformedError(f"'{child}' has an entry that is no row or table: {statement[:30]!r}")
            if entry[1] is not None:
                row = self._row(child, entry[1], codes)
                table[row] = _numbers(child, entry[3], width)
                given[row] += 1
            elif entry[2].lower() == "table":
                # In this form the child's state varies slowest.
                table = np.reshape(_numbers(child, entry[3], table.size), (width, height)).T.copy()
                given += 1
            else:
                default = _numbers(child, entry[3], width)
        if default is not None:
            table[given == 0] = default
            given[given == 0] = 1
        self._check_rows(child, parents, table, given)
        return table / table.sum(axis=1, keepdims=True)

    def _row(self, child: str, text: str, codes: list[dict[str, int]]) -> int:
        states = self._words(text, codes[0] if len(codes) == 1 else ())
        if len(states) != len(codes):
            raise _MalformedError(f"a row of '{child}' names {len(states)} states for {len(codes)} parents")
        row = 0
        for state, code_of in zip(states, codes, strict=True):
            if state not in code_of:
                raise _MalformedError(f"a row of '{child}' names '{state}', which is no state of that parent")
            row = row * len(code_of) + code_of[state]
        return row

    def _check_rows(self, child: str, parents: list[str], table: np.ndarray, given: np.ndarray) -> None:
        is_probability = (table >= 0) & (table <= 1 + SUM_TOLERANCE)
        problems = {
            "is missing": given == 0,
            "is given twice": given > 1,
            "has a value that is not a probability": ~is_probability.all(axis=1),
            "does not sum to 1": np.abs(table.clip(0, 2).sum(axis=1) - 1) > SUM_TOLERANCE,
        }
        for problem, rows in problems.items():
            if rows.any():
                states = next(islice(product(*map(self.states.__getitem__, parents)), rows.argmax(), None))
                subject = f"the row ({', '.join(states)})" if parents else "the table"
                raise _MalformedError(f"{subject} of '{child}' {problem}")


def _numbers(child: str, text: str, count: int) -> list[float]:
    try:
        numbers = list(map(float, text.replace(",", " ").split()))
    except ValueError as error:
        raise _MalformedError(
            f"the table of '{child}' holds something other than numbers ({error})"
        ) from None
    if len(numbers) != count:
        raise _MalformedError(f"'{child}' has {len(numbers)} probabilities where it needs {count}")
    return numbers


def _parents(
    states: Mapping[str, Sequence[str]], parents: Mapping[str, list[str]]
) -> tuple[tuple[int, ...], ...]:
    """Each variable's parents by their numbers, once they are known to make a DAG."""
    if not states:
        raise _MalformedError("it declares no variable")
    for name in states:
        if name not in parents:
            raise _MalformedError(f"'{name}' has no probability block")
    names = tuple(states)
    index = {name: node for node, name in enumerate(names)}
    indices = tuple(tuple(index[parent] for parent in parents[name]) for name in names)
    if cycle := cycle_in(indices, names):
        raise _MalformedError(f"it has the cycle {cycle}")
    return indices


def _decoded(network: Network, originals: Mapping[str, str]) -> Network:
    """Undo the spelling and the padding that `bif.writing` writes."""
    real = [np.array(states) != bif_names.PADDING_STATE for states in network.states]
    tables = []
    for node, parents in enumerate(network.parents):
        rows = np.ones(1, dtype=bool)
        for parent in parents:
            rows = np.outer(rows, real[parent]).ravel()
        tables.append(network.tables[node][np.ix_(rows, real[node])])
    states = tuple(
        tuple(bif_names.decode(state) for state in states if state != bif_names.PADDING_STATE)
        for states in network.states
    )
    names = tuple(bif_names.decode(originals.get(word, word)) for word in network.names)
    if len(set(names)) < len(names):
        raise _MalformedError("its properties give two variables the same name")
    return Network(names, states, network.parents, tuple(tables))
