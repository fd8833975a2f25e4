"""Replicas: streams that do the same job, and come and go."""

import heapq
import itertools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

from stream_dre import checkpoint
from stream_dre._durations import MINUTE
from stream_dre._patterns import matches
from stream_dre.fleet.names import split_labels
from stream_dre.monitor import Monitor
from stream_dre.monitor.tally import LEAST_SILENCE, PAUSES_IN_SILENCE

# Kubernetes ends a pod's name with an ordinal or random letters, and before them may put a hash.
_END_OF_A_POD = re.compile(r"(-[b-df-hj-np-tv-xz\d]{5,10}|-[^-]*\d[^-]*)?-[^-]*\Z|\A[^-]*\Z")
# Labels that say where a pod runs.
_OF_A_POD = "pod", "instance", "node"
_CLOCK_SKEW = MINUTE
_LEAST_ROWS = 40  # before which a monitor knows nothing to pass on
_CANDIDATES = 8  # for a model, so that a newcomer costs little in a large group


class Peers:
    """Which streams are replicas of each other.

    Each setting is a pattern of names, or else a label in which alone they differ. The pods of one
    workload need no setting.

    >>> peers = Peers(["web-*", "host"])
    >>> peers.group_of("web-7"), peers.group_of('load{host="a"}'), peers.group_of("store")
    ('web-*', 'load{host="*"}', None)
    >>> peers.group_of('load{pod="cart-5d8f7c9b4-x2x7k"}')
    'load{pod="cart-*"}'
    """

    def __init__(self, settings: Sequence[str] = ()) -> None:
        self._settings = settings

    def group_of(self, stream: str) -> str | None:
        if pattern := next((each for each in self._settings if matches(stream, each)), None):
            return pattern
        title, labels = split_labels(stream)
        if varying := labels.keys() & self._settings:
            labels |= dict.fromkeys(varying, "*")
        elif "pod" in labels:
            workload = _END_OF_A_POD.sub("", labels["pod"], count=1)
            labels |= dict.fromkeys(labels.keys() & _OF_A_POD, "*") | {"pod": f"{workload}-*"}
        else:
            return None
        return title + "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"


def model_among(
    members: Iterable[Monitor], time: float, channels: Iterable[Hashable]
) -> Monitor | None:
    """The member that a new one starts from, whose first row has this time and these channels.

    It is the best taught of those that are well. Any other channel of its own would be missed.
    """
    given = set(channels)
    fit = (
        each
        for each in members
        if each.rows >= _LEAST_ROWS
        and given.issuperset(each.channels)
        and not (each.stream_time or time) > time + _CLOCK_SKEW
        and _is_well(each)
    )
    return max(
        itertools.islice(fit, _CANDIDATES), key=lambda each: each.learnt.seconds, default=None
    )


def successor(model: bytes, fresh: Monitor) -> Monitor:
    """A copy of a member's checkpoint, with the settings and the counts of a fresh monitor."""
    try:
        monitor = checkpoint.loads(model, like=fresh)
    except checkpoint.SettingsChanged:
        return fresh
    monitor.tally.load(fresh.tally.dump())
    return monitor


def left_behind(members: Mapping[str, Monitor]) -> set[str]:
    """The members that have fallen silent, by the times of the others' rows."""
    times = {name: each.stream_time or each.tally.last_sample_at for name, each in members.items()}
    # One wrong clock must not leave all the others behind.
    present = min(heapq.nlargest(2 if len(times) > 2 else 1, times.values()), default=0.0)
    return {
        name
        for name, time in times.items()
        if present - time > max(LEAST_SILENCE, PAUSES_IN_SILENCE * members[name].step)
    }


def leavers(members: Mapping[str, Monitor], silent: set[str]) -> list[str]:
    """Those of a group's silent members that can go: all, if one of the others is well."""
    is_carried_on = any(_is_well(each) for name, each in members.items() if name not in silent)
    return sorted(silent) if is_carried_on else []


def _is_well(member: Monitor) -> bool:
    return bool(member.rows) and not member.open_incidents and not member.in_maintenance
