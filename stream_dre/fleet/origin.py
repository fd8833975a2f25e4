"""Which of a situation's incidents it most likely began with."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.fleet.calls import Calls
from stream_dre.fleet.situation import Member

# A conditional logit on the columns of `features`, from `python -m benchmarks.fleet_origins`.
WEIGHTS = np.array([0.1, -1.8, 2.44])
# A caller that suffers in another quantity is weaker evidence, but services may name theirs freely.
_OTHER_QUANTITY = 0.25


def ranked(members: Collection[Member], calls: Calls) -> list[Member]:
    """The likeliest origin first."""
    scores = (features(members, calls) @ WEIGHTS).tolist()
    pairs = sorted(zip(scores, members, strict=True), key=lambda pair: (-pair[0], pair[1].stream))
    return [member for _, member in pairs]


def features(members: Collection[Member], calls: Calls) -> Floats:
    """Each incident's size, the largest that began before it, and what it explains in callers."""
    sizes = [math.log1p(member.severity) for member in members]
    services = [calls.service_of(member.stream) or "" for member in members]
    of_service: dict[str, float] = defaultdict(float)
    of_onset: dict[float, float] = defaultdict(float)
    quantities: dict[str, set[str]] = defaultdict(set)
    for member, size, service in zip(members, sizes, services, strict=True):
        of_service[service] = max(of_service[service], size)
        of_onset[member.started_time] = max(of_onset[member.started_time], size)
        quantities[service].update(map(_quantity, member.channels))
    onsets = sorted(of_onset)
    running = itertools.accumulate((of_onset[onset] for onset in onsets), max, initial=0.0)
    earlier = dict(zip(onsets, running, strict=False))
    callers = {service: calls.upstream(service) & of_service.keys() for service in of_service}

    def explained(service: str, size: float) -> float:
        """A fault explains no larger one than itself."""
        return math.fsum(
            min(size, of_service[caller])
            * (1.0 if quantities[caller] & quantities[service] else _OTHER_QUANTITY)
            for caller in callers[service]
        )

    rows = zip(members, sizes, services, strict=True)
    return np.array([(size, earlier[m.started_time], explained(s, size)) for m, size, s in rows])


def _quantity(channel: str) -> str:
    """The first word of its name, which latency_p50 and latency_p99 share."""
    return re.split(r"[\W_]", channel, maxsplit=1)[0]
