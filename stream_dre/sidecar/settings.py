"""Every setting of the sidecar, declared once for flags, the environment and TOML."""

import ipaddress
from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlsplit

import platformdirs

from stream_dre._durations import WEEK, duration_seconds
from stream_dre.sidecar.values import byte_count, check, seconds_or_never, unknown_setting
from stream_dre.sidecar.values import setting as _setting


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a sidecar listens to, how it watches each stream, and where it keeps its state.

    `streams` maps names, or patterns with `*` and `?`, to settings that hold for those streams
    alone. Where several match, the later one wins. `queries` holds tables of a `query` to ask of
    Prometheus, with its own `name`, `step`, `since` and `group_by` if need be.
    `stream-dre serve --help` explains each setting.

    Examples
    --------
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
        "service", str, "token that requests must carry; needed beyond loopback", secret=True
    )
    public_url: str | None = _setting(
        "service", str, "address at which people reach the sidecar, for links in alerts"
    )
    events: str = _setting("service", str, "file to add events to; - is standard output", "-")
    state_dir: str | PathLike[str] | None = _setting(
        "service", str, "folder for the state (default: one for each port, in the user's own)"
    )
    in_memory: bool = _setting("service", bool, "store nothing, and lose all at exit", False)
    save_after: float = _setting(
        "service", float, "seconds of work between checkpoints, per 400 streams", 2.0, least=0
    )
    relearn: bool = _setting(
        "service", bool, "start afresh the stored streams whose settings have changed", False
    )
    max_memory: int | str | None = _setting(
        "service",
        int,
        "most memory for streams, such as 4GB (default: half of what the process may use)",
        least=1,
        spelt=byte_count,
    )
    max_streams: int = _setting("service", int, "most streams in memory", 100_000, least=1)
    max_channels: int = _setting(
        "service", int, "most channels in a stream", 1024, least=1, most=4096
    )
    max_body: int = _setting(
        "service",
        int,
        "most bytes in a body or message; the default is less where memory is short",
        16 << 20,
        least=1,
    )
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
    topic: Collection[str] = _setting(
        "MQTT",
        str,
        "topic filter (default: #); a level may be {stream} or {channel}",
        (),
        many=True,
    )
    mqtt_username: str | None = _setting("MQTT", str, "user name")
    mqtt_password: str | None = _setting("MQTT", str, "password", secret=True)
    mqtt_ca: str | None = _setting("MQTT", str, "certificates to trust (default: the system's)")
    mqtt_cert: str | None = _setting("MQTT", str, "client certificate")
    mqtt_key: str | None = _setting("MQTT", str, "key of the client certificate")
    mqtt_client_id: str | None = _setting("MQTT", str, "client id (default: made up, and stored)")
    mqtt_version: str = _setting("MQTT", str, "protocol version", "5", choices=("5", "3.1.1"))

    prometheus: str | None = _setting(
        "Prometheus", str, "its address, such as http://localhost:9090", secret=True
    )
    query: Collection[str] = _setting(
        "Prometheus", str, "PromQL to watch; may be repeated", (), many=True, separator=None
    )
    since: float | str = _setting(
        "Prometheus", float, "history to learn from", "14d", spelt=duration_seconds
    )
    step: float | str = _setting(
        "Prometheus", float, "time between rows", "1m", spelt=duration_seconds
    )
    group_by: Collection[str] = _setting(
        "Prometheus", str, "labels whose series are one stream, such as instance", (), many=True
    )
    prometheus_token: str | None = _setting("Prometheus", str, "bearer token", secret=True)
    prometheus_username: str | None = _setting("Prometheus", str, "user name")
    prometheus_password: str | None = _setting("Prometheus", str, "password", secret=True)
    prometheus_ca: str | None = _setting("Prometheus", str, "certificates to trust")
    prometheus_cert: str | None = _setting("Prometheus", str, "client certificate")
    prometheus_key: str | None = _setting("Prometheus", str, "key of the client certificate")
    prometheus_timeout: float | str = _setting(
        "Prometheus", float, "longest wait for an answer", "1m", spelt=duration_seconds
    )

    page_interval: float | str | None = _setting(
        "detection",
        float,
        "time between pages on a stream with no fault, such as 7d (default: 30d)",
        spelt=duration_seconds,
    )
    rules: Mapping[str, Mapping[str, Any]] | None = _setting(
        "detection",
        dict,
        "for a channel: low, high, direction, least_size, only_while or ignore; as in flow.low=2",
    )
    maintenance: Collection[str] | None = _setting(
        "detection",
        str,
        "when nothing is learnt or paged, such as 'Sun 22:00-04:00'",
        many=True,
        separator=";",
    )
    timezone: str | None = _setting("detection", str, "such as Europe/Berlin (default: UTC)")
    method: str | None = _setting("detection", str, "ratio estimator", choices=("ulsif", "kliep"))
    false_alarm_interval: int | None = _setting(
        "detection", int, "rows between false alarms, on average"
    )
    reference: str | None = _setting(
        "detection", str, "what the present is compared with", choices=("sliding", "fixed")
    )
    period: int | str | None = _setting(
        "detection", int, "a cycle, in rows or such as 1d (default: learnt)", spelt=duration_seconds
    )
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

    expire_after: float | str | None = _setting(
        "expiry",
        float,
        "silence after which a stream leaves memory and the metrics; 0 is never "
        "(default: 7d, but never with a fixed reference)",
        least=0,
        spelt=seconds_or_never,
    )
    forget_after: float | str | None = _setting(
        "expiry",
        float,
        "silence after which an expired stream is deleted from disk too (default: never)",
        least=0,
        spelt=seconds_or_never,
    )

    streams: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    queries: Sequence[Mapping[str, Any]] = ()

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            if (value := getattr(self, name)) is not None:
                check(setting, value, name)
        if not isinstance(self.streams, Mapping):
            raise ValueError('streams must hold tables, such as [streams."pump-*"]')
        for pattern, table in self.streams.items():
            _check_table(f'streams."{pattern}"', table)
        if not self.token and not is_loopback(self.host):
            raise ValueError(
                f"listening on {self.host!r} lets other machines use the sidecar: "
                "set a token, with STREAM_DRE_TOKEN or --token"
            )
        for name, setting in SETTINGS.items():
            is_set = getattr(self, name) != setting.default
            if setting.metadata["group"] == "MQTT" and is_set and not self.mqtt:
                raise ValueError(f"{name} is set, but no broker is: add --mqtt mqtt://HOST")
        _check_queries(self.queries)
        if bool(self.prometheus) != bool(self.query or self.queries):
            raise ValueError("--prometheus URL and --query EXPR, or [[queries]], need each other")
        stems = [PurePath(path).stem for path in self.follow]
        if not self.stream and not self.stream_column and len(set(stems)) < len(stems):
            stem = max(stems, key=stems.count)
            raise ValueError(f"two followed files would share the stream {stem!r}: rename one")
        if self.exit_at_end and not self.stdin:
            raise ValueError("exit_at_end needs stdin")
        if self.in_memory and self.state_dir is not None:
            raise ValueError("in_memory and state_dir are both set: choose one")
        if self.public_url is not None:
            url = urlsplit(self.public_url)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("public_url must look like https://HOST or http://HOST:PORT")
            object.__setattr__(self, "public_url", self.public_url.rstrip("/"))

    def of_stream(self, name: str | None, group: str) -> dict[str, Any]:
        """The settings of one group that are set for a stream, or for all if the name is None."""
        keys = _PER_STREAM[group]
        chosen = {key: value for key in keys if (value := getattr(self, key)) is not None}
        for pattern, table in self.streams.items():
            if name is not None and matches(name, pattern):
                chosen = merged(chosen, {key: table[key] for key in table if key in keys})
        return chosen

    def lifetime(self, name: str) -> float:
        """Seconds of silence for which a stream stays in memory."""
        # A fixed reference cannot be learnt again once the machine has worn.
        is_fixed = self.of_stream(name, "detection").get("reference") == "fixed"
        seconds = self.of_stream(name, "expiry").get("expire_after", 0 if is_fixed else WEEK)
        return seconds_or_never("expire_after", seconds)

    def retention(self, name: str) -> float:
        """Seconds of silence for which an expired stream stays on disk."""
        return seconds_or_never(
            "forget_after", self.of_stream(name, "expiry").get("forget_after", 0)
        )

    @property
    def shortest_lifetime(self) -> float:
        given = [self.expire_after, *(table.get("expire_after") for table in self.streams.values())]
        return min(seconds_or_never("expire_after", each or WEEK) for each in [*given, WEEK])


