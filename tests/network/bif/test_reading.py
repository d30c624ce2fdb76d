import gzip

import numpy as np
import pytest

from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import ASIA
from drsl_cli.errors import UserError
from drsl_cli.network import model
from drsl_cli.network.bif import reading as bif
from drsl_cli.network.bif.reading import read_bif

ROWS = """
  (on, low) 0.1, 0.9;
  (on, mid) 0.2, 0.8;
  (on, high) 0.3, 0.7;
  (off, low) 0.4, 0.6;
  (off, mid) 0.5, 0.5;
  (off, high) 0.6, 0.4;
"""
PLAIN = f"""network test {{
}}
variable power {{
  type discrete [ 2 ] {{ on, off }};
}}
variable dial {{
  type discrete [ 3 ] {{ low, mid, high }};
}}
variable lamp {{
  type discrete [ 2 ] {{ lit, dark }};
}}
probability ( power ) {{
  table 0.25, 0.75;
}}
probability ( dial ) {{
  table 0.3333, 0.3333, 0.3333;
}}
probability ( lamp | power, dial ) {{{ROWS}}}
"""
TABLE_FORM = PLAIN.replace(ROWS, "\n  table 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4;\n")
SPELLINGS = {
    "plain": PLAIN,
    "reordered rows": PLAIN.replace(ROWS, "\n".join(sorted(ROWS.splitlines()))),
    "table form": TABLE_FORM,
    "default row": PLAIN.replace("(on, mid)", "default"),
    "comments": PLAIN.replace("{\n", "{ // it's a \"brace {\n").replace("( ", "( /* variable x; }\n*/ "),
    "properties": PLAIN.replace("{\n", '{\n property "a; b } //";  property at = (1, 2) {3} http://x;\n'),
    "quoted": PLAIN.replace("lamp", '"lamp"').replace("on,", '"on",').replace("low, mid", '"low", "mid"'),
    "no commas or bar": PLAIN.replace(",", "").replace("|", ""),
    "one line": PLAIN.replace("\n", ""),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "capital keywords": PLAIN.replace("variable", "Variable").replace("table", "TABLE"),
    "exponents": PLAIN.replace("0.25", "2.5E-1").replace("0.75", ".75"),
    "tables first": PLAIN[PLAIN.index("probability") :] + PLAIN[: PLAIN.index("probability")],
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "network.bif"
        path.write_bytes(text.encode())
        return read_bif(path)

    return read


def assert_agrees_with_pyagrum(network, path):
    import pyagrum

    peer = pyagrum.loadBN(str(path))
    assert set(peer.names()) == set(network.names)
    for node, name in enumerate(network.names):
        assert peer.variable(name).labels() == network.states[node]
        fastest_first = [name, *(network.names[parent] for parent in reversed(network.parents[node]))]
        expected = peer.cpt(name).reorganize(fastest_first).toarray()
        np.testing.assert_allclose(network.tables[node].ravel(), expected.ravel(), atol=1e-6)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_network(read, spelling):
    network = read(SPELLINGS[spelling])
    assert network.names == ("power", "dial", "lamp")
    assert network.states == (("on", "off"), ("low", "mid", "high"), ("lit", "dark"))
    assert network.parents == ((), (), (0, 1))
    np.testing.assert_allclose(network.tables[0], [[0.25, 0.75]])
    np.testing.assert_allclose(network.tables[1], [[1 / 3] * 3], rtol=1e-12)
    np.testing.assert_allclose(network.tables[2][:, 0], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])


def test_the_table_form_is_in_the_order_that_pgmpy_reads(read):
    from pgmpy.readwrite import BIFReader

    np.testing.assert_allclose(
        read(TABLE_FORM).tables[2].T, BIFReader(string=TABLE_FORM).variable_cpds["lamp"]
    )


