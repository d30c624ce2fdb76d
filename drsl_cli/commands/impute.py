"""`drsl impute`: a table with the missing cells of the model's columns filled."""

import argparse

from drsl_cli.commands.applying import add_model_arguments, open_inputs, output
from drsl_cli.commands.terminal import progress_bars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=True)


def run(arguments: argparse.Namespace) -> int:
    model, matched, seed = open_inputs(arguments)
    with progress_bars() as progress:
        filled = model.impute(matched.table.values, seed, progress)
    with output(arguments.out) as stream:
        matched.write_filled(stream, filled)
    return 0
