"""A user's learners, which this module also holds."""

import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score, precision_score, recall_score

from drsl_cli.api import load
from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import ASIA
from drsl_cli.errors import UserError
from drsl_cli.evaluation.skeleton.experiment import Experiment
from drsl_cli.evaluation.skeleton.settings import ExperimentSettings
from drsl_cli.jobs import skeleton
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.data import GAP, DiscreteData
from drsl_cli.network.learner import TableLearner
from drsl_cli.network.search.scores.bic import bic
from drsl_cli.settings import parse
from tests.network.samples import chain, frame

NETWORK = read_bif(ASIA)
LINKS = chain(4).sample(400, np.random.default_rng(0))
EXAMPLE = "+learners.Mine._target_=own_learner.MutualInformation"
PATH = np.eye(4, k=1)


class Given:
    """Returns `answer`, and then spoils what it was given."""

    def __init__(self, gives="scores", answer=None, **attributes):
        vars(self).update(attributes, gives=gives, answer=answer)

    def learn(self, problem):
        self.codes = problem.codes.copy()
        problem.codes[:], problem.weights[:], problem.allowed[:] = 0, 0, False
        return self.answer


class Guessing:
    gives = "scores"

    def learn(self, problem):
        return np.random.default_rng(problem.seed).random(problem.allowed.shape)


class Broken(Guessing):
    def learn(self, problem):
        raise KeyError("oops")


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")


def learner_of(answer, gives="scores", data=LINKS, prior=None, **attributes):
    answer = answer.tolist() if isinstance(answer, np.ndarray) else answer
    own = {"_target_": f"{__name__}.Given", "gives": gives, "answer": answer, **attributes}
    return TableLearner(data, parse(ExperimentSettings, {"learners": {"Mine": own}, "prior": prior or {}}))


def pairs(graph):
    return np.argwhere(graph).tolist()


def test_the_example_stands_beside_the_built_in_methods(examples, tmp_path):
    words = [EXAMPLE, "+learners.Mine.threshold=0.02", "methods=[mine,Mine+HC,MMPC]", "repeats=1"]
    assert main(["run", "model=skeleton", f"hydra.run.dir={tmp_path}", *words]) == 0
    results = pd.read_csv(tmp_path / "results.csv").set_index(["method", "metric"])
    mine = results.loc["Mine"]
    assert set(results["learners.Mine._target_"]) == {"own_learner.MutualInformation"}
    assert mine["mean"].f1 >= mine["mean"].f1_fixed > 0.7 > mine["mean"].f1_shuffled
    assert [mine.note.recall, mine.note.recall_fixed] == ["oracle threshold", "fixed threshold"]
    assert ("Mine+HC", "bic") in results.index
    assert "Mine+HC" in (tmp_path / "table.md").read_text()

    sample, edges = pd.read_csv(tmp_path / "sample.csv"), pd.read_csv(tmp_path / "graphs/Mine.csv")
    expected = [
        mutual_info_score(sample[a], sample[b]) for a, b in zip(edges.source, edges.target, strict=True)
    ]
    np.testing.assert_allclose(edges.score, expected, atol=1e-6)
    assert edges.score.min() > 0.02
    assert mine["mean"].precision_fixed == pytest.approx(edges.in_true_graph.mean())
    assert mine["mean"].recall_fixed == pytest.approx(edges.in_true_graph.sum() / 8)


def test_a_fit_takes_gaps_and_a_prior_and_its_model_needs_no_learner(examples, tmp_path, monkeypatch):
    rows, out = frame(LINKS).astype(str).radd("s"), tmp_path / "out"
    rows.mask(np.random.default_rng(0).random(rows.shape) < 0.05).to_csv(tmp_path / "table.csv", index=False)
    words = [EXAMPLE, f"+learners.Bad._target_={__name__}.Broken", "methods=[Mine,Mine+Order,Bad]"]
    words += ["prior.tiers=[v3]", "auto.bootstrap=2", "model=skeleton", "--out", str(out)]
    monkeypatch.setitem(sys.modules, "drsl_cli.evaluation.skeleton.experiment", None)
    monkeypatch.setattr(skeleton, "deliver", deliver := Mock(wraps=skeleton.deliver))
    assert main(["fit", str(tmp_path / "table.csv"), *words]) != 0
    assert deliver.call_args.args[0].notes.count("Bad: failed. KeyError: 'oops'") == 1

    monkeypatch.delitem(sys.modules, "own_learner")
    model = load(out)
    assert model.edges_ == [("v1", "v0"), ("v2", "v1"), ("v3", "v2")]
    assert model.method == "Mine+Order"
    assert np.isfinite(model.score_samples(rows)).all()
    assert "own_learner" not in sys.modules


def test_the_figures_are_scikit_learns_and_do_not_depend_on_the_threads():
    values = {"learners": {"Mine": {"_target_": f"{__name__}.Guessing"}}, "threshold": 0.7, "samples": 200}
    settings = parse(ExperimentSettings, values | {"methods": ["Mine", "Mine+HC"], "repeats": 4})
    experiment = Experiment(NETWORK, settings, 0)
    repeats = experiment.run_repeats(3)
    assert repeats == Experiment(NETWORK, settings, 0).run_repeats(1)
    assert repeats[0] != repeats[1]
    for name, learned in experiment.graphs().items():
        truth = NETWORK.dag if learned.directed else NETWORK.dag | NETWORK.dag.T
        figures = repeats[0][name]
        assert figures["precision_fixed"] == pytest.approx(
            precision_score(truth.ravel(), learned.graph.ravel())
        )
        assert figures["recall_fixed"] == pytest.approx(recall_score(truth.ravel(), learned.graph.ravel()))
        assert figures["f1"] == pytest.approx(2 / (1 / figures["precision"] + 1 / figures["recall"]))


