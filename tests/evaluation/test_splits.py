from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.contracts import Partition
from drsl_cli.errors import UserError
from drsl_cli.evaluation.density.splits import GroupSplit, RandomSplit, TimeSplit, split_by
from drsl_cli.tables.table import Origin, Table


def numbered_rows(count, **columns):
    """Each row holds its own position."""
    return replace(Table.of_numbers(np.arange(count)[:, None] * np.ones(2), "ab"), **columns)


def parts(splitter, table, fraction, seed=0):
    split, test, *_ = split_by(splitter, table, fraction, np.random.RandomState(seed))
    return [rows[:, 0].astype(int) for rows in (split.rows[split.train], split.rows[split.validation], test)]


def test_the_random_split_is_the_authors_two_permutations():
    rng = np.random.RandomState(7)
    order = rng.permutation(200)
    learning = order[:170][rng.permutation(170)]

    found = parts(RandomSplit(), numbered_rows(200), 0.15, seed=7)

    assert list(map(list, found)) == [list(learning[34:]), list(learning[:34]), list(order[170:])]


def test_copies_in_a_users_file_stay_together_and_change_nothing_else():
    once = numbered_rows(50)
    lines = np.arange(100)
    twice = replace(once, values=np.tile(once.values, (2, 1)), origin=Origin("f", lines, lines))

    (train, validation, test), doubled = (parts(RandomSplit(), table, 0.2) for table in (once, twice))

    assert list(map(list, doubled)) == [list(train), list(validation), list(test.repeat(2))]
    assert set(split_by(RandomSplit(), twice, 0.2, np.random.RandomState(0))[0].counts) == {2}


@given(st.integers(0, 1000), st.sampled_from([0.1, 0.3, 0.5]))
def test_time_only_moves_forward_and_no_group_is_in_two_parts(seed, fraction):
    labels = np.random.default_rng(seed).integers(40, size=400)

    train, validation, test = (
        labels[p] for p in parts(TimeSplit(), numbered_rows(400, times=labels), fraction)
    )
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert len(test) / 400 == pytest.approx(fraction, abs=0.04)

    found = parts(GroupSplit(), numbered_rows(400, groups=labels), fraction, seed)
    assert sum(len(set(labels[part])) for part in found) == len(set(labels))
    assert sorted(np.concatenate(found)) == list(range(400))
    assert len(found[2]) / 400 == pytest.approx(fraction, abs=0.04)


def test_a_users_split_may_give_masks_and_never_sees_a_row_that_was_left_out():
    def thirds(table, fraction, rng):
        return Partition(*(table.values[:, 0] % 3 == part for part in range(3)))

    found = parts(thirds, numbered_rows(9, weights=np.arange(9) != 3), 0.1)

    assert list(map(list, found)) == [[0, 6], [1, 4, 7], [2, 5, 8]]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (([0, 1, 2], [3], [2, 4]), "uses 1 of the rows twice"),
        (([0, 1], [], [2]), "0 to validate"),
        (([0, 1], [2], [99]), "no partition"),
        (([0, 1], [2]), "no partition"),
        (([0, 1], [2], np.ones((3, 5))), "5 columns"),
    ],
)
def test_a_partition_that_leaks_or_is_malformed_is_refused(result, cause):
    with pytest.raises(UserError, match=cause):
        parts(lambda *_: result, numbered_rows(9), 0.1)
