"""The code from outside drsl that a job runs, so that editing it makes the job run again.

Modules are found by reading import statements, not by running them. The answer is therefore the same in every
process, whatever it has imported before.
"""

import ast
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path

from drsl_cli.files import sha256

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def outside_code(targets: Iterable[str]) -> dict[str, str]:
    """For these dotted names and all that they import: a hash of each module, or its package's version."""
    found: dict[str, str] = {}
    pending = list(targets)
    while pending:
        for module in _modules_along(pending.pop()):
            if module.name in found or not module.has_location:
                continue
            source = Path(str(module.origin))
            if version := _installed_version(module.name, source):
                found[module.name] = version
                break
            found[module.name] = sha256(source) if source.is_file() else ""
            pending.extend(_imported_names(source, module.parent))
    return found


def _modules_along(name: str) -> Iterator[ModuleSpec]:
    """The modules that importing `a.b.C` runs: a, then a.b. None for drsl and the standard library."""
    top, *rest = name.split(".")
    if top == "drsl_cli" or top in sys.stdlib_module_names:
        return
    module = None
    with suppress(ValueError):  # The name is empty, or its module was not loaded from a file.
        module = find_spec(top)
    while module:
        yield module
        if not rest:
            return
        child = f"{module.name}.{rest.pop(0)}"
        finders = map(pkgutil.get_importer, module.submodule_search_locations or ())
        module = next((spec for finder in finders if finder and (spec := finder.find_spec(child))), None)


def _installed_version(name: str, source: Path) -> str:
    """Empty for the user's own code, which includes a package that is installed as editable."""
    return "" if _INSTALL_FOLDERS.isdisjoint(source.parts) else _version(name.partition(".")[0])


@cache
def _version(package: str) -> str:
    return " ".join(sorted({metadata.version(name) for name in _distributions().get(package, ())}))


_distributions = cache(metadata.packages_distributions)


def _imported_names(source: Path, package: str | None) -> Iterator[str]:
    """Also those that a function imports when it is called."""
    try:
        tree = ast.parse(source.read_bytes())
    except (OSError, SyntaxError, ValueError):  # It is compiled or zipped, or will fail when it is imported.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import outside any package.
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
