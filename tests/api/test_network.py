import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from drsl_cli.api import BayesianNetwork, UserError, load
from drsl_cli.commands.main import main
from drsl_cli.network.bif.reading import read_bif
from tests.models.samples import measurements, survey

CHAIN = {frozenset(("weather", "ground")), frozenset(("ground", "slips"))}


@pytest.fixture(scope="module")
def model():
    return BayesianNetwork(random_state=0).fit(survey())


@pytest.mark.parametrize("method", ["Auto+HC", "auto", "MMPC", "HC", "Reg+HC"])
def test_each_kind_of_method_finds_the_chain(method):
    model = BayesianNetwork(method).fit(survey())
    assert set(map(frozenset, model.edges_)) == CHAIN
    assert model.skeleton_[model.dag_].all()
    assert (model.skeleton_ == model.skeleton_.T).all()
    assert (model.edge_scores_[model.skeleton_] > 0).all()


def test_the_probabilities_sum_to_one_and_gaps_are_summed_out(model):
    frame = survey()
    every = pd.DataFrame(itertools.product(*(frame[name].unique() for name in frame)), columns=frame.columns)
    probability = np.exp(model.score_samples(every))
    assert probability.sum() == pytest.approx(1)
    only_slips = every[:1].assign(weather=None, ground=np.nan, slips=5, coin=pd.NA)
    assert np.exp(model.score(only_slips)) == pytest.approx(probability[every["slips"] == 5].sum())
    assert np.exp(model.score(only_slips)) == pytest.approx((frame["slips"] == 5).mean(), abs=0.005)


@pytest.mark.parametrize("typed", ["as read", "category", "nullable"])
def test_gaps_are_filled_in_the_columns_own_type(model, typed, tmp_path):
    rows = [["rain", None, 5, True], ["None", "dry", None, None], [None, "dry", 0, False]]
    frame = pd.DataFrame(rows, columns=survey().columns)
    frame = {"as read": frame, "category": frame.astype("category"), "nullable": frame.convert_dtypes()}[
        typed
    ]
    model.save(tmp_path)
    for estimator in (model, load(tmp_path)):
        filled = estimator.impute(frame)
        expected = [["rain", "=wet", 5, True], ["None", "dry", 0, False], ["None", "dry", 0, False]]
        assert filled.to_numpy().tolist() == expected
        assert list(map(str, filled.dtypes)) == list(map(str, frame.dtypes))


def test_an_unknown_state_is_named_or_ignored():
    model, row = BayesianNetwork().fit(survey()), survey(1).assign(weather="hail")
    with pytest.raises(UserError, match=r"hail.* is no state of .*weather"):
        model.score_samples(row)
    model.set_params(handle_unknown="ignore")
    assert model.score(row) == model.score(row.assign(weather=None))
    assert model.impute(row).equals(row)


def test_names_that_only_look_like_numbers_stay_text_in_a_loaded_model(tmp_path):
    BayesianNetwork().fit(pd.DataFrame({"code": ["01", "02"] * 20, "size": [1.5, 2] * 20})).save(tmp_path)
    draws = load(tmp_path).sample(50)
    assert (set(draws["code"]), set(draws["size"])) == ({"01", "02"}, {1.5, 2})


def test_a_list_with_nan_among_words_has_a_gap_there():
    model = BayesianNetwork().fit([["a", "x"]] * 30 + [["b", "y"]] * 20 + [["b", np.nan]])
    assert model.states_ == (("a", "b"), ("x", "y"))
    assert model.impute([["b", np.nan]]).tolist() == [["b", "y"]]


def test_a_constant_column_has_no_edge_and_costs_nothing(model):
    frame = survey().assign(site="north")
    with_constant = BayesianNetwork().fit(frame)
    assert set(map(frozenset, with_constant.edges_)) == CHAIN
    assert with_constant.score(frame) == pytest.approx(model.score(survey()), abs=1e-3)


def test_measurements_are_cut_unless_they_are_categories():
    frame = survey().assign(height=np.linspace(1, 2, 1000))
    assert len(BayesianNetwork().fit(frame).states_[-1]) == 3
    with pytest.raises(UserError, match=r"height.* has 1,000 states"):
        BayesianNetwork().fit(frame.astype("category"))


def test_confidence_and_outlier_probabilities_line_up_with_the_input():
    model = BayesianNetwork(bootstrap=5, random_state=0).fit(survey(), sample_weight=np.r_[0, np.ones(999)])
    assert (model.edge_confidence_[model.dag_] == 1).all()
    assert np.isnan(model.outlier_probability_).tolist() == [True] + [False] * 999


