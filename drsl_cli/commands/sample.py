"""`drsl sample`: independent rows from a model."""

import argparse
import csv

from drsl_cli.commands.applying import add_model_arguments, open_model, output, read_settings
from drsl_cli.errors import UserError
from drsl_cli.files import spreadsheet_text
from drsl_cli.tables.limits import MAX_CELLS

_BLOCK_ROWS = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=False)
    parser.add_argument("-n", type=int, required=True, dest="rows", metavar="N", help="the number of rows")


def run(arguments: argparse.Namespace) -> int:
    from drsl_cli.tables.spelling import cell_texts  # Late, so that --help waits for no numpy.

    if arguments.rows < 1:
        raise UserError(f"-n {arguments.rows} asks for no rows", "Give a number from 1")
    settings = read_settings(arguments)
    model = open_model(arguments, settings.device)
    if arguments.rows > (most := MAX_CELLS // len(model.schema.names)):
        raise UserError(
            f"-n {arguments.rows} is past the limit of {MAX_CELLS:,} cells",
            f"Draw up to {most:,} rows at a time, each time with another seed",
        )
    draws = model.sample(arguments.rows, settings.seed)
    with output(arguments.out) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(spreadsheet_text, model.schema.names))
        for start in range(0, len(draws), _BLOCK_ROWS):
            columns = map(cell_texts, model.schema.fields, draws[start : start + _BLOCK_ROWS].T)
            writer.writerows(map(spreadsheet_text, row) for row in zip(*columns, strict=True))
    return 0
