"""One pass over a delimited block, which finds its cells and the digits of its numbers."""

import numpy as np
from numpy.typing import NDArray

from stream_dre._numerics.jit import kernel

Bytes = NDArray[np.uint8]

# Powers of ten are exact as doubles up to 1e22. `quotients` needs a little to spare.
_MOST_DECIMALS = 20
# A cell's kind is its number of decimals, or one of these.
EMPTY, LONG, TEXT = _MOST_DECIMALS + 1, _MOST_DECIMALS + 2, _MOST_DECIMALS + 3
_DIVISORS = np.array([float(10**decimals) for decimals in range(EMPTY)] + [np.nan] * 3)
# One more digit could overflow a number past this.
_MOST_DIGITS = 10**17

_ZERO, _MINUS, _PLUS, _POINT, _LOWER_E, _UPPER_E, _COMMA, _LINE_FEED = b"0-+.eE,\n"


@kernel
def scan_cells(
    block: Bytes,
    separator: int,
    mark: int,
    ends: NDArray[np.int32],
    digits: NDArray[np.int64],
    kinds: Bytes,
    long_numbers: Bytes,
) -> int:
    """Fill in each cell's end, signed digits and kind. The block has just so many cells.

    Numbers with more digits or an exponent are copied as JSON has them, each with a comma after
    it. Returns the length of that copy.
    """
    at = copied = np.uint64(0)
    one = np.uint64(1)
    for cell in range(len(ends)):
        start, value, count, point = at, 0, 0, -1
        sign = -1 if block[at] == _MINUS else 1
        at += np.uint64(sign < 0)
        while True:
            digit = block[at] - _ZERO
            if 0 <= digit <= 9:
                value, count = 10 * min(value, _MOST_DIGITS) + digit, count + 1
            elif block[at] == mark and point < 0:
                point = count
            else:
                break
            at += one
        kind = 0 if point < 0 else count - point
        if count == 0 or kind > _MOST_DECIMALS or value >= 10 * _MOST_DIGITS:
            kind = LONG if count else EMPTY if at == start else TEXT
        if count and (block[at] == _LOWER_E or block[at] == _UPPER_E):
            kind = LONG
            at += one + np.uint64(block[at + one] == _MINUS or block[at + one] == _PLUS)
            while 0 <= block[at] - _ZERO <= 9:
                at += one
        while block[at] != separator and block[at] != _LINE_FEED:
            kind = TEXT
            at += one
        ends[cell], digits[cell], kinds[cell] = at, sign * value, kind
        at += one
        if kind == LONG:
            while start < at:
                long_numbers[copied] = _POINT if block[start] == mark else block[start]
                start, copied = start + one, copied + one
            long_numbers[copied - one] = _COMMA
    return int(copied)


def quotients(digits: NDArray[np.int64], kinds: Bytes) -> NDArray[np.float64]:
    """The cells' values, rounded as `float` rounds them, and NaN for the other kinds.

    It is NumPy and no kernel, since kernels may reorder arithmetic.
    """
    divisors, rounded = _DIVISORS.take(kinds), digits.astype(np.float64)
    values = rounded / divisors
    if (rows := np.flatnonzero(abs(rounded) >= 2.0**53)).size:
        # These lost digits in becoming doubles. Dekker's exact product gives the remainder.
        value, divisor, whole = values[rows], divisors[rows], rounded[rows]
        (a, b), (c, d), product = _halves(value), _halves(divisor), value * divisor
        remainder = (whole - product) - (((a * c - product) + a * d + b * c) + b * d)
        values[rows] += (remainder + (digits[rows] - whole.astype(np.int64))) / divisor
    return values


def _halves(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Veltkamp's split into two parts of 26 bits, whose products are exact."""
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high