@pytest.mark.parametrize(
    "name", ['"a, b; {c} | (d) // e"', "two words", ">=7.5", "größe", "_a%20b", "property x"]
)
def test_unusual_names_are_kept(read, name):
    network = read(PLAIN.replace("power", name).replace("low", name))
    assert network.names[0] == network.states[1][0] == name.strip('"')


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("( power ) {\n  table", "( power | lamp ) {\n  default", "cycle 'power' -> 'lamp' -> 'power'"),
        ("(off, mid) 0.5, 0.5;", "", r"row \(off, mid\) of 'lamp' is missing"),
        ("(off, mid)", "(off, low) 0.5, 0.5; (off, mid)", r"row \(off, low\) of 'lamp' is given twice"),
        ("0.2, 0.8", "0.2, 0.7, 0.1", "'lamp' has 3 probabilities where it needs 2"),
        ("0.25, 0.75", "0,25, 0,75", "'power' has 4 probabilities"),
        ("[ 3 ]", "[ 4 ]", "'dial' declares 4 states and lists 3"),
        ("0.2, 0.8", "0.2, 0.7", r"row \(on, mid\) of 'lamp' does not sum to 1"),
        ("0.25, 0.75", "-0.25, 1.25", "table of 'power' has a value that is not a probability"),
        ("0.25, 0.75", "nan, inf", "table of 'power' has a value that is not a probability"),
        ("0.25, 0.75", "0.25, most", "'power' holds something other than numbers"),
        ("(on, mid)", "(on, medium)", "'lamp' names 'medium'"),
        ("(on, mid)", "(on)", "'lamp' names 1 states for 2 parents"),
        ("(on, mid)", "", "'lamp' has an entry that is no row"),
        ("| power,", "| mains,", "'lamp' names the undeclared 'mains'"),
        ("| power,", "| lamp,", "'lamp' names a variable twice"),
        ("variable dial", "variable power", "'power' is declared twice"),
        ("lit, dark", "lit, lit", "'lamp' lists a state twice"),
        ("discrete [ 3 ]", "continuous", "'dial' is not declared as"),
        ("( dial )", "( power )", "'power' has two probability blocks"),
        ("probability ( power ) {\n  table 0.25, 0.75;\n}", "", "'power' has no probability block"),
        ("0.6, 0.4;\n}", "0.6", r"line 18, 'probability \( lamp"),
        (PLAIN, "a,b\n1,2\n", "line 1, 'a,b'"),
        (PLAIN, "", "declares no variable"),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_network_is_refused_by_name(read, old, new, message):
    with pytest.raises(UserError, match=rf"network\.bif .*{message}"):
        read(PLAIN.replace(old, new))


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (model, "MAX_TABLE_CELLS", 11, "'lamp' has more"),
        (model, "MAX_NETWORK_CELLS", 16, "17 cells in all"),
        (bif, "MAX_CHARACTERS", 11, "over"),
        (bif, "MAX_VARIABLES", 2, "more variables"),
    ],
)
def test_a_network_past_a_limit_is_refused_before_a_table_is_read(
    read, monkeypatch, module, limit, value, message
):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(UserError, match=rf"network\.bif.*{message}"):
        read(PLAIN.replace("0.25", "unread"))


@pytest.mark.parametrize("separator", [", ", ",", " "])
@pytest.mark.parametrize(
    "states",
    [
        ("(-Inf,1.5]", "(1.5,20]", "(20,Inf)"),
        ("(0.0, 1.0]", "(1.0, 2.0]", "2+"),
        ("[0-5)", "[5-10)", "[10-15)"),
        ("[0;5[", "[5;10[", "[10;15]"),
        ("]0,5]", "]5,10]", "]10,15]"),
        ("(1,2)", "1", "2"),
        ("f(x,y)", "f(x)", "none"),
    ],
)
def test_states_may_be_intervals(read, states, separator):
    text = PLAIN.replace("low, mid, high", separator.join(states)).replace("power", "power (kW, peak)")
    for old, new in zip(("low", "mid", "high"), states, strict=True):
        text = text.replace(old, new)
    network = read(text)
    assert (network.names[0], network.states[1]) == ("power (kW, peak)", states)
    np.testing.assert_allclose(network.tables[2][:, 0], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])


def test_the_percent_encoded_names_of_earlier_files_are_decoded(read):
    text = PLAIN.replace("test {", 'test {\n  property names = "percent-encoded";')
    network = read(text.replace("power", "wet%20%25").replace("dial", "pm2.5").replace("low", "_%3C%3D5"))
    assert (network.names, network.states[1][0]) == (("wet %", "pm2.5", "lamp"), "<=5")


@pytest.mark.parametrize("name", ["net.bif", "net.xml", "net.xmlbif", "net.BIFXML", "net.txt"])
def test_xmlbif_is_refused_by_its_name(tmp_path, capsys, name):
    (tmp_path / name).write_text('<?xml version="1.0"?>\n<!-- by hand -->\n<BIF VERSION="0.3">\n</BIF>\n')
    assert main(["fit", str(tmp_path / name), "--out", str(tmp_path / "out"), "model=skeleton"]) == 2
    assert "is a network in XMLBIF" in capsys.readouterr().err


def test_a_gzipped_file_is_read_unless_it_is_cut_short_or_absent(tmp_path):
    path, packed = tmp_path / "network.BIF.GZ", gzip.compress(PLAIN.encode())
    with pytest.raises(UserError, match="Cannot read"):
        read_bif(path)
    path.write_bytes(packed)
    assert read_bif(path).names == ("power", "dial", "lamp")
    path.write_bytes(packed[:-20])
    with pytest.raises(UserError, match="Cannot read"):
        read_bif(path)


def test_the_embedded_asia_agrees_with_pyagrum():
    assert_agrees_with_pyagrum(read_bif(ASIA), ASIA)


def test_the_embedded_asia_is_the_repository_s(real_data):
    ours, theirs = read_bif(ASIA), read_bif(real_data / "networks/asia.bif.gz")
    assert (ours.names, ours.states, ours.parents) == (theirs.names, theirs.states, theirs.parents)
    assert all(map(np.array_equal, ours.tables, theirs.tables))


@pytest.mark.parametrize("name", ["alarm", "sachs", "survey", "water", "andes"])
def test_real_networks_agree_with_pyagrum(real_data, tmp_path, name):
    packed, plain = real_data / f"networks/{name}.bif.gz", tmp_path / "plain.bif"
    plain.write_bytes(gzip.decompress(packed.read_bytes()))
    assert_agrees_with_pyagrum(read_bif(packed), plain)
