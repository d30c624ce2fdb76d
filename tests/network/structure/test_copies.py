import numpy as np

from drsl_cli.network.search.constraints import Constraints
from drsl_cli.network.structure.copies import find_copies
from tests.network.samples import table

SOURCE, OTHER = np.random.default_rng(0).integers(4, size=(2, 600))


def copies_in(*columns, constraints=None, weights=None):
    data = table(np.column_stack(columns))
    weights = np.ones(len(data.codes)) if weights is None else weights
    found = find_copies(data, weights, constraints or Constraints.none(len(columns)))
    for copy in found:
        assert (copy.states[data.codes[:, copy.source]] == data.codes[:, copy.column])[weights > 0].all()
    return [(copy.column, copy.source, copy.exact) for copy in found]


def test_a_relabelled_and_a_coarser_column_are_found():
    assert copies_in(SOURCE // 2, SOURCE, OTHER, 3 - SOURCE) == [(0, 1, False), (3, 1, True)]


def test_a_serial_number_and_a_constant_make_no_copy():
    assert not copies_in(np.arange(600), SOURCE, 0 * SOURCE)


def test_one_late_row_that_differs_is_enough_unless_it_has_no_weight():
    almost = np.r_[SOURCE[:-1], (SOURCE[-1] + 1) % 4]
    assert not copies_in(SOURCE, almost)
    assert copies_in(SOURCE, almost, weights=np.r_[np.ones(599), 0]) == [(1, 0, True)]


def test_the_constraints_choose_the_source():
    forbidding, requiring = Constraints.none(3), Constraints.none(3)
    forbidding.allowed[0, 1:] = False
    requiring.required[2, 1] = True
    for constraints in forbidding, requiring:
        assert copies_in(SOURCE, SOURCE, OTHER, constraints=constraints) == [(0, 1, True)]
