"""Changes in inputs that are not plain numbers: how often and how soon they are found and named.

Each row is a dict with two Gaussian channels beside the input under test. The peer is one ADWIN
for each number, category and missing-value flag, and for each of 64 buckets of hashed sparse keys.
"""

import zlib
from collections import defaultdict

import numpy as np
from river import drift

from benchmarks.common import arguments, print_table
from stream_dre import ChangeDetector
from stream_dre._cells import flatten

CHANGE_AT, LIMIT, LENGTH = 2000, 200, 3000
VOCABULARY = 20_000
ZIPF = np.cumsum(1 / np.arange(1, VOCABULARY + 1))


def country(before, after):
    def rows(rng, changed):
        draws = rng.random(len(changed))
        codes = np.where(changed, *(np.cumsum(p).searchsorted(draws) for p in (after, before)))
        return [{"country": ("DE", "FR", "IT", "JP")[code]} for code in codes]

    return rows


def sticky_mode(rng, changed):
    """It keeps its value for 20 rows on average."""
    codes = np.cumsum(rng.integers(1, 3, len(changed)) * (rng.random(len(changed)) < 0.05)) % 3
    return [{"mode": "abcd"[code]} for code in np.where(changed, 3, codes)]


def missing(rng, changed):
    lost = rng.random(len(changed)) < np.where(changed, 0.4, 0.02)
    return [{"flow": None} if is_lost else {} for is_lost in lost]


def words(rng, changed):
    """Ten words by Zipf's law. After the change, one in five is from a topic of 30 rare ones."""
    keys = ZIPF.searchsorted(ZIPF[-1] * rng.random((len(changed), 10)))
    topical = changed[:, None] & (rng.random(keys.shape) < 0.2)
    keys = np.where(topical, rng.integers(5000, 5030, keys.shape), keys)
    return [{f"w{key}": row.count(key) for key in row} for row in keys.tolist()]


def one_hot(rng, changed):
    """One of 20,000 keys, and after the change one of 200."""
    return [{f"w{key}": 1} for key in rng.integers(np.where(changed, 200, VOCABULARY))]


def embedding(rng, changed):
    direction = rng.normal(size=256)
    shift = 2 * direction / np.linalg.norm(direction)
    return [
        {"vector": row} for row in rng.normal(size=(len(changed), 256)) + np.outer(changed, shift)
    ]


def nested(rng, changed):
    return [{"motor": {"phase": [rng.normal(), rng.normal() + moved]}} for moved in changed]


def identifiers(rng, changed):
    return [
        {"request": f"r-{rng.integers(1 << 60):x}", "note": f"took {rng.random():.6f} s"}
        for _ in changed
    ]


# The rows, and how the name of a channel that is to blame begins.
CASES = {
    "Shares from 50/40/10 to 20/30/50": (country([0.5, 0.4, 0.1], [0.2, 0.3, 0.5]), "country"),
    "A new value in 15% of rows": (country([0.5, 0.4, 0.1], [0.42, 0.34, 0.09, 0.15]), "country"),
    "A new value of a category that comes in runs": (sticky_mode, "mode"),
    "Missing in 2%, then 40%": (missing, "flow"),
    "Word counts, 20,000 keys": (words, ("w", "sparse")),
    "One-hot, 20,000 keys": (one_hot, ("w", "sparse")),
    "An embedding of 256 moves by 2": (embedding, "vector"),
    "A nested value moves by 1": (nested, "motor.phase.1"),
    "Identifiers and free text": (identifiers, None),
}


def stream(make, seed, length=LENGTH, change_at=CHANGE_AT):
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(length, 2)).tolist()
    cells = make(rng, np.arange(length) >= change_at)
    return [
        {"flow": flow, "heat": heat} | more for (flow, heat), more in zip(plain, cells, strict=True)
    ]


def changes(rows, **settings):
    detector, found = ChangeDetector(**settings), []
    for row in rows:
        detector.update(row)
        if detector.drift_detected:
            found.append(detector.last_change)
    return found


def adwin_alarms(rows):
    detectors, flags, alarms = defaultdict(drift.ADWIN), {"flow is missing": 0}, []
    for number, row in enumerate(rows):
        flags, numbers = dict.fromkeys(flags, 0), {}
        for key, cell in flatten(row).items():
            if cell is None or isinstance(cell, str):
                name = f"{key} is {cell or 'missing'}"
                if name in flags or len(flags) < 128:
                    flags[name] = 1
            elif isinstance(cell, int):
                bucket = zlib.crc32(key.encode()) % 64
                flags[bucket] = flags.get(bucket, 0) + cell
            else:
                numbers[key] = cell
        for key, value in (numbers | flags).items():
            detectors[key].update(value)
        if any(detectors[key].drift_detected for key in numbers | flags):
            alarms.append(number)
    return alarms


def in_time(alarms):
    return [row - CHANGE_AT for row in alarms if 0 <= row - CHANGE_AT < LIMIT][:1]


def measure(make, name, runs, quiet_rows):
    delays, named, later, peer = [], 0, 0, 0
    for seed in range(runs if name else 0):
        rows = stream(make, seed)
        found = [change for change in changes(rows) if change.detected_at >= CHANGE_AT]
        delays += in_time(change.detected_at for change in found)
        named += bool(found) and str(found[0].channels[0]).startswith(name)
        later += len(found[1:])
        peer += len(in_time(adwin_alarms(rows[: CHANGE_AT + LIMIT])))
    quiet = stream(make, runs, quiet_rows, quiet_rows)
    false = len(changes(quiet, false_alarm_interval=quiet_rows // 10))
    if not name:
        return ["", "", "", "", false, "", len(adwin_alarms(quiet))]
    delay = float(np.median(delays or np.nan))
    return [len(delays), delay, named, later, false, peer, len(adwin_alarms(quiet))]


def main():
    runs, quiet_rows = (4, 10_000) if arguments(__doc__).parse_args().quick else (20, 50_000)
    print_table(
        f"{runs} runs with a change; {quiet_rows:,} quiet rows with 10 false alarms promised",
        ["Input", f"Found in {LIMIT} rows", "Median delay", "Named", "Second events", "False"]
        + ["ADWINs: found", "ADWINs: false"],
        [[case, *measure(*CASES[case], runs, quiet_rows)] for case in CASES],
    )


if __name__ == "__main__":
    main()
