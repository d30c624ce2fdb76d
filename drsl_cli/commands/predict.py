"""`drsl predict`: one column of each row, given the others."""

import argparse
import logging

from drsl_cli.commands.applying import add_model_arguments, open_inputs, write_rows
from drsl_cli.commands.terminal import progress_bars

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
    # Late, so that --help waits for no numpy.
    from drsl_cli.models.questions.evidence import column_of
    from drsl_cli.models.questions.predictions import assessment, check_level, predict, spread_of
    from drsl_cli.tables.spelling import number_text, state_texts

    check_level(arguments.level)
    model, matched, seed = open_inputs(arguments)
    rows, column = matched.table.values, column_of(model.schema, arguments.target)
    field = model.schema.fields[column]
    with progress_bars() as progress:
        found = predict(model, rows, column, arguments.level, seed, progress)
    spread = spread_of(found, field)
    figures = (map(number_text, values.tolist()) for values in spread.values())
    lines = zip(range(1, len(rows) + 1), state_texts(field, found.values), *figures, strict=True)
    write_rows(arguments.out, ["row", "prediction", *spread], lines)
    if sentence := assessment(found, rows[:, column], field, arguments.level):
        log.info("%s", sentence)
    return 0
