"""`drsl impute`: a table with the missing cells of the model's columns filled."""

import argparse

from drsl_cli.commands.applying import add_model_arguments, match_table, open_model, output, read_settings
from drsl_cli.commands.terminal import progress_bars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=True)


def run(arguments: argparse.Namespace) -> int:
    settings = read_settings(arguments)
    model = open_model(arguments, settings.device)
    table = match_table(model, settings)
    with progress_bars() as progress:
        filled = model.impute(table.values, settings.seed, progress)
    with output(arguments.out) as stream:
        table.write_filled(stream, filled)
    return 0
