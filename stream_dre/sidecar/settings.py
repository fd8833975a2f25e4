"""Every setting of the sidecar, declared once for flags, the environment and TOML."""

import difflib
import ipaddress
import math
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, fields
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import PurePath
from typing import Any

_WEEK = 7 * 86_400
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def _setting(
    group: str, kind: type, help: str, default: Any = None, *, secret: bool = False, **rules: Any
) -> Any:
    """Rules: `many` makes it a list; `choices`, `least` and `most` bound it."""
    metadata = {"group": group, "kind": kind, "help": help, **rules}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a sidecar listens to, how it watches each stream, and where it keeps its state.

    `streams` maps names, or patterns with `*` and `?`, to settings that hold for those streams
    alone. Where several match, the later one wins.

    >>> settings = Settings(false_alarm_interval=50_000, streams={"oven-*": {"period": 288}})
    >>> settings.of_stream("oven-2", "detection")
    {'false_alarm_interval': 50000, 'period': 288}
    >>> Settings(streams={"oven-*": {"periode": 288}})
    Traceback (most recent call last):
    ValueError: streams."oven-*": there is no setting 'periode'; did you mean 'period'?
    """

    host: str = _setting("service", str, "address to listen on", "127.0.0.1")
    port: int = _setting("service", int, "port; 0 takes a free one", 9464, least=0, most=65_535)
    token: str | None = _setting(
        "service", str, "bearer token that writes must carry; needed beyond loopback", secret=True
    )
    events: str = _setting("service", str, "file to add events to; - is standard output", "-")
    state_dir: str | PathLike[str] | None = _setting(
        "service", str, "folder for state that survives restarts and crashes"
    )
    save_after: float = _setting(
        "service", float, "seconds of work between checkpoints, per 400 streams", 2.0, least=0
    )
    relearn: bool = _setting(
        "service", bool, "start afresh the stored streams whose settings have changed", False
    )
    max_streams: int = _setting("service", int, "most streams held", 20_000, least=1)
    max_channels: int = _setting(
        "service", int, "most channels in a stream", 1024, least=1, most=4096
    )
    max_body: int = _setting("service", int, "most bytes in a body or message", 16 << 20, least=1)
    detailed_streams: int = _setting(
        "service", int, "above this many streams, export totals and the worst only", 200, least=1
    )

    stdin: bool = _setting("lines", bool, "read standard input", False)
    exit_at_end: bool = _setting("lines", bool, "stop when standard input ends", False)
    follow: Collection[str] = _setting("lines", str, "growing file to read", (), many=True)
    stream: str | None = _setting("lines", str, "their stream (default: stdin, or the file's name)")
    format: str | None = _setting(
        "lines", str, "their format (default: detected)", choices=("jsonl", "csv", "influx")
    )

    mqtt: str | None = _setting("MQTT", str, "broker, as mqtt://host:port or mqtts://", secret=True)
    topic: Collection[str] = _setting("MQTT", str, "topic filter (default: #)", (), many=True)
    mqtt_username: str | None = _setting("MQTT", str, "user name")
    mqtt_password: str | None = _setting("MQTT", str, "password", secret=True)
    mqtt_ca: str | None = _setting("MQTT", str, "certificates to trust (default: the system's)")
    mqtt_cert: str | None = _setting("MQTT", str, "client certificate")
    mqtt_key: str | None = _setting("MQTT", str, "key of the client certificate")
    mqtt_client_id: str | None = _setting("MQTT", str, "client id (default: made up, and stored)")
    mqtt_version: str = _setting("MQTT", str, "protocol version", "5", choices=("5", "3.1.1"))

    method: str | None = _setting("detection", str, "ratio estimator", choices=("ulsif", "kliep"))
    false_alarm_interval: int | None = _setting(
        "detection", int, "rows between false alarms, on average"
    )
    reference: str | None = _setting(
        "detection", str, "what the present is compared with", choices=("sliding", "fixed")
    )
    period: int | None = _setting("detection", int, "rows in a cycle (default: learnt)")
    false_flag_rate: float | None = _setting(
        "detection", float, "share of clean rows flagged as outliers"
    )
    target: str | None = _setting("detection", str, "column to predict from the others")
    label_wait: int | None = _setting("detection", int, "rows for which a row awaits its label")

    columns: Collection[str] | None = _setting("reading", str, "watch only these", many=True)
    exclude: Collection[str] | None = _setting("reading", str, "columns to leave out", many=True)
    time_column: str | None = _setting("reading", str, "column of timestamps")
    stream_column: str | None = _setting("reading", str, "column that names each row's stream")
    missing: Collection[float] | None = _setting(
        "reading",
        float,
        "numbers that mean no reading or 'none' (default: the usual codes)",
        many=True,
    )
    date_order: str | None = _setting(
        "reading", str, "how to read dates like 10/02/13", choices=("dmy", "mdy", "ymd")
    )
    decimal: str | None = _setting("reading", str, "decimal mark")
    encoding: str | None = _setting("reading", str, "text encoding")

    expire_after: float | None = _setting(
        "expiry",
        float,
        "seconds of silence after which a stream is forgotten; 0 is never "
        "(default: a week, but never with a fixed reference)",
        least=0,
    )

    streams: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            if (value := getattr(self, name)) is not None:
                _check_value(setting, value, name)
        if not isinstance(self.streams, Mapping):
            raise ValueError('streams must hold tables, such as [streams."pump-*"]')
        for pattern, table in self.streams.items():
            _check_table(f'streams."{pattern}"', table)
        if not self.token and not _is_loopback(self.host):
            raise ValueError(
                f"listening on {self.host!r} lets other machines write to the sidecar: "
                "set a token, with STREAM_DRE_TOKEN or --token"
            )
        for name, setting in SETTINGS.items():
            is_set = getattr(self, name) != setting.default
            if setting.metadata["group"] == "MQTT" and is_set and not self.mqtt:
                raise ValueError(f"{name} is set, but no broker is: add --mqtt mqtt://HOST")
        stems = [PurePath(path).stem for path in self.follow]
        if not self.stream and not self.stream_column and len(set(stems)) < len(stems):
            stem = max(stems, key=stems.count)
            raise ValueError(f"two followed files would share the stream {stem!r}: rename one")
        if self.exit_at_end and not self.stdin:
            raise ValueError("exit_at_end needs stdin")

    def of_stream(self, name: str | None, group: str) -> dict[str, Any]:
        """The settings of one group that are set for a stream, or for all if the name is None."""
        chosen = {key: getattr(self, key) for key in _PER_STREAM[group]}
        for pattern, table in self.streams.items():
            if name is not None and (name == pattern or fnmatchcase(name, pattern)):
                chosen.update((key, table[key]) for key in table if key in chosen)
        return {key: value for key, value in chosen.items() if value is not None}

    def lifetime(self, name: str) -> float:
        """Seconds of silence that a stream outlives."""
        # A fixed reference cannot be learnt again once the machine has worn.
        is_fixed = self.of_stream(name, "detection").get("reference") == "fixed"
        seconds = self.of_stream(name, "expiry").get("expire_after", 0 if is_fixed else _WEEK)
        return seconds or math.inf

    @property
    def shortest_lifetime(self) -> float:
        given = [self.expire_after, *(table.get("expire_after") for table in self.streams.values())]
        return min(seconds for seconds in [*given, _WEEK] if seconds)


SETTINGS: dict[str, Field[Any]] = {each.name: each for each in fields(Settings) if each.metadata}
_PER_STREAM = {
    group: [name for name, setting in SETTINGS.items() if setting.metadata["group"] == group]
    for group in ("detection", "reading", "expiry")
}


def unknown_setting(place: str, name: str, known: Collection[str]) -> ValueError:
    guesses = difflib.get_close_matches(name, known, n=1)
    hint = f"; did you mean {guesses[0]!r}?" if guesses else ""
    return ValueError(f"{place}: there is no setting {name!r}{hint}")


def wrong_kind(setting: Field[Any], value: Any, place: str) -> ValueError:
    return ValueError(f"{place} must be {_KINDS[setting.metadata['kind']]}, not {value!r}")


def _check_table(place: str, table: Any) -> None:
    if not isinstance(table, Mapping):
        raise ValueError(f"{place} must be a table of settings, not {table!r}")
    for key, value in table.items():
        if key not in SETTINGS:
            if isinstance(value, Mapping):
                raise ValueError(f"{place}.{key}: put a stream name that has a dot in quotes")
            raise unknown_setting(place, key, SETTINGS)
        if SETTINGS[key].metadata["group"] not in _PER_STREAM:
            raise ValueError(f"{place}: {key} holds for the whole sidecar; move it to the top")
        _check_value(SETTINGS[key], value, f"{place}.{key}")


def _check_value(setting: Field[Any], value: Any, place: str) -> None:
    rules = setting.metadata
    if rules.get("many") and not isinstance(value, list | tuple):
        raise ValueError(f"{place} must be a list, such as [{value!r}]")
    kind = rules["kind"]
    accepted = {str: (str, PathLike), float: (int, float)}.get(kind, kind)
    for item in value if rules.get("many") else [value]:
        if not isinstance(item, accepted) or isinstance(item, bool) != (kind is bool):
            raise wrong_kind(setting, "..." if not setting.repr else item, place)
        if item not in rules.get("choices", [item]):
            raise ValueError(f"{place} must be one of {', '.join(rules['choices'])}, not {item!r}")
        if "least" in rules and not rules["least"] <= item <= rules.get("most", math.inf):
            upper = f" and at most {rules['most']}" if "most" in rules else ""
            raise ValueError(f"{place} must be at least {rules['least']}{upper}, not {item!r}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
