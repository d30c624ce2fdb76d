"""`drsl query`: one column's distribution given some others, for a person to read."""

import argparse

from tabulate import tabulate

from drsl_cli.commands.applying import (
    add_evidence_argument,
    add_model_arguments,
    open_model,
    read_evidence,
    write_rows,
)
from drsl_cli.commands.terminal import printable
from drsl_cli.models.questions.evidence import column_of
from drsl_cli.models.questions.predictions import query
from drsl_cli.tables.spelling import number_text

_BAR_WIDTH = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, with_table=False)
    parser.add_argument("--target", required=True, metavar="COL", help="the column to ask about")
    add_evidence_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    model, settings = open_model(arguments)
    column, given = column_of(model.schema, arguments.target), read_evidence(arguments, model)
    field, answer = model.schema.fields[column], query(model, column, given, settings.seed)
    header = ("state", "probability") if field.has_states else ("statistic", "value")
    if arguments.out:
        write_rows(arguments.out, header, answer.items())
        return 0
    rows: list[tuple[str, ...]]
    if field.has_states:
        rows = [(printable(state), f"{p:.4f}", "#" * round(_BAR_WIDTH * p)) for state, p in answer.items()]
    else:
        # Enough digits to tell the percentiles apart, however far from zero they lie.
        width = answer["95%"] - answer["5%"]
        decimals = max(3 - int(f"{width or answer['expected']:e}".partition("e")[2]), 0)
        rows = [(name, number_text(round(value, decimals))) for name, value in answer.items()]
    evidence = ", ".join(printable(f"{model.schema.names[j]}={value}", 80) for j, value in given.items())
    print(printable(field.name, 80) + (f", given {evidence}" if given else ""))
    print(tabulate(rows, (*header, "")[: len(rows[0])], disable_numparse=True))
    return 0
