"""Gathers settings from flags, the environment and a TOML file, in that order of precedence."""

import argparse
import difflib
import logging
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stream_dre.sidecar.settings import SETTINGS, Settings
from stream_dre.sidecar.values import from_text, unknown_setting

log = logging.getLogger(__name__)

_PREFIX = "STREAM_DRE_"
_VARIABLES = {_PREFIX + name.upper(): name for name in [*SETTINGS, "config"]}
# Kubernetes sets these in every pod that lives beside a service called stream-dre.
_SERVICE_LINK = re.compile(r"\w+_SERVICE_(HOST|PORT)\w*=|\w+_PORT_\d+_|\w+_PORT=tcp://")
_TITLES = {"lines": "standard input and growing files"}


def add_flags(parser: argparse.ArgumentParser, names: Iterable[str] = SETTINGS) -> None:
    parser.add_argument("--config", metavar="FILE", help="TOML file of settings")
    groups: dict[str, Any] = {}
    for name in names:
        setting = SETTINGS[name]
        rules = setting.metadata
        title = _TITLES.get(rules["group"], rules["group"])
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        details: dict[str, Any] = {"help": rules["help"], "default": None}
        if rules["kind"] is bool:
            details["action"] = "store_true"
        else:
            details["action"] = "append" if rules.get("many") or rules["kind"] is dict else "store"
            details["choices"] = rules.get("choices")
            details["help"] += f" (default: {setting.default})" if setting.default else ""
        groups[title].add_argument(_flag(name), **details)


def gather(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """Settings from parsed flags, in which None means not given, and environment variables."""
    chosen = _from_environment(environment)
    path = flags.get("config") or chosen.get("config")
    chosen.pop("config", None)
    from_flags = {}
    for name, setting in SETTINGS.items():
        if (given := flags.get(name)) is not None:
            text = given if isinstance(given, list) else str(given)
            from_flags[name] = from_text(setting, text, _flag(name))
    chosen = _overlaid(_overlaid(_from_file(Path(path)) if path else {}, chosen), from_flags)
    return Settings(**chosen)


def _overlaid(lower: dict[str, Any], higher: dict[str, Any]) -> dict[str, Any]:
    """Where state is kept is one choice, though it has two keys. So is what to query."""
    if "query" in higher:
        lower = lower | {"queries": ()}
    if higher.get("in_memory") or "state_dir" in higher:
        lower = {key: lower[key] for key in lower.keys() - {"in_memory", "state_dir"}}
    return lower | higher


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    for key, value in table.items():
        if key not in SETTINGS and key not in ("streams", "queries"):
            raise unknown_setting(str(path), key, [*SETTINGS, "streams", "queries"])
        if key == "stream" and isinstance(value, dict):
            raise ValueError(f"{path}: tables of streams are called [streams.NAME]")
        if key not in ("streams", "rules", "queries") and isinstance(value, dict):
            raise ValueError(
                f"{path}: {key} is not a table; only [streams.NAME] and [rules.CHANNEL] are"
            )
    return table


def _from_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    for variable, text in environment.items():
        if not variable.startswith(_PREFIX) or _SERVICE_LINK.match(f"{variable}={text}"):
            continue
        if (name := _VARIABLES.get(variable)) is None:
            error = unknown_setting("environment", variable, _VARIABLES)
            stem = variable.removeprefix(_PREFIX).lower()
            if difflib.get_close_matches(stem, _VARIABLES.values(), cutoff=0.75):
                raise error
            log.warning("environment: %s is not a setting, and is ignored", variable)
        elif text:
            chosen[name] = text if name == "config" else from_text(SETTINGS[name], text, variable)
    return chosen