def test_what_a_learner_declares_decides_how_its_matrix_is_read():
    answer = PATH * [0, 0.05, 0.2, 1]
    assert pairs(np.triu(learner_of(answer).learn("Mine").graph)) == [[1, 2], [2, 3]]
    assert pairs(learner_of(answer, threshold=0.5).learn("Mine").graph) == [[2, 3], [3, 2]]
    assert learner_of(answer, "skeleton").learn("Mine").graph.sum() == 6
    np.testing.assert_array_equal(learner_of(answer.T, "dag").learn("Mine").graph, PATH.T)


def test_a_dag_is_scored_by_bic_and_can_stand_on_either_side_of_a_plus():
    learner = learner_of(np.triu(np.ones((4, 4)), 1), "dag")
    learned = learner.learn("MMPC+Mine")
    np.testing.assert_array_equal(learned.graph, PATH)
    without = learned.graph & (np.arange(4) != 1)
    assert learned.scores[0, 1] == pytest.approx(bic(LINKS, learned.graph) - bic(LINKS, without))
    np.testing.assert_array_equal(learner.learn("Mine+HC").graph, learner.learn("HC").graph)


def test_the_prior_binds_a_learner_that_ignores_it_at_any_threshold():
    prior = {"require": "v0:v3", "forbid": ["v1:v2", "v2:v1"]}
    scored, expected = learner_of(PATH, prior=prior), [[0, 1], [0, 3], [2, 3]]
    assert pairs(np.triu(scored.learn("Mine").graph)) == expected
    assert pairs(np.triu(scored.at_threshold("Mine", 0.5).graph)) == expected
    assert pairs(learner_of(PATH, "dag", prior=prior).learn("Mine").graph) == expected
    with pytest.raises(UserError, match=r"cycle with those of prior\.require"):
        learner_of(PATH, "dag", prior={"require": "v3:v0"}).learn("Mine")


@pytest.mark.parametrize("gives", ["scores", "dag"])
@pytest.mark.parametrize("takes_gaps", [False, True])
def test_only_a_learner_that_asks_for_gaps_sees_them(gives, takes_gaps):
    codes = np.where(np.random.default_rng(0).random(LINKS.codes.shape) < 0.1, GAP, LINKS.codes)
    learner = learner_of(PATH, gives, DiscreteData(codes, LINKS.names, LINKS.states), takes_gaps=takes_gaps)
    learner.learn("Mine")
    assert (learner.methods["Mine"].learner.codes == GAP).any() == takes_gaps


@pytest.mark.parametrize(
    ("answer", "gives", "message"),
    [
        (np.ones((4, 3)), "scores", r"Mine returned the shape \(4, 3\), and not .* \(4, 4\)"),
        (None, "dag", "returned a NoneType"),
        ("edges", "skeleton", "returned a str"),
        (np.where(PATH, np.nan, 0), "scores", "returned nan for 'v0' and 'v1'"),
        (np.where(PATH, np.inf, 0), "skeleton", "returned inf"),
        (-PATH, "dag", "returned -1"),
        (PATH + np.eye(4, k=-3), "dag", "cycle: 'v0' -> 'v1' -> 'v2' -> 'v3' -> 'v0'"),
        (np.eye(4), "dag", "cycle: 'v0' -> 'v0'"),
        (PATH, "graph", "gives='graph'"),
    ],
)
def test_a_bad_answer_is_refused(answer, gives, message):
    with pytest.raises(UserError, match=message):
        learner_of(answer, gives).learn("Mine")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["hc"], "clashes with the name HC"),
        (["All"], "clashes"),
        (["Mine", "mine"], "clashes with the name Mine"),
        *(([name], "cannot be called") for name in ("../x", "a+b", "a b", "", "x" * 41, "a\n")),
    ],
)
def test_a_bad_name_is_refused(names, message):
    with pytest.raises(UserError, match=message):
        parse(ExperimentSettings, {"learners": {name: {"_target_": "x.Y"} for name in names}})


@pytest.mark.parametrize(
    ("block", "method", "message"),
    [
        ({"_target_": "nowhere.Learner"}, "Mine", "PYTHONPATH"),
        ({"_target_": "collections.Counter"}, "Mine", "lacks gives and learn"),
        ({"_target_": f"{__name__}.Guessing", "alpha": 1}, "Mine", "arguments under learners.Mine"),
        ({"_target_": f"{__name__}.Given", "threshold": -1}, "Mine", "threshold=-1"),
        ({"_target_": f"{__name__}.Guessing"}, "MMPC+Mine", "Mine gives no DAG"),
    ],
)
def test_a_bad_learner_is_refused_with_the_settings(block, method, message):
    values = {"learners": {"Mine": block}, "methods": method, "model": {"name": "skeleton", "job": ""}}
    with pytest.raises(UserError, match=message):
        parse(skeleton.Settings, values | {"dataset": {"kind": "file", "path": ASIA}})
