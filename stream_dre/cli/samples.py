"""Two files as samples of the same columns, for `stream-dre compare`."""

import dataclasses
import sys
from collections import Counter
from typing import Any

import numpy as np

from stream_dre.ratio.basis import Rows
from stream_dre.ratio.inputs import LARGEST_VALUE
from stream_dre.readers import Batch, ReadOptions, read_file
from stream_dre.readers.batch import concatenate

# Columns of floats with NaN in their gaps, or of texts with None in them.
Sample = dict[str, Rows]

LEAST_ROWS = 5


def read_samples(paths: tuple[str, str], options: ReadOptions, format: str | None) -> list[Sample]:
    """The columns that both files have. What is left out is said on standard error."""
    (first, names), (second, other_names) = (_read(path, options, format) for path in paths)
    spelling = _spelling(other_names, like=names)
    present = names, dict.fromkeys(spelling.values())
    both = concatenate([first, _renamed(second, spelling)])  # in the same units
    columns = {
        name: cells for name, cells in _columns(both).items() if all(name in own for own in present)
    }
    if not columns:
        listed = (
            f"{path} has {sorted(own)[:10]}" for path, own in zip(paths, present, strict=True)
        )
        raise ValueError(f"the files have no column of readings in common: {'; '.join(listed)}")
    for path, own, others in zip(paths, present, present[::-1], strict=True):
        if lacking := [name for name in others if name not in own]:
            _note(f"left out {', '.join(map(repr, lacking))}: not among the readings of {path}")
    parts = slice(len(first)), slice(len(first), None)
    return [{name: cells[part] for name, cells in columns.items()} for part in parts]


def describe_column(sides: list[Rows]) -> dict[str, Any]:
    """Each side's median and missing share, and of text the value whose share differs most."""
    is_text = sides[0].dtype == object
    present = [cells[cells.astype(bool) if is_text else ~np.isnan(cells)] for cells in sides]
    found: dict[str, Any] = {
        "medians": [float(np.median(own)) if len(own) and not is_text else None for own in present],
        "missing": [1 - len(own) / len(cells) for own, cells in zip(present, sides, strict=True)],
    }
    if is_text:
        counts = [Counter(own.tolist()) for own in present]
        shares = {
            value: [own[value] / len(cells) for own, cells in zip(counts, sides, strict=True)]
            for value in counts[0] + counts[1]
        }
        value = max(shares, key=lambda value: abs(shares[value][0] - shares[value][1]))
        found |= {"value": value, "shares": shares[value]}
    return found


def _note(text: str) -> None:
    print(f"stream-dre: {text}", file=sys.stderr)


def _read(path: str, options: ReadOptions, format: str | None) -> tuple[Batch, dict[str, None]]:
    """A file's rows, and the names of its columns, even of those that are empty."""
    reader = read_file(path, options, format)
    batch = concatenate([batch for piece in reader for batch in piece.batches]).dense()
    if skipped := reader.account.rejected.total():
        _note(f"{path}: skipped {skipped:,} unreadable lines ({reader.account.problems[0]})")
    if len(streams := set(batch.streams or ())) > 1:
        raise ValueError(f"{path} holds {len(streams):,} streams, and compare takes one a file")
    if len(batch) < LEAST_ROWS:
        raise ValueError(f"{path} has {len(batch)} rows, and {LEAST_ROWS} are needed")
    if huge := np.sum(np.abs(batch.values) >= LARGEST_VALUE):
        _note(f"{path}: {huge:,} readings of {LARGEST_VALUE:g} or more count as missing")
    empty = [name for name, reason in reader.interpreter.left_out.items() if reason == "empty"]
    return dataclasses.replace(batch, streams=None), dict.fromkeys(
        [*batch.names, *batch.texts(), *empty]
    )


def _spelling(names: dict[str, None], like: dict[str, None]) -> dict[str, str]:
    """Names that differ from the other file's only in case take its spelling."""
    unmatched = {name.casefold(): name for name in like if name not in names}
    return {name: name if name in like else unmatched.pop(name.casefold(), name) for name in names}


def _renamed(batch: Batch, spelling: dict[str, str]) -> Batch:
    def respelt(cells: dict[str, Any] | None) -> dict[str, Any]:
        return {spelling.get(name, name): cell for name, cell in (cells or {}).items()}

    names = tuple(spelling[name] for name in batch.names)
    extras = batch.extras and [respelt(cells) or None for cells in batch.extras]
    return dataclasses.replace(batch, names=names, extras=extras, units=respelt(batch.units))


def _columns(batch: Batch) -> Sample:
    """A column of both numbers and text is of the commoner kind, and its other cells are gaps."""
    values = np.where(np.abs(batch.values) < LARGEST_VALUE, batch.values, np.nan)
    columns = {
        name: own
        for name, own in zip(batch.names, values.T, strict=True)
        if not np.isnan(own).all()
    }
    for name, cells in batch.texts().items():
        if name not in columns or cells.count(None) < np.isnan(columns[name]).sum():
            columns[name] = np.array(cells, object)
    return columns
