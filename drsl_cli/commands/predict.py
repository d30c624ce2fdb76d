"""`drsl predict`: one column of each row, given the others."""

import argparse
import logging

from drsl_cli.commands.applying import add_model_arguments, open_inputs, write_rows
from drsl_cli.commands.digits import figure_texts, probability_digits, rounded
from drsl_cli.commands.terminal import progress_bars
from drsl_cli.models.questions.evidence import column_of
from drsl_cli.models.questions.predictions import assessment, check_level, predict, spread_of
from drsl_cli.tables.spelling import cell_texts, state_texts

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=True)
    parser.add_argument(
        "--target", required=True, metavar="COL", help="the column to predict; FILE may lack it"
    )
    parser.add_argument(
        "--level", type=float, default=0.9, help="the probability within an interval (default: 0.9)"
    )


def run(arguments: argparse.Namespace) -> int:
    check_level(arguments.level)
    model, matched, seed = open_inputs(arguments)
    rows, column = matched.table.values, column_of(model.schema, arguments.target)
    field = model.schema.fields[column]
    with progress_bars() as progress:
        found = predict(model, rows, column, arguments.level, seed, progress)
    spread = spread_of(found, field)
    if field.has_states:
        figures = [figure_texts(values, probability_digits(model)) for values in spread.values()]
    else:
        figures = [cell_texts(field, rounded(model, column, values)) for values in spread.values()]
    guesses = state_texts(field, rounded(model, column, found.values))
    lines = zip(range(1, len(rows) + 1), guesses, *figures, strict=True)
    write_rows(arguments.out, ["row", "prediction", *spread], lines)
    if sentence := assessment(found, rows[:, column], field, arguments.level):
        log.info("%s", sentence)
    return 0
