"""NN-GBN's fit of a table."""

from drsl_cli.density.fits.game import DensityRecords, as_fit, play_methods
from drsl_cli.density.nngbn.fit import fit_nngbn
from drsl_cli.density.nngbn.loading import load
from drsl_cli.density.nngbn.settings import NNGBNFit
from drsl_cli.dro.game import Outcome
from drsl_cli.dro.protocols import Sample
from drsl_cli.family import Fit, Run
from drsl_cli.tables.split import Split
from drsl_cli.tables.table import Table

_HELD_OUT_CELLS = 1000
"""Its intervals are tried on no more cells, since each can take hundreds of draws."""


def fit(table: Table, settings: NNGBNFit, run: Run, split: Split | None = None) -> Fit[DensityRecords]:
    game = settings.game(settings.recipe.game)

    def play(train: Sample, validation: Sample) -> Outcome:
        return fit_nngbn(train, validation, settings.model, settings.recipe, game, run.seed, run.monitor)

    records = play_methods("nngbn", play, table, game, settings.guard, run, split)
    return as_fit(records, load, run, held_out_rows=_HELD_OUT_CELLS // len(table.schema.fields) + 1)
