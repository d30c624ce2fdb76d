"""`drsl impute`: a table with the missing cells of the model's columns filled."""

import argparse

import numpy as np

from drsl_cli.commands.applying import add_model_arguments, open_inputs, output
from drsl_cli.commands.digits import rounded
from drsl_cli.commands.terminal import progress_bars
from drsl_cli.errors import UserError
from drsl_cli.models.questions.imputation import completions, impute


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=True)
    parser.add_argument(
        "--draws",
        type=int,
        metavar="M",
        help="draw the gaps M times, and stack the tables with a column 'draw'",
    )


def run(arguments: argparse.Namespace) -> int:
    model, matched, seed = open_inputs(arguments)
    rows, numeric = matched.table.values, matched.with_numbers()
    with progress_bars() as progress:
        if arguments.draws is None:
            filled = impute(model, rows, seed, progress, numeric.table)
        elif "draw" in matched.source.names:
            raise UserError("The table already has a column 'draw', which --draws adds", "Rename it")
        else:
            filled = completions(model, rows, arguments.draws, seed, progress, numeric.table)
            matched = numeric
    for column, cells in enumerate(rows.T):
        gaps = np.isnan(cells)
        filled[..., gaps, column] = rounded(model, column, filled[..., gaps, column])
    with output(arguments.out) as stream:
        matched.write_filled(stream, filled)
    return 0
