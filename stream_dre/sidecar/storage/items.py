"""Small JSON values that are stored one by one, so that a change costs no more than its size."""

from typing import Any

import orjson

# By owner and key.
Items = dict[str, dict[str, Any]]


class Changes:
    """What has yet to be written."""

    def __init__(self) -> None:
        self._put: Items = {}
        self._dropped: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._put or self._dropped)

    def put(self, owner: str, key: str, value: Any) -> None:
        self._put.setdefault(owner, {})[key] = value

    def drop(self, owner: str) -> None:
        """All of an owner's items. It must get no more."""
        self._put.pop(owner, None)
        self._dropped.add(owner)

    def take(self) -> "Changes":
        """Hand over all changes so far. Others may come while those are written."""
        taken = Changes()
        taken._put, taken._dropped = self._put, self._dropped
        self._put, self._dropped = {}, set()
        return taken

    def give_back(self, taken: "Changes") -> None:
        """Those that could not be written."""
        self._dropped |= taken._dropped
        for owner in taken._put.keys() - self._dropped:
            self._put[owner] = taken._put[owner] | self._put.get(owner, {})

    def for_the_store(self) -> dict[str, Any]:
        items = [
            (owner, key, orjson.dumps(value, list, orjson.OPT_SERIALIZE_NUMPY))
            for owner, own in self._put.items()
            for key, value in own.items()
        ]
        return {"items": items, "drop_owners": self._dropped}