def test_the_exports_hold_the_arrows(model, tmp_path):
    model.export(tmp_path)
    assert list(pd.read_csv(tmp_path / "edges.csv").itertuples(index=False, name=None)) == model.edges_
    np.testing.assert_array_equal(read_bif(tmp_path / "network.bif").dag, model.dag_)


def test_the_prior_turns_the_arrows_and_survives_saving(model, tmp_path):
    assert set(model.arcs_.direction) == {"reversible"}
    assert (model.cpdag_ == model.dag_ | model.dag_.T).all()
    for first, last in ("weather", "slips"), ("slips", "weather"):
        known = BayesianNetwork(tiers=[[first], "*"], require=[("coin", last)]).fit(survey())
        assert set(known.edges_) == {(first, "ground"), ("ground", last), ("coin", last)}
        assert set(known.arcs_.direction) == {"compelled"}
    known.save(tmp_path)
    assert load(tmp_path).fit(survey()).edges_ == known.edges_
    with pytest.raises(UserError, match=r"^forbid names 'wether'.*nearest is 'weather'"):
        BayesianNetwork(forbid=[("wether", "coin")]).fit(survey())


@pytest.mark.parametrize(
    "chosen", [{"bins": "auto", "blanks": "state"}, {"bins": {"x": [0.5], "y": 4}, "blanks": "drop"}]
)
def test_bins_and_blanks_survive_saving(chosen, tmp_path):
    frame = measurements(200).set_axis(list("xyz"), axis="columns").rank(pct=True)
    frame.iloc[:20, 0] = np.nan
    BayesianNetwork(**chosen).fit(frame).save(tmp_path)
    assert chosen.items() <= load(tmp_path).get_params().items()


@pytest.mark.parametrize("words", [[], ["dataset.bins=4", "dataset.blanks=state"], ["dataset.bins={2:3}"]])
def test_the_commands_network_is_refitted_with_its_bins(words, tmp_path):
    frame = measurements(200)
    frame.iloc[:20, 0] = np.nan
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert (
        main(["fit", str(tmp_path / "rows.csv"), "--out", str(tmp_path / "fit"), "model=skeleton", *words])
        == 0
    )
    loaded = load(tmp_path / "fit")
    np.testing.assert_allclose(clone(loaded).fit(frame).score_samples(frame), loaded.score_samples(frame))


def test_a_misspelt_label_outranks_every_known_row_but_a_new_one_among_many_does_not():
    frame = survey().assign(town=(np.arange(1000) % 50).astype(str))
    model = BayesianNetwork(random_state=0).fit(frame)
    frame.loc[0, "weather"], frame.loc[1, "town"] = "rian", "99"
    found = model.outliers(frame)
    assert found.column[:2].tolist() == ["weather", "town"]
    assert found.surprise.idxmax() == 0
    assert found.p_value[0] < 0.05 / len(frame)
    assert found.p_value[1] > 0.01


def test_both_fronts_blame_a_number_far_beyond_its_bins(tmp_path):
    frame = measurements(400)
    name, file = frame.columns[0], tmp_path / "rows.csv"
    frame.loc[0, name] *= 1000
    BayesianNetwork(bins="auto", random_state=0).fit(frame).save(tmp_path)
    frame.loc[1, name] /= 1000
    frame.loc[2, name] = frame[name][1:].max() + 1
    frame.to_csv(file, index=False)
    assert main(["outliers", str(tmp_path), str(file), "--out", str(tmp_path / "found.csv")]) == 0
    model = load(tmp_path)
    for found in model.outliers(frame), pd.read_csv(tmp_path / "found.csv"):
        assert np.flatnonzero(found.p_value < 0.05 / len(frame)).tolist() == [0, 1]
        assert found.column[:2].tolist() == [name] * 2
        assert found.value[:2].astype(float).tolist() == pytest.approx(frame[name][:2].tolist())
    assert model.score_samples(frame[:1]) == model.score_samples(frame[:1].assign(**{name: frame[name][2]}))


def test_titanics_copies_leave_survival_tied_to_sex(real_data):
    frame = pd.read_csv(real_data / "tables/titanic.csv").drop(columns=["deck", "age", "fare"])
    model = BayesianNetwork().fit(frame)
    assert model.copies_.keys() == {"survived", "pclass", "embarked", "adult_male"}
    for sex, share in frame.groupby("sex").survived.mean().items():
        known = pd.DataFrame({"sex": sex, "survived": [1, None]}).reindex(columns=frame.columns)
        both, alone = model.score_samples(known)
        assert np.exp(both - alone) == pytest.approx(share, abs=0.02)