SETTINGS: dict[str, Field[Any]] = {each.name: each for each in fields(Settings) if each.metadata}
_PER_QUERY = {name: SETTINGS[name] for name in ("step", "since", "group_by")} | dict.fromkeys(
    ("query", "name"), _setting("Prometheus", str, "")
)
_PER_STREAM = {
    group: [name for name, setting in SETTINGS.items() if setting.metadata["group"] == group]
    for group in ("detection", "reading", "expiry")
}


def default_state_dir(port: int) -> Path:
    return platformdirs.user_state_path("stream-dre", appauthor=False) / str(port)


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with some replaced, and rules channel by channel. None takes one out.

    >>> merged({"period": 9, "rules": {"a": {"low": 0}}}, {"period": None, "rules": {"b": {}}})
    {'rules': {'a': {'low': 0}, 'b': {}}}
    """
    result = {**base, **changes}
    if changes.get("rules") is not None:
        rules = {**base.get("rules", {}), **changes["rules"]}
        result["rules"] = {name: rule for name, rule in rules.items() if rule is not None}
    return {key: value for key, value in result.items() if value is not None}


def _check_queries(tables: Any) -> None:
    if not isinstance(tables, list | tuple) or not all(isinstance(t, Mapping) for t in tables):
        raise ValueError("queries must be tables, each under the heading [[queries]]")
    for number, table in enumerate(tables, start=1):
        for key in table:
            if key not in _PER_QUERY:
                raise unknown_setting(f"query {number}", key, _PER_QUERY)
            check(_PER_QUERY[key], table[key], f"query {number}: {key}")
        if "query" not in table:
            raise ValueError(f'query {number} lacks its expression, as in query = "node_load1"')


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
        check(SETTINGS[key], value, f"{place}.{key}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
