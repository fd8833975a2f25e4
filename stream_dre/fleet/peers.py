"""Replicas: streams that do the same job, and come and go."""

import re
from collections.abc import Iterable, Mapping, Sequence

from stream_dre._durations import MINUTE
from stream_dre.fleet.names import matches, split_labels
from stream_dre.monitor import Monitor

# Kubernetes ends a pod's name with an ordinal or random letters, and before them may put a hash.
_END_OF_A_POD = re.compile(r"(-[b-df-hj-np-tv-xz\d]{5,10}|-[^-]*\d[^-]*)?-[^-]*\Z|\A[^-]*\Z")
# Labels that say where a pod runs.
_OF_A_POD = "pod", "instance", "node"
_CLOCK_SKEW = MINUTE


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


def model_among(members: Iterable[Monitor], time: float) -> Monitor | None:
    """The member that a new one starts from, at this time: the best taught of those that are well."""
    fit = (
        each
        for each in members
        if is_well(each) and (each.stream_time or time) <= time + _CLOCK_SKEW
    )
    return max(fit, key=lambda each: each.learnt.seconds, default=None)


def is_well(member: Monitor) -> bool:
    return bool(member.rows) and not member.open_incidents and not member.in_maintenance


def leavers(members: Mapping[str, Monitor], silent: Iterable[str]) -> list[str]:
    """Those of a group's silent members that can go: all, if one of the others is well."""
    gone = set(silent)
    is_carried_on = any(is_well(each) for name, each in members.items() if name not in gone)
    return sorted(gone) if is_carried_on else []
