"""The files that a log has been rotated into, in the order in which they were written."""

import contextlib
import gzip
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Container
from pathlib import Path
from typing import BinaryIO, NamedTuple

# Longer numbers are dates, which count up with time. Shorter ones count back from the newest.
_LONGEST_NUMBER = 5


class Rotated(NamedTuple):
    """They sort oldest first."""

    modified: int
    rank: tuple[int, str]
    path: Path
    inode: int

    def open(self) -> BinaryIO:
        if self.path.suffix != ".gz":
            return self.path.open("rb", buffering=0)
        unpacked = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        try:
            with gzip.open(self.path) as packed:
                shutil.copyfileobj(packed, unpacked)
        except (EOFError, zlib.error, OSError) as error:
            unpacked.close()
            raise OSError(f"damaged or cut short: {error}") from None
        return unpacked


def rotations_of(path: Path, inode: int | None, others: Container[Path]) -> list[Rotated]:
    """pump.csv.2.gz, pump.csv-20240131, pump.1.csv and so on, and the file with this inode.

    But pump-2.csv is another pump's, and so are the `others` that are followed.
    """
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    date = r"\d{4}-?\d\d-?\d\d[-\d_T.]*"
    pattern = re.compile(
        rf"(?:{name}[-._](\d[-\d_T]*)|{stem}(?:\.(\d+)|[-._]({date})){suffix})(\.gz)?"
    )
    found = []
    with contextlib.suppress(OSError), os.scandir(path.parent) as entries:
        for entry in entries:
            match = pattern.fullmatch(entry.name)
            if entry.name == path.name or not (match or entry.inode() == inode):
                continue
            with contextlib.suppress(OSError):
                # While a file is being packed, it is there twice.
                is_copy = match and match[4] and os.path.exists(entry.path.removesuffix(".gz"))
                if entry.is_file() and not is_copy and Path(entry.path) not in others:
                    label = match and (match[1] or match[2] or match[3]) or ""
                    is_number = label.isdigit() and len(label) <= _LONGEST_NUMBER
                    rank = -int(label) if is_number else 0, label
                    modified = entry.stat().st_mtime_ns
                    found.append(Rotated(modified, rank, Path(entry.path), entry.inode()))
    return sorted(found)
