"""`drsl score`: a log-likelihood for each row of a table."""

import argparse

from drsl_cli.commands.applying import add_model_arguments, open_inputs, output
from drsl_cli.commands.terminal import progress_bars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=True)


def run(arguments: argparse.Namespace) -> int:
    model, matched, seed = open_inputs(arguments)
    with progress_bars() as progress:
        scores = model.score(matched.table.values, seed, progress)
    with output(arguments.out) as stream:
        stream.write("log_likelihood\n")
        stream.writelines(f"{score}\n" for score in scores.tolist())
    return 0
