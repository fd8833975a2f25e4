"""How one layer of settings lies over another. Rules merge key by key, and the rest is replaced."""

from collections.abc import Mapping
from typing import Any

Layer = Mapping[str, Any]


def merged(lower: Layer, upper: Layer) -> dict[str, Any]:
    """The settings that hold with both layers. None removes a setting, a rule, or a rule's key.

    >>> lower = {"period": 9, "rules": {"heat": {"high": 80, "low": 0}, "flow": {"low": 1}}}
    >>> merged(lower, {"period": None, "rules": {"heat": {"low": 5}}})
    {'rules': {'heat': {'high': 80, 'low': 5}, 'flow': {'low': 1}}}
    >>> merged(lower, {"rules": {"heat": {"low": None}, "flow": None}})
    {'period': 9, 'rules': {'heat': {'high': 80}}}
    """
    result = without_none({**lower, **upper})
    if upper.get("rules") is not None:
        rules = result["rules"] = dict(lower.get("rules", {}))
        for channel, change in upper["rules"].items():
            rules[channel] = without_none({**rules.get(channel, {}), **(change or {})})
            is_emptied = change and not rules[channel]
            if change is None or is_emptied:
                del rules[channel]
    return result


def patched(overrides: Layer, changes: Layer, configured: Layer) -> dict[str, Any]:
    """The layer that is set over HTTP, after some changes.

    A None stays in a rule where it has a `configured` key to remove.

    >>> changes = {"rules": {"heat": {"high": None, "low": None, "direction": "up"}}}
    >>> patched({"rules": {"heat": {"low": 5}}}, changes, {"rules": {"heat": {"high": 80}}})
    {'rules': {'heat': {'high': None, 'direction': 'up'}}}
    """
    result = without_none({**overrides, **changes})
    if changes.get("rules") is not None:
        rules = dict(overrides.get("rules", {}))
        for channel, change in changes["rules"].items():
            rule = {} if change is None else {**rules.get(channel, {}), **change}
            below = configured.get("rules", {}).get(channel, {})
            rules[channel] = {k: v for k, v in rule.items() if v is not None or k in below}
        result["rules"] = {channel: rule for channel, rule in rules.items() if rule}
    return result


def without_none(table: Layer) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}
