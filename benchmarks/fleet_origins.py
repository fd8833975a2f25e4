"""Fit the weights that rank a situation's streams, and try each power for pooling its evidence."""

import copy

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from benchmarks import fleet_cases as cases
from benchmarks.common import arguments, print_table
from stream_dre import Monitor, checkpoint
from stream_dre.fleet import Calls, Situations, grouping, origin

RIDGE = 0.1
OUTAGES = 5
# Without calls, and with one onset, only the size is left, so the larger must come first.
BOUNDS = (0.1, None), (None, 0), (0, None)


def watch(monitors, fleet):
    return {
        name: monitors.setdefault(name, Monitor()).update_many(rows, times=rows.index.to_numpy())
        for name, rows in fleet.items()
    }


def shop_reports(data):
    healthy, faults, calls = cases.shop(data)
    monitors = {}
    before = watch(monitors, healthy)
    saved = {name: checkpoint.dumps(monitor) for name, monitor in monitors.items()}
    after = [
        (fault.origin, watch({n: checkpoint.loads(s) for n, s in saved.items()}, fault.fleet))
        for fault in faults
    ]
    return before, after, calls


def latest(situations):
    return list(max(situations.open.values(), key=lambda each: each.last_time).members.values())


def example(members, calls, answer):
    """Each member's features, and which are of the origin."""
    return origin.features(members, calls), np.array([each.stream == answer for each in members])


def outage(seed):
    fleet = cases.with_outage(cases.hosts(np.random.default_rng(seed), days=3), 3 * cases.DAY - 10)
    situations = Situations()
    situations.update(watch({}, fleet), step=cases.STEP)
    return example(latest(situations), Calls(), "store")


def fit(examples):
    def loss(weights):
        scores = [(features @ weights, is_origin) for features, is_origin in examples]
        surprise = sum(logsumexp(s) - logsumexp(s[chosen]) for s, chosen in scores if chosen.any())
        return surprise + RIDGE * weights @ weights

    return minimize(loss, np.zeros(len(origin.WEIGHTS)), bounds=BOUNDS).x


def place(weights, features, is_origin):
    order = is_origin[np.argsort(-features @ weights, kind="stable")]
    return order.argmax() if order.any() else np.inf


def run(before, after, calls):
    """The pages in the healthy days, and for each fault the grouping at its end and its pages."""
    healthy = Situations(calls=calls)
    pages = sum(each.kind == "situation" for each in healthy.update(before, step=cases.STEP))
    outcomes = []
    for _, reports in after:
        situations = copy.deepcopy(healthy)
        events = situations.update(reports, step=cases.STEP)
        outcomes.append((situations, sum(each.kind == "situation" for each in events)))
    return pages, outcomes


def origins(before, after, calls):
    outages = [outage(seed) for seed in range(OUTAGES)]
    last_healthy = max(report.times[-1] for report in before.values())
    shop = [
        (answer, example(latest(situations), situations.calls, answer))
        for (answer, _), (situations, _) in zip(after, run(before, after, calls)[1], strict=True)
        if any(each.last_time > last_healthy for each in situations.open.values())
    ]
    weights = fit([each for _, each in shop] + outages)
    print("WEIGHTS:", weights.round(2).tolist())
    unseen = [
        place(fit([each for other, each in shop if other != answer] + outages), *left_out)
        for answer, left_out in shop
    ]
    places = {
        "by size alone": [place(np.eye(len(weights))[0], *each) for _, each in shop],
        "fitted on all faults": [place(weights, *each) for _, each in shop],
        "fitted without the faults of that origin": unseen,
    }
    table = [
        [name, *(float(np.less(each, most).sum() / len(after)) for most in (1, 3, np.inf))]
        for name, each in places.items()
    ]
    print_table("The shop's origins", ["Ranking", "First", "In the first three", "Listed"], table)


def powers(before, after, calls):
    table = []
    for grouping.CROWD_POWER in range(5):
        healthy, outcomes = run(before, after, calls)
        pages = np.array([count for _, count in outcomes])
        table.append([grouping.CROWD_POWER, healthy, pages.mean(), np.mean(pages > 0)])
    print_table("Pooling", ["Power", "Healthy pages", "For each fault", "Faults paged"], table)


def main():
    reports = shop_reports(arguments(__doc__).parse_args().data)
    origins(*reports)
    powers(*reports)


if __name__ == "__main__":
    main()
