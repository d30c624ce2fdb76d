import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from drsl_cli.commands.overrides import combinations, protect
from drsl_cli.errors import UserError


def read_back(override):
    """What a job sees, after Hydra's parser and OmegaConf's interpolation."""
    (parsed,) = OverridesParser.create().parse_overrides([override])
    config = OmegaConf.create({"seed": 7, "value": parsed.value()})
    return OmegaConf.to_container(config, resolve=True)["value"]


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
        ("methods=[KL,Auto+HC]", ["KL", "Auto+HC"]),
        ("delta=0.1", 0.1),
        ("rounds=${seed}", 7),
    ],
)
def test_values(typed, value):
    assert read_back(protect(typed)) == value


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
