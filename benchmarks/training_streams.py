"""Training streams beside the labelled collections: machines, added faults and healthy runs."""

import itertools

import numpy as np
from scipy.signal import lfilter

from benchmarks import labelled, machines, wear
from benchmarks.labelled import Stream
from benchmarks.machines import DAY, MONDAY

# The benchmarks and tests use lower seeds, so none of their runs is trained on.
FIRST_SEED = 1000
SEEN_IN_SEVERAL_CHANNELS = machines.pump_with_three_speeds, machines.server_that_stalls
FAULT_ROWS, FAULT_EVERY, FIRST_FAULT = 48, 1100, 3000


def with_one_fault(kinds, seeds):
    """Each run ends when its fault should have paged."""
    for machine in kinds:
        for seed in seeds:
            run = machine(np.random.default_rng(seed), True)
            stop = run.fault + run.limit
            labels = np.zeros(len(run.rows), int)
            labels[: run.learnt], labels[run.fault :] = -1, 1
            yield Stream(machine.__name__, run.rows[:stop], run.times[:stop], labels[:stop])


def with_faults(stream, rng):
    """A real stream in which, now and then, one channel is shifted, ramped or made noisy."""
    rows, labels = stream.rows.copy(), stream.labels.copy()
    labels[: FIRST_FAULT // 2] = -1
    for start in range(FIRST_FAULT, len(rows) - FAULT_ROWS, FAULT_EVERY):
        channel = rng.integers(rows.shape[1])
        width = np.ptp(stream.rows[start - FIRST_FAULT : start, channel])
        shapes = np.ones(FAULT_ROWS), np.linspace(0, 2, FAULT_ROWS), rng.normal(0, 0.5, FAULT_ROWS)
        size = width * rng.uniform(0.5, 1.2) * rng.choice([-1, 1])
        rows[start : start + FAULT_ROWS, channel] += size * shapes[rng.integers(len(shapes))]
        labels[start : start + FAULT_ROWS] = 1
    return Stream(stream.name, rows, stream.times, labels)


def real_streams_with_faults(data, runs=3):
    table, times = labelled.read(data / "skab-anomaly-free.csv", ";")
    pump = Stream("pump", np.array(table, float, order="C"), times, np.zeros(len(table), int))
    for stream in (pump, labelled.routine(data, "office")):
        for seed in range(FIRST_SEED, FIRST_SEED + runs):
            yield with_faults(stream, np.random.default_rng(seed))


def servers_with_faults(data):
    """The part of each ASD stream that its makers give as healthy."""
    for number, stream in enumerate(labelled.field(data, "asd")):
        length = (stream.labels < 0).sum()
        healthy = Stream(
            "server", stream.rows[:length], stream.times[:length], np.zeros(length, int)
        )
        yield with_faults(healthy, np.random.default_rng(FIRST_SEED + number))


def healthy_office(data):
    """From its first row, and from that night, since what is learnt depends on the start."""
    name, *columns, _ = labelled.routine(data, "office")
    return [Stream(name, *(column[start:] for column in columns)) for start in (0, 700)]


def with_slight_faults(seed):
    """Steady noise at a row a second or a minute, in which a channel moves a little, and stays."""
    rng = np.random.default_rng(seed)
    length, start = rng.choice([1200, 4000]), 300
    memory = rng.choice([0, 0.5, 0.8])
    rows = lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=(length, 6)), axis=0)
    rows[-start:, 0] += rng.uniform(3, 6) * rng.choice([-1, 1])
    labels = (np.arange(length) >= length - start).astype(int)
    labels[: length // 3] = -1
    return Stream("slight", rows, MONDAY + rng.choice([1.0, 60.0]) * np.arange(length), labels)


def young_with_a_spike(seed):
    """Steady noise, from hours to days old, in which one reading is 15 to 60 deviations out."""
    rng = np.random.default_rng(seed)
    start, width = int(rng.integers(200, 3000)), rng.choice([1, 3, 8])
    rows = rng.normal(100, 1, (start + 20, width))
    rows[start, 0] += rng.uniform(15, 60) * rng.choice([-1, 1])
    labels = (np.arange(len(rows)) == start).astype(int)
    return Stream("spike", rows, MONDAY + rng.choice([60.0, 300.0]) * np.arange(len(rows)), labels)


def error_ratio(rng, seconds):
    """Few requests come at night, so that one error is then a large share."""
    requests = rng.poisson(3 + 400 * np.maximum(np.sin(2 * np.pi * seconds / DAY), 0) ** 2)
    return rng.binomial(requests, 0.01) / np.maximum(requests, 1)


def solar_power(rng, seconds):
    sun = np.maximum(-np.cos(2 * np.pi * seconds / DAY), 0)
    weather = rng.normal(size=int(seconds[-1] // DAY) + 1)[(seconds // DAY).astype(int)]
    clouds = lfilter([0.5], [1, -0.9], rng.normal(size=len(seconds)))
    return sun * (0.2 + 0.8 / (1 + np.exp(-2 * (weather + clouds + 0.5))))


def heavy_tailed_latency(rng, seconds):
    return 100 + 5 * rng.standard_t(3, len(seconds))


def steady_growth(rng, seconds):
    """It rises by one deviation of its noise in one to ten days."""
    return rng.normal(100 + seconds / DAY / rng.uniform(1, 10))


def seasons(rng, seconds):
    """An outdoor temperature, from any day of the year."""
    days, memory = seconds / DAY, np.exp(-seconds[1] / (2 * DAY))
    waves = 9 * np.sin(2 * np.pi * (days / 365 + rng.random())) + 4 * np.sin(2 * np.pi * days)
    return rng.normal(50 + waves + rng.uniform(0.5, 3) * wear.wander(rng, len(days), memory), 0.3)


RESTLESS = (error_ratio, solar_power, heavy_tailed_latency, steady_growth, seasons)


def restless(make, seed, step=300.0):
    """Two weeks to learn from, and then 16 days with no fault."""
    seconds = np.arange(0, 30 * DAY, step)
    values = make(np.random.default_rng(seed), seconds)
    return Stream(
        make.__name__, values[:, None], MONDAY + seconds, -(seconds < 14 * DAY).astype(int)
    )


def _until_it_must_page(name, rows, times, size, least, most, **settings):
    """A fault of that `size` at each row may page from the start, and should between two sizes."""
    labels = np.select([size >= least, size > 0], [1, -1], 0)
    stop = np.argmax(size >= most) or len(rows)
    labels[: len(rows) // 20] = -1
    return Stream(name, rows[:stop], times[:stop], labels[:stop], settings)


def _machine(rng, days):
    """Outputs that follow two causes, with random curves and lags, and then those causes.

    All are in deviations of the outputs' noise.
    """
    weather = wear.wander(rng, len(days), 0.997) + rng.uniform(0, 2) * np.sin(2 * np.pi * days)
    causes = np.column_stack([weather, wear.wander(rng, len(days), 0.97).clip(-2, 2)])
    outputs = []
    for _ in range(rng.choice([2, 4, 10, 30])):
        drive = causes @ rng.uniform(0.3, 1, 2) + causes**2 @ rng.uniform(0, 0.15, 2)
        drive += rng.uniform(0, 1) * np.logaddexp(0, 2 * drive)
        outputs.append(wear.lagged(drive, rng.choice([1, 2, 6, 15])) / drive.std())
    noises = np.r_[np.ones(len(outputs)), 0.3, 0.3]
    return rng.normal((20 + np.column_stack([*outputs, causes])) / rng.uniform(0.02, 0.1), noises)


def worn_machine(seed):
    """Its first output wears away by up to a deviation a day or, in every third, takes a step."""
    rng = np.random.default_rng(seed)
    wears, start = seed % 3, rng.choice([1000, 3500, 10_000])
    step = rng.choice([300.0, 600.0, 3600.0] if wears else [60.0, 300.0, 600.0, 3600.0])
    days = np.arange(start + 2500) * step / DAY
    rows, since = _machine(rng, days), np.maximum(days - days[start], 0)
    settings = {"inputs": (rows.shape[1] - 2, rows.shape[1] - 1)} if seed % 2 else {}
    if wears:
        rows[:, 0] += (size := since * rng.uniform(0.5, 1))
        return _until_it_must_page("worn", rows, MONDAY + DAY * days, size, 1, 6, **settings)
    rows[:, 0] += rng.uniform(6, 15) * (since > 0)
    rows_since = since * DAY / step
    return _until_it_must_page("step", rows, MONDAY + DAY * days, rows_since, 0.5, 48, **settings)


def steady_until_it_drifts(seed):
    """Noise, perhaps with a daily swing, that begins to move by 0.4 to 2 deviations a day."""
    rng = np.random.default_rng(seed)
    days = np.arange(0, 45, rng.choice([300, 900]) / DAY)
    size = np.maximum(days - rng.uniform(15, 30), 0) * rng.uniform(0.4, 2)
    values = rng.normal(50 + size + rng.choice([0, 2]) * np.sin(2 * np.pi * days))
    return _until_it_must_page("drift", values[:, None], MONDAY + DAY * days, size, 0.5, 4)


def drifts_after_its_baseline(seed):
    """Channels of noise keep still for long after a short baseline, and then wear ever faster."""
    rng = np.random.default_rng(seed)
    baseline, width = int(rng.choice([40, 60, 200])), rng.choice([4, 16])
    size = np.maximum(np.arange(baseline + 500.0) - baseline - 300, 0) ** 2 / 4000
    rows = rng.normal(100 + size[:, None] * rng.uniform(-1, 1, width))
    times = MONDAY + rng.choice([600.0, 21_600.0]) * np.arange(len(rows))
    return _until_it_must_page("baseline", rows, times, size, 0.3, 2.5, baseline=baseline)


def collections(data):
    seeds = range(FIRST_SEED, FIRST_SEED + 30)
    quiet = [restless(*each) for each in itertools.product(RESTLESS, seeds[:12], (300.0, 3600.0))]
    return labelled.plants(data) | {
        "machines": list(with_one_fault(machines.MACHINES + machines.OTHER_KINDS, seeds[:4])),
        "restless": quiet,
        "several channels": list(with_one_fault(SEEN_IN_SEVERAL_CHANNELS, seeds[:16])),
        "slight faults": [with_slight_faults(seed) for seed in seeds],
        "spikes": [young_with_a_spike(seed) for seed in seeds],
        "worn machines": [worn_machine(seed) for seed in range(FIRST_SEED, FIRST_SEED + 45)],
        "drifts": [
            make(seed)
            for make in (steady_until_it_drifts, drifts_after_its_baseline)
            for seed in seeds
        ],
        "office": healthy_office(data),
        "faults put in ASD": list(servers_with_faults(data)),
        "faults put in": list(real_streams_with_faults(data)),
    }
