"""Numbers that loggers write in place of a missing reading."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.readers.batch import Parsed
from stream_dre.readers.cells.memory import Column
from stream_dre.readers.options import MISSING_CODES

# A code is a reading in a column that has had another reading within this share of it.
_NEAR = 0.05
# Unlike the nines, this code is an ordinary size for watts, pascals or millivolts. So it is a
# reading beside any between half and twice its size, and where there is no other to go by.
_ROUND_CODE = -200.0


class MissingCodes:
    """The usual codes, or the stated ones, which are never readings."""

    def __init__(self, stated: tuple[float, ...] | None) -> None:
        self._near = {code: (code, code) for code in stated or ()}
        if stated is None:
            self._near = {code: (code * (1 + _NEAR), code * (1 - _NEAR)) for code in MISSING_CODES}
            self._near[_ROUND_CODE] = _ROUND_CODE * 2, _ROUND_CODE / 2
        # The codes that are codes even with no reading to go by.
        self.certain = self._near.keys() - ({_ROUND_CODE} if stated is None else set())
        # No reading above this is a code, or close to one.
        self._ceiling = max((high for _, high in self._near.values()), default=-1.8e308)

    def blank(
        self, names: Sequence[str], values: Floats, columns: Sequence[Column], out: Parsed
    ) -> None:
        """Turn codes and infinities into NaN, and count them."""
        suspect = (values <= self._ceiling) | (values == math.inf)
        suspects = np.flatnonzero(suspect.any(axis=0)).tolist() if suspect.any() else []
        for index in suspects:
            readings = values[:, index]
            faults = {"not_a_number": np.isinf(readings)}
            faults["missing_code"] = np.isin(readings, self._codes_in(readings, columns[index]))
            for reason, rows in faults.items():
                if count := int(np.count_nonzero(rows)):
                    readings[rows] = np.nan
                    out.blanked[reason, names[index]] += count
        for index in set(range(len(columns))).difference(suspects):
            columns[index].has_readings = True

    def _codes_in(self, readings: Floats, column: Column) -> list[float]:
        true = readings[np.isfinite(readings) & ~np.isin(readings, list(self._near))]
        column.has_readings |= bool(true.size)
        true = true[true <= self._ceiling]
        for code, (low, high) in self._near.items() if true.size else ():
            if code not in column.plausible_codes and ((true >= low) & (true <= high)).any():
                column.plausible_codes += (code,)
        codes = self._near if column.has_readings else self.certain
        return [code for code in codes if code not in column.plausible_codes]


codes_for = functools.lru_cache(maxsize=64)(MissingCodes)
