"""`drsl score`: a log-likelihood for each row of a table."""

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
        scores = model.score(table.values, settings.seed, progress)
    with output(arguments.out) as stream:
        stream.write("log_likelihood\n")
        stream.writelines(f"{score}\n" for score in scores.tolist())
    return 0
