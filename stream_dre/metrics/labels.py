"""A stream's labels: its name, and the labels that a name in Prometheus's notation holds."""

import re
from collections.abc import Hashable

from stream_dre.fleet.names import split_labels
from stream_dre.metrics.catalogue import CATALOGUE

# Prometheus gives these to the sidecar itself, and a restart may change them. The alert rules drop
# them, and give their names to the stream's own.
OF_THE_TARGET = "instance", "pod", "node"

_TAKEN = {
    *(label for metric in CATALOGUE.values() for label in metric.labels),
    *OF_THE_TARGET,
    *("job", "alertname", "alertstate", "severity", "le", "quantile"),
}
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
    for written, value in split_labels(labels["stream"])[1].items():
        name = _NOT_IN_A_LABEL_NAME.sub("_", written)
        while name in _TAKEN or name in labels or name.startswith("__"):
            name = f"exported_{name}"
        labels[name] = value
    return labels
