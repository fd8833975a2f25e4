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
_PAIR = r'([A-Za-z_]\w*)="((?:[^"\\]|\\.)*)"'
_SERIES = re.compile(rf"[^{{]*\{{((?:{_PAIR},?)*)\}}", re.ASCII)


def label_text(value: Hashable) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def labels_of(stream: Hashable) -> dict[str, str]:
    """As in Prometheus, a label whose name is taken gets the prefix `exported_`.

    >>> list(labels_of('load{instance="db1:9100",team="data"}').items())[1:]
    [('exported_instance', 'db1:9100'), ('team', 'data')]
    """
    labels = {"stream": label_text(stream)}
    if series := _SERIES.fullmatch(labels["stream"]):
        for name, escaped in re.findall(_PAIR, series[1], re.ASCII):
            while name in _TAKEN or name in labels or name.startswith("__"):
                name = f"exported_{name}"
            labels[name] = re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], escaped)
    return labels
