"""The estimator of a whole table: Blend."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import pandas as pd

from drsl_cli.api.mixed import MixedEstimator
from drsl_cli.api.parameters import ADVERSARY, DEFAULT_AMBIGUITY, Ambiguity, RandomState
from drsl_cli.compute.devices import DeviceName
from drsl_cli.density.blend.fitting.fit import BlendRecords
from drsl_cli.density.blend.settings import BlendFit, BlendSettings
from drsl_cli.tables.schema import Kind


@dataclass(eq=False, repr=False)
class Blend(MixedEstimator):
    """A robust density over numbers, counts, booleans and labels, which learns from rows with gaps too.

    It is a weighted average of Student t mixtures, from blunt to sharp. The weights are those with the best
    worst case on a fifth of the distinct rows. A label that `fit` never saw gets a small probability.

    Parameters
    ----------
    delta : float, default=0.5
        The radius of the ambiguity set. 0 gives the weights with the best mean.
    ambiguity : str, dict or AmbiguitySet, default="kl"
        The adversary: "kl", "chi2", "cvar", "tv", "groups" or your own, which may not move rows. A dict
        holds a `name` and that set's settings. "groups" needs `fit(X, groups=...)`.
    trim : float, default=0
        The fraction of the validation rows, the worst, that the adversary sets aside as wild.
    kinds : dict of str to {"number", "count", "label"}, optional
        By column name. Other columns of numbers are numbers or counts, and the rest are labels.
        An array's columns are named column_1, column_2 and so on. Dates are refused.
    max_components : int, optional
        The size of the sharpest member, at most 256. By default it depends on the table's shape.
    iterations : int, default=16
        EM iterations on the training rows. A quarter as many follow on all rows.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where EM runs. The fitted model is applied on the CPU.
    random_state : int or RandomState, optional
        An integer gives the model that `drsl fit` gives with that `seed`.

    Attributes
    ----------
    members_ : DataFrame
        A row for each member, as in a run's members.csv: its view, components, freedom, floor, focus and
        weight, and its mean and worst-case log-density of the validation rows.
    kinds_ : dict of str to str
        The kind of each column.
    tied_ : list of list of str
        The sets of columns that nearly determine each other, and are modelled together.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True)
    >>> flowers = iris.data.assign(species=iris.target_names[iris.target])
    >>> model = Blend(random_state=0).fit(flowers)
    >>> model.impute(flowers.head(1).assign(species=None))["species"].item()
    'setosa'
    """

    delta: float = BlendFit.delta
    _: KW_ONLY
    ambiguity: Ambiguity = DEFAULT_AMBIGUITY
    trim: float = BlendFit.trim
    kinds: Mapping[str, Kind] | None = None
    max_components: int | None = None
    iterations: int = BlendSettings.iterations
    device: DeviceName = "auto"
    random_state: RandomState = None

    _family = "blend"
    _parameters: ClassVar[Mapping[str, str]] = ADVERSARY | {
        "model.max_components": "max_components",
        "model.iterations": "iterations",
    }

    def _describe(self, records: BlendRecords) -> None:
        self.members_, self.tied_ = pd.DataFrame(records.members), records.tied
