"""Each row's stream, and a table of its own for each series of a long table."""

from collections.abc import Container, Iterator
from itertools import repeat
from typing import Any

from stream_dre.readers.batch import positions_of
from stream_dre.readers.cells.names import is_chosen
from stream_dre.readers.cells.numbers import is_blank
from stream_dre.readers.cells.roles import Roles
from stream_dre.readers.cells.series import stream_name
from stream_dre.readers.cells.table import Table
from stream_dre.readers.limits import MAX_NAME_LENGTH, NAMES_REMEMBERED
from stream_dre.readers.options import ReadOptions


class Streams:
    """`source` is the stream of the rows that name none. `tags` has each series' tag."""

    def __init__(self, options: ReadOptions, source: str | None) -> None:
        self.tags: dict[str, str] = {}
        self._options, self._source = options, source
        self._stream_of_cell: dict[Any, str] = {}

    @property
    def count(self) -> int:
        """About how many take turns."""
        return max(1, len(self._stream_of_cell))

    def of_rows(self, table: Table, roles: Roles, is_required: bool) -> list[str] | None:
        """Each row's stream, with an empty name where it lacks one that `is_required`."""
        given = table.streams or (self._source and [self._source] * len(table))
        if not roles.stream:
            return [""] * len(table) if is_required and not given else table.streams
        columns = [table.column(index) for index in roles.stream]
        cells = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        known = self._stream_of_cell
        if len(known) > NAMES_REMEMBERED:
            known.clear()
        try:
            known.update((cell, self._name(cell, roles)) for cell in set(cells).difference(known))
            names = list(map(known.__getitem__, cells))
        except TypeError:  # Parquet has cells that are maps.
            names = list(map(self._name, cells, repeat(roles)))
        return [own or other for own, other in zip(names, given, strict=True)] if given else names

    def _name(self, cell: Any, roles: Roles) -> str:
        """Two senders may have the same tags, so a tag's stream is named under its source."""
        name = stream_name(cell)
        if roles.tag is None or not self._source or self._options.stream_column:
            return name
        is_own = f"/{self._source}".endswith(f"/{name}")
        return self._source if is_own else stream_name((self._source, name))

    def split(
        self, table: Table, roles: Roles, streams: list[str], dropped: Container[int]
    ) -> Iterator[tuple[str, list[int], Table]]:
        """Each stream, its rows, and their wanted columns, with values under their tag's name."""
        groups = positions_of(["" if row in dropped else name for row, name in enumerate(streams)])
        groups.pop("", None)
        wanted = roles.wanted(table)
        tags, units = (None if at is None else table.column(at) for at in (roles.tag, roles.unit))
        if roles.value is None or not wanted[roles.value]:
            tags = units = None
        value = sum(wanted[: roles.value])
        parts = table.split(wanted, groups.values())
        for (stream, rows), part in zip(groups.items(), parts, strict=True):
            if units:
                cells = map(_with_unit, part.column(value), map(units.__getitem__, rows))
                part.cells[value :: len(part.names)] = cells
            if not tags or self._name_after_tag(part, value, self._tag_of(stream, tags[rows[0]])):
                yield stream, rows, part

    def _tag_of(self, stream: str, cell: Any) -> str:
        """A stream's tag as it was first spelt."""
        if len(self.tags) > NAMES_REMEMBERED:
            self.tags.clear()
        return self.tags.setdefault(stream, stream_name(cell)[-MAX_NAME_LENGTH:])

    def _name_after_tag(self, part: Table, value: int, tag: str) -> bool:
        """Call the column of values by its series' tag. False if that is not to be watched."""
        column = part.names[value]
        if not tag.isdigit() and tag not in part.names:
            part.names = (*part.names[:value], tag, *part.names[value + 1 :])
        columns = () if is_chosen(column, self._options.columns) else self._options.columns
        return is_chosen(tag, columns, self._options.exclude)


def _with_unit(cell: Any, unit: Any) -> Any:
    is_number = str(cell)[-1:].isdigit()
    return f"{cell} {unit}" if is_number and isinstance(unit, str) and not is_blank(unit) else cell
