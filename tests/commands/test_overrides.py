import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from drsl_cli.commands.composing.names import restore_names, typed_names
from drsl_cli.commands.composing.overrides import combinations, protect
from drsl_cli.errors import UserError


def read_back(override):
    """What a job sees, after Hydra's parser and OmegaConf's interpolation."""
    (parsed,) = OverridesParser.create().parse_overrides([override])
    config = OmegaConf.create({"seed": 7, "value": parsed.value()})
    value = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)["value"]
    return restore_names(value)


@given(st.lists(st.sampled_from([*"a1 ,[](){}'\"\\$=é/*", "${", "${seed}"]), max_size=8).map("".join))
@example("\\${seed}\\")
def test_any_path_stays_as_typed(name):
    assert read_back(protect(f"dataset.path=x{name}")) == f"x{name}"


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("dataset.path=007", "007"),
        ("dataset.path=[a]", "[a]"),
        ("data_dir=null", None),
        ("hydra.run.dir='out/${seed}'", "out/7"),
        ("dataset.separator=;", ";"),
        ("dataset.decimal=,", ","),
        ("dataset.sheet=Année 2", "Année 2"),
        ("dataset.columns=[CO(GT), Température,T]", ["CO(GT)", "Température", "T"]),
        ("dataset.exclude=[1.10, 1_2,true,a b,-1e3]", ["1.10", "1_2", "true", "a b", "-1e3"]),
        ("dataset.exclude=['a,1.0,b',c]", ["a,1.0,b", "c"]),
        ("dataset.sheet=2024.10", "2024.10"),
        ("dataset.missing=null", None),
        ("dataset.missing=[???,null,%%41]", ["???", "null", "%%41"]),
        ("dataset.exclude=[]", []),
        ("dataset.exclude=[cost ${seed}, weight [kg],it's]", ["cost ${seed}", "weight [kg]", "it's"]),
        (r"dataset.exclude=['a \${seed}',b\,c]", ["a ${seed}", "b,c"]),
        ("dataset.exclude=[a),${b]", ["a)", "${b"]),
        ("dataset.sheet=${seed}", "${seed}"),
        ("dataset.sheet=Année 2, bis", "Année 2, bis"),
        ("validation.group=007", "007"),
        ("prior.tiers=[[âge,1.10],['${seed}']]", [["âge", "1.10"], ["${seed}"]]),
        ("prior.forbid=[a->${b}]", ["a->${b}"]),
        ("dataset.kinds={${seed}:label, 1.10: number}", {"${seed}": "label", "1.10": "number"}),
        ("dataset.bins={âge:[18,6.5],'a, b':3}", {"âge": [18, 6.5], "a, b": 3}),
        ("dataset.bins=4", 4),
        ("methods=[KL,Auto+HC]", ["KL", "Auto+HC"]),
        ("delta=0.1", 0.1),
        ("rounds=${seed}", 7),
    ],
)
def test_values(typed, value):
    assert read_back(protect(typed)) == value


NAMES = st.lists(st.sampled_from([*"a1 ,:.[]{}('\"\\$é%~", "${", "???", "null"]), max_size=5).map("".join)


@settings(max_examples=300)
@given(
    NAMES
    | st.lists(NAMES | st.lists(NAMES, max_size=2), max_size=3)
    | st.dictionaries(NAMES, NAMES, max_size=2)
)
def test_any_names_come_back_from_the_way_that_a_hint_types_them(value):
    assert read_back(protect(f"dataset.kinds={typed_names(value)}")) == value


def test_a_sweep_over_names():
    lines = [protect("dataset.exclude=[é],[${a},b]", sweep=True), protect("dataset.sheet=1.10,x", sweep=True)]
    found = [tuple(map(read_back, choice)) for choice in combinations(lines, OverridesParser.create())]
    assert found == [(names, sheet) for names in (["é"], ["${a}", "b"]) for sheet in ("1.10", "x")]


def test_in_a_sweep_commas_separate_paths_unless_the_whole_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c,d.csv").touch()

    def swept(override):
        choices = combinations([protect(override, sweep=True)], OverridesParser.create())
        return [read_back(line) for (line,) in choices]

    assert swept("dataset.path=a (1).csv,${b}.csv") == ["a (1).csv", "${b}.csv"]
    assert swept("dataset.path=c,d.csv") == ["c,d.csv"]
    assert swept("hydra.sweep.dir=e,f") == ["e,f"]


def test_combinations_expand_ranges_and_let_the_last_override_win():
    assert combinations(["a=9", "b=[1,2]", "a=range(2)"], OverridesParser.create()) == [
        ("a=0", "b=[1,2]"),
        ("a=1", "b=[1,2]"),
    ]


@pytest.mark.parametrize("word", ["energy", "=3", "my file.csv", "a b=1"])
def test_a_word_that_is_no_setting_is_refused(word):
    with pytest.raises(UserError, match="KEY=VALUE"):
        protect(word)
