"""Who calls whom."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from stream_dre._patterns import matches
from stream_dre.fleet.names import split_labels


class Calls:
    """A graph of services, from pairs of a caller and a callee.

    A service is a stream's name, the value of one of its labels, or a pattern of names.

    >>> calls = Calls([("web-*", "store"), ("mail", "queue")])
    >>> calls.service_of("web-7"), calls.service_of('errors{app="store"}')
    ('web-*', 'store')
    >>> calls.component_of("web-7") == calls.component_of("store") != calls.component_of("mail")
    True
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        edges = [(caller, callee) for caller, callee in pairs if caller != callee]
        services, ends = np.unique(np.array(edges, str).reshape(-1), return_inverse=True)
        links = np.ones(len(edges)), (ends[1::2], ends[::2])
        self._services, self._called_by = services, csr_array(links, (len(services),) * 2)
        parts = connected_components(self._called_by, directed=False)[1]
        firsts = services[np.unique(parts, return_index=True)[1]]
        self._components = dict(zip(services.tolist(), firsts[parts].tolist(), strict=True))
        self._patterns = [name for name in self._components if "*" in name or "?" in name]

    def service_of(self, stream: str) -> str | None:
        for name in (stream, *split_labels(stream)[1].values()):
            if name in self._components:
                return name
        return next((pattern for pattern in self._patterns if matches(stream, pattern)), None)

    def component_of(self, stream: str) -> str | None:
        """A name for all the services that calls connect with this stream's, if it has one."""
        return self._components.get(self.service_of(stream) or "")

    def upstream(self, service: str) -> set[str]:
        """The services that call this one, directly or through others."""
        if service not in self._components:
            return set()
        reached, _ = breadth_first_order(self._called_by, self._services.searchsorted(service))
        return set(self._services[reached[1:]].tolist())
