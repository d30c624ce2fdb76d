"""The formats that store columns by type: Parquet, alone or as a folder of parts, and NumPy's npy."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.tables.files.layout.rows import Skipped
from drsl_cli.tables.files.source import Block, Cells, Source, as_text, reading
from drsl_cli.tables.limits import check_size
from drsl_cli.tables.spelling import counted, listing, tidy

logger = logging.getLogger(__name__)

BLOCK_ROWS = 2048
PARQUET_SUFFIXES = (".parquet", ".pq")


def parquet_parts(folder: Path) -> list[Path]:
    """In the order of their numbers, and without the hidden and unfinished files that writers leave."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(re.match(r"\.|_[^=]*$", name) for name in path.relative_to(folder).parts)
    ]
    if not parts:
        raise UserError(f"{folder} is a folder with no Parquet files", "Name a table's file")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.as_posix()))


def _partition(part: Path, folder: Path) -> dict[str, str]:
    """The columns that are stored as folder names, such as year=2024."""
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name)
    return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}


def open_parquet(path: Path, decimal: str) -> Source:
    parts = {part: _partition(part, path) for part in parquet_parts(path)} if path.is_dir() else {path: {}}
    names: dict[Path, list[str]] = {}
    rows = 0
    for part, partition in parts.items():
        with reading(part, "Parquet"):
            from pyarrow import parquet, types

            with parquet.ParquetFile(part) as file:
                stored, rows = file.schema_arrow.names, rows + file.metadata.num_rows
        names[part] = stored + [name for name in partition if name not in stored]
    first, header = next(iter(names.items()))
    for part, own in names.items():
        if sorted(own) != sorted(header):
            raise UserError(
                f"The parts {first.relative_to(path)} and {part.relative_to(path)} of {path.name} differ in "
                f"the column {listing(sorted(set(own) ^ set(header)))}",
                "Keep the parts of only one table in the folder",
            )
    check_size(path.name, rows, len(header))

    def cells(column: Any) -> Cells:
        # A null would turn integers into floats, which cannot hold a long identifier.
        if types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count):
            return column.to_numpy(zero_copy_only=False)
        return [as_text(value) for value in column.to_pylist()]

    def blocks(skipped: Skipped) -> Iterator[Block]:
        start = 1
        for part, partition in parts.items():
            own = names[part]
            order = range(len(own)) if own == header else [own.index(name) for name in header]
            with reading(part, "Parquet"), parquet.ParquetFile(part) as file:
                for batch in file.iter_batches(BLOCK_ROWS):
                    columns = [cells(column) for column in batch.columns]
                    columns += [[partition[name]] * len(batch) for name in own[len(columns) :]]
                    yield range(start, start + len(batch)), [columns[j] for j in order]
                    start += len(batch)

    logger.info("Reading %s: Parquet%s", path.name, f", in {counted(len(parts), 'part')}" * path.is_dir())
    return Source(path.name, tuple(map(tidy, header)), (decimal,) * len(header), blocks)


def open_array(path: Path, decimal: str) -> Source:
    with reading(path, "npy"):
        array = np.lib.format.open_memmap(path, mode="r")  # Unlike numpy.load, this knows no pickle.
    fields = array.dtype.names or ()
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise UserError(f"{path.name} holds an array of shape {array.shape}", "Save one of rows by columns")
    table = np.asarray(array[:, None] if array.ndim == 1 and not fields else array)
    check_size(path.name, len(table), len(fields) or table.shape[1])
    columns = [table[field] for field in fields] or list(table.T)

    def cells(part: np.ndarray) -> Cells:
        if part.ndim == 1 and part.dtype.kind in "iuf":
            return part
        return list(map(str, part.astype(str) if part.dtype.kind == "S" else part))

    def blocks(skipped: Skipped) -> Iterator[Block]:
        for start in range(0, len(table), BLOCK_ROWS):
            stop = min(start + BLOCK_ROWS, len(table))
            yield range(start + 1, stop + 1), [cells(column[start:stop]) for column in columns]

    logger.info("Reading %s: a NumPy array%s", path.name, "" if fields else ", no header")
    return Source(
        path.name, tuple(map(tidy, fields)) or ("",) * len(columns), (decimal,) * len(columns), blocks
    )
