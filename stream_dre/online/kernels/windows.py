"""The reference and test windows, in one ring of rows."""

from stream_dre._numerics.jit import inline, is_reading
from stream_dre._numerics.records import Floats


class Windows:
    reference: int  # rows in the reference window
    test: int  # and in the test window
    is_fixed: bool
    count: int  # rows taken in


@inline
def place_of(windows: Windows, number: int) -> int:
    """Where the ring keeps the stream's row of this number."""
    if not windows.is_fixed:
        return number % (windows.reference + windows.test)
    if number < windows.reference:
        return number
    return windows.reference + (number - windows.reference) % windows.test


@inline
def place_at(windows: Windows, count: int, position: int) -> int:
    """The place of a row of the windows after `count` rows: the reference's, then the test's."""
    if windows.is_fixed and position < windows.reference:
        return position
    return place_of(windows, count - windows.reference - windows.test + position)


@inline
def push(windows: Windows, rows: Floats, row: Floats) -> bool:
    """Put a row in the ring, unless it has no reading at all.

    A missing reading is borrowed from the reference, where it cannot pass for a change.
    """
    present = 0
    for j in range(len(row)):
        present += is_reading(row[j])
    if not present:
        return False
    place = place_of(windows, windows.count)
    donor = windows.count % windows.reference if windows.is_fixed else place
    for j in range(len(row)):
        if is_reading(row[j]):
            rows[place, j] = row[j]
        elif is_reading(rows[donor, j]) or windows.count == 0:
            rows[place, j] = rows[donor, j]
        else:  # any earlier row will do, as long as it is not always the same one
            rows[place, j] = rows[place_of(windows, windows.count * 5 // 8), j]
    windows.count += 1
    return True
