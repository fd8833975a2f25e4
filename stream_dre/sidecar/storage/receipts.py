"""What sources remember of the rows they delivered: file offsets, message ids, request keys."""

from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from typing import Any

# Under half of MQTT's 65,535 message ids, so that a receipt is gone before its id comes again.
RECEIPTS_KEPT = 32_000


class Receipts:
    """The latest keys of each source. They are logged in the same write as their rows."""

    def __init__(self) -> None:
        self._of: defaultdict[str, OrderedDict[str, Any]] = defaultdict(OrderedDict)

    def get(self, source: str, key: str) -> Any:
        return self._of.get(source, {}).get(key)  # type: ignore[call-overload]

    def of(self, source: str) -> dict[str, Any]:
        return dict(self._of.get(source, {}))

    def update(self, receipts: Mapping[str, Mapping[str, Any]]) -> None:
        for source, entries in receipts.items():
            kept = self._of[source]
            for key, value in entries.items():
                kept[key] = value
                kept.move_to_end(key)
            while len(kept) > RECEIPTS_KEPT:
                kept.popitem(last=False)

    def dump(self) -> dict[str, dict[str, Any]]:
        return {source: dict(kept) for source, kept in self._of.items()}
