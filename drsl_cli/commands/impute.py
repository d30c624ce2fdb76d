"""`drsl impute`: a table with the missing cells of the model's columns filled."""

import argparse

from drsl_cli.commands.applying import add_model_arguments, open_inputs, output
from drsl_cli.commands.terminal import progress_bars
from drsl_cli.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=True)
    parser.add_argument(
        "--draws",
        type=int,
        metavar="M",
        help="draw the gaps M times, and stack the tables with a column 'draw'",
    )


def run(arguments: argparse.Namespace) -> int:
    # Late, so that --help waits for no numpy.
    import numpy as np

    from drsl_cli.commands.digits import rounded
    from drsl_cli.models.questions.imputation import completions, impute

    model, matched, seed = open_inputs(arguments)
    with progress_bars() as progress:
        if arguments.draws is None:
            filled = impute(model, matched.table.values, seed, progress)
        elif "draw" in matched.source.names:
            raise UserError("The table already has a column 'draw', which --draws adds", "Rename it")
        else:
            filled = completions(model, matched.table.values, arguments.draws, seed, progress)
    for column, cells in enumerate(matched.table.values.T):
        gaps = np.isnan(cells)
        filled[..., gaps, column] = rounded(model, column, filled[..., gaps, column])
    with output(arguments.out) as stream:
        matched.write_filled(stream, filled)
    return 0
