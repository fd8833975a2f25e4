"""Gathers settings from flags, the environment and a TOML file, in that order of precedence.

Each layer is checked by itself, so that a mistake is reported under the name that was typed.
"""

import difflib
import functools
import logging
import os
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_settings import EnvSettingsSource

from stream_dre.sidecar.settings.groups import FIELDS
from stream_dre.sidecar.settings.merging import merged
from stream_dre.sidecar.settings.mistakes import mistake, no_such_setting
from stream_dre.sidecar.settings.schema import VARIABLE_PREFIX, Settings, checked
from stream_dre.sidecar.settings.values import spelling_of

log = logging.getLogger(__name__)

# Kubernetes sets these in every pod that lives beside a service called stream-dre.
_SERVICE_LINK = re.compile(r"\w+_SERVICE_(HOST|PORT)\w*=|\w+_PORT_\d+_|\w+_PORT=tcp://")
# This is difflib's ratio for a name of four letters, of which one is wrong.
_TYPO_SIMILARITY = 0.75


def gather(
    flags: Mapping[str, Sequence[str]], config: Path | None = None, variables: Collection[str] = ()
) -> Settings:
    """`flags` has the texts given for each setting. Only the `variables` named are read."""
    layers = [
        _from_file(config) if config else {},
        _from_environment(variables),
        {name: _from_text(name, texts, flag_of(name)) for name, texts in flags.items() if texts},
    ]
    return Settings(**functools.reduce(_overlaid, layers))


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return VARIABLE_PREFIX + name.upper()


def _overlaid(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Where state is kept is one choice, though it has two keys. So is what to query."""
    if "query" in upper:
        upper = {"queries": None} | upper
    if upper.get("in_memory") or "state_dir" in upper:
        upper = {"in_memory": None, "state_dir": None} | upper
    return merged(lower, upper)


def _from_text(name: str, texts: Sequence[str], place: str) -> Any:
    parse = spelling_of(name, FIELDS[name]).parse
    try:
        value = parse(texts) if parse else texts[-1]
    except ValueError as error:
        raise mistake(place, error) from None
    return checked(name, value, place, strict=False)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    for key, value in table.items():
        if key not in Settings.model_fields:
            raise ValueError(f"{path}: {no_such_setting(key, Settings.model_fields)}")
        if key == "stream" and isinstance(value, dict):
            raise ValueError(f"{path}: tables of streams are called [streams.NAME]")
        if key not in ("streams", "rules", "queries") and isinstance(value, dict):
            raise ValueError(
                f"{path}: {key} is not a table; only [streams.NAME] and [rules.CHANNEL] are"
            )
    try:
        return {key: checked(key, value) for key, value in table.items()}
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _from_environment(names: Collection[str]) -> dict[str, Any]:
    _check_spelling(names)
    return {
        name: _from_text(name, [str(text)], variable_of(name))
        for name, text in EnvSettingsSource(Settings)().items()
        if name in names and not _SERVICE_LINK.match(f"{variable_of(name)}={text}")
    }


def _check_spelling(names: Collection[str]) -> None:
    """A variable that is nearly one of these is a typo. Any other may be for another program."""
    known = [variable_of(name) for name in [*FIELDS, "config"]]
    for variable, text in os.environ.items():
        is_unknown = variable.startswith(VARIABLE_PREFIX) and variable not in known
        if is_unknown and not _SERVICE_LINK.match(f"{variable}={text}"):
            name = variable.removeprefix(VARIABLE_PREFIX).lower()
            if difflib.get_close_matches(name, names, cutoff=_TYPO_SIMILARITY):
                raise ValueError(f"environment: {no_such_setting(variable, known)}")
            log.info("environment: %s is not a setting, and is ignored", variable)
