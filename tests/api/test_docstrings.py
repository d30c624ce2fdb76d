import doctest
import inspect
import sys

import pytest

from drsl_cli import api

PUBLIC = [getattr(api, name) for name in api.__all__]
DOCUMENTED = [item for item in PUBLIC if inspect.isfunction(item) or hasattr(item, "get_params")]


@pytest.mark.parametrize("item", DOCUMENTED, ids=lambda item: item.__name__)
def test_a_public_docstring_names_each_parameter_and_its_example_runs(item):
    described = {
        word
        for line in item.__doc__.splitlines()
        if " : " in line
        for word in line.split(" : ")[0].replace(",", " ").split()
    }
    assert set(inspect.signature(item).parameters) <= described
    example = doctest.DocTestParser().get_doctest(
        item.__doc__, vars(sys.modules[item.__module__]).copy(), item.__name__, None, 0
    )
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
