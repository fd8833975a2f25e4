"""Gathers settings from flags, the environment and a TOML file, in that order of precedence."""

import argparse
import csv
import difflib
import logging
import re
import tomllib
from collections.abc import Mapping
from dataclasses import Field
from pathlib import Path
from typing import Any

from stream_dre.sidecar.settings import SETTINGS, Settings, unknown_setting, wrong_kind

log = logging.getLogger(__name__)

_PREFIX = "STREAM_DRE_"
_VARIABLES = {_PREFIX + name.upper(): name for name in [*SETTINGS, "config"]}
# Kubernetes sets these in every pod that lives beside a service called stream-dre.
_SERVICE_LINK = re.compile(r"\w+_SERVICE_(HOST|PORT)\w*=|\w+_PORT_\d+_|\w+_PORT=tcp://")
_SWITCHES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_TITLES = {"lines": "standard input and growing files"}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="TOML file of settings")
    groups: dict[str, Any] = {}
    for name, setting in SETTINGS.items():
        rules = setting.metadata
        title = _TITLES.get(rules["group"], rules["group"])
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        details: dict[str, Any] = {"help": rules["help"], "default": None}
        if rules["kind"] is bool:
            details["action"] = "store_true"
        else:
            details["action"] = "append" if rules.get("many") else "store"
            details["choices"] = rules.get("choices")
            details["help"] += f" (default: {setting.default})" if setting.default else ""
        groups[title].add_argument(_flag(name), **details)


def gather(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """Settings from parsed flags, in which None means not given, and environment variables."""
    chosen = _from_environment(environment)
    path = flags.get("config") or chosen.get("config")
    chosen.pop("config", None)
    for name, setting in SETTINGS.items():
        if (given := flags.get(name)) is not None:
            text = ",".join(given) if isinstance(given, list) else str(given)
            chosen[name] = _from_text(setting, text, _flag(name))
    return Settings(**{**(_from_file(Path(path)) if path else {}), **chosen})


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    for key, value in table.items():
        if key not in SETTINGS and key != "streams":
            raise unknown_setting(str(path), key, [*SETTINGS, "streams"])
        if key == "stream" and isinstance(value, dict):
            raise ValueError(f"{path}: tables of streams are called [streams.NAME]")
        if key != "streams" and isinstance(value, dict):
            raise ValueError(f"{path}: {key} is not a table; only [streams.NAME] are")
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
            chosen[name] = text if name == "config" else _from_text(SETTINGS[name], text, variable)
    return chosen


def _from_text(setting: Field[Any], text: str, place: str) -> Any:
    kind = setting.metadata["kind"]
    try:
        if setting.metadata.get("many"):
            items = (
                []
                if kind is float and text == "none"
                else next(csv.reader([text], skipinitialspace=True))
            )
            return [kind(item.strip()) for item in items if item.strip()]
        return _SWITCHES[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise wrong_kind(setting, text, place) from None
