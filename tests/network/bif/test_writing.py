import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.datasets.loaders import ASIA
from drsl_cli.network.bif import names as bif_names
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.bif.writing import write_bif
from drsl_cli.network.model import Network
from tests.network.samples import log_likelihood

AWKWARD = (
    *(
        "a, b",
        'say "hi"',
        "back\\slash\\",
        "größe",
        "None",
        "NA",
        "",
        " x ",
        "two\nlines",
        "a;{b}|(c)//d",
        "日本",
    ),
    *("table", "default", "defaulted", "vegetable1", "variable", "property", "_unused", "%41", "A", "a"),
    *("1", "-1", "1.5", "1e5", "1-2", "=1+1", "<b>&amp;", "$x^$"),
    *("air-temp", "air_temp", "air.temp", "wet %", "my variable", "a property", "_x", "probability of"),
)


def network_of(names, states):
    """Each variable has the two before it as parents, in descending order."""
    rng = np.random.default_rng(0)
    parents = tuple(tuple(range(node - 1, max(node - 3, -1), -1)) for node in range(len(names)))
    heights = (int(np.prod([len(states[parent]) for parent in own])) for own in parents)
    tables = tuple(rng.dirichlet(np.ones(len(own)), rows) for own, rows in zip(states, heights, strict=True))
    return Network(tuple(names), tuple(map(tuple, states)), parents, tables)


def assert_round_trip(network, path):
    write_bif(path, network)
    again = read_bif(path)
    assert (again.names, again.states, again.parents) == (network.names, network.states, network.parents)
    for written, table in zip(again.tables, network.tables, strict=True):
        np.testing.assert_allclose(written, table, rtol=1e-12)


@pytest.fixture
def awkward(tmp_path):
    states = [AWKWARD, ["only"], *([name, "other"] for name in AWKWARD[2:])]
    network, path = network_of(AWKWARD, states), tmp_path / "awkward.bif"
    assert_round_trip(network, path)
    return network, path


@given(
    st.dictionaries(
        st.text(), st.lists(st.text(), min_size=1, max_size=3, unique=True), min_size=1, max_size=4
    )
)
def test_any_names_come_back(tmp_path_factory, states):
    assert_round_trip(
        network_of(list(states), list(states.values())), tmp_path_factory.mktemp("bif") / "n.bif"
    )


def test_plain_names_are_written_as_they_are(tmp_path):
    assert_round_trip(read_bif(ASIA), tmp_path / "asia.bif")
    assert (
        "probability ( dysp | bronc, either ) {\n  (yes, yes) 0.9, 0.1;"
        in (tmp_path / "asia.bif").read_text()
    )


def test_pgmpy_and_pyagrum_give_rows_the_same_probability(awkward):
    import pyagrum
    from pgmpy.readwrite import BIFReader

    network, path = awkward
    in_pgmpy, in_pyagrum = BIFReader(str(path)).get_model(), pyagrum.loadBN(str(path))
    assert in_pgmpy.check_model()
    assert list(in_pgmpy.nodes) == bif_names.encode_names(network.names)
    codes = network.sample(3, np.random.default_rng(0)).codes
    for row, expected in zip(codes, log_likelihood(network, codes), strict=True):
        words = (
            bif_names.encode_state(states[code]) for states, code in zip(network.states, row, strict=True)
        )
        named = dict(zip(in_pgmpy.nodes, words, strict=True))
        by_pgmpy = [cpd.get_value(**{name: named[name] for name in cpd.variables}) for cpd in in_pgmpy.cpds]
        by_pyagrum = [
            in_pyagrum.cpt(name)[{n: named[n] for n in in_pyagrum.cpt(name).names}] for name in named
        ]
        assert np.log(by_pgmpy).sum() == pytest.approx(expected)
        assert np.log(by_pyagrum).sum() == pytest.approx(expected, abs=1e-4)


@given(st.lists(st.text("aA_-. 2é日"), unique=True))
def test_variables_are_distinct_words_of_the_letters_that_bnlearn_reads(names):
    words = bif_names.encode_names(names)
    assert all(re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", word) for word in words)
    assert len({word.lower() for word in words}) == len(names)


def test_words_resemble_their_names_and_a_plain_name_keeps_its_own():
    names = ["air-temp", "air_temp", "pm2.5", "Café (%)", "日本"]
    assert bif_names.encode_names(names) == ["air_temp_2", "air_temp", "pm2_5", "Cafe", "column_5"]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R and its bnlearn")
def test_bnlearn_reads_the_same_tables(awkward):
    network, path = awkward
    program = """
        if (!requireNamespace("bnlearn", quietly = TRUE)) quit(status = 77)
        for (node in bnlearn::read.bif(commandArgs(TRUE))) cat(node$node, node$prob, "\\n")
    """
    done = subprocess.run(["Rscript", "-e", program.strip(), path], capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs R's bnlearn")
    assert not done.stderr
    lines = [line.split() for line in done.stdout.splitlines()]
    assert [line[0] for line in lines] == bif_names.encode_names(network.names)
    # The first four have the variable with a padding state in their families.
    for node in range(4, len(lines)):
        first, second = (network.sizes[parent] for parent in network.parents[node])
        expected = network.tables[node].reshape(first, second, -1).swapaxes(0, 1).ravel()
        np.testing.assert_allclose(np.array(lines[node][1:], dtype=float), expected, rtol=1e-5)
