"""A stream's labels: its name, and the labels that a name in Prometheus's notation holds."""

import re
from collections.abc import Hashable

from stream_dre.metrics.catalogue import CATALOGUE

# Prometheus gives these to the sidecar itself, and a restart may change them. The alert rules drop
# them, and give their names to the stream's own.
OF_THE_TARGET = "instance", "pod", "node"

_TAKEN = {
    *(label for metric in CATALOGUE.values() for label in metric.labels),
    *OF_THE_TARGET,
    *("job", "alertname", "alertstate", "severity", "le", "quantile"),
}
_PAIR = r'([^{},="]++)="((?:[^"\\]|\\.)*+)"'
# The labels are in the last braces, since a query's text may stand before them.
_SERIES = re.compile(rf"\{{((?:{_PAIR},?)*+)\}}\Z")
_NOT_IN_A_LABEL_NAME = re.compile(r"\W|^(?=\d)", re.ASCII)


def label_text(value: Hashable) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def labels_of(stream: Hashable) -> dict[str, str]:
    """As in Prometheus, a label whose name is taken gets the prefix `exported_`.

    >>> list(labels_of('load{instance="db1:9100",team="data"}').items())[1:]
    [('exported_instance', 'db1:9100'), ('team', 'data')]
    >>> list(labels_of('rate(hits{code="500"}[5m]){service.name="cart"}').items())[1:]
    [('service_name', 'cart')]
    """
    labels = {"stream": label_text(stream)}
    if series := _SERIES.search(labels["stream"]):
        for written, escaped in re.findall(_PAIR, series[1]):
            name = _NOT_IN_A_LABEL_NAME.sub("_", written.strip())
            while name in _TAKEN or name in labels or name.startswith("__"):
                name = f"exported_{name}"
            labels[name] = re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], escaped)
    return labels
