"""Training streams beside the labelled collections: machines, added faults and healthy runs."""

import itertools

import numpy as np
from scipy.signal import lfilter

from benchmarks import labelled, machines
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
    name, *columns = labelled.routine(data, "office")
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
    """After two weeks it rises by one deviation of its noise in three to ten days."""
    return rng.normal(100 + np.maximum(seconds / DAY - 14, 0) / rng.uniform(3, 10))


RESTLESS = (error_ratio, solar_power, heavy_tailed_latency, steady_growth)


def restless(make, seed, step=300.0):
    """Two weeks to learn from, and then 16 days with no fault."""
    seconds = np.arange(0, 30 * DAY, step)
    values = make(np.random.default_rng(seed), seconds)
    return Stream(
        make.__name__, values[:, None], MONDAY + seconds, -(seconds < 14 * DAY).astype(int)
    )


def collections(data):
    seeds = range(FIRST_SEED, FIRST_SEED + 30)
    quiet = [restless(*each) for each in itertools.product(RESTLESS, seeds[:12], (300.0, 3600.0))]
    return labelled.plants(data) | {
        "machines": [*with_one_fault(machines.MACHINES + machines.OTHER_KINDS, seeds[:4]), *quiet],
        "several channels": list(with_one_fault(SEEN_IN_SEVERAL_CHANNELS, seeds[:16])),
        "slight faults": [with_slight_faults(seed) for seed in seeds],
        "office": healthy_office(data),
        "faults put in ASD": list(servers_with_faults(data)),
        "faults put in": list(real_streams_with_faults(data)),
    }
