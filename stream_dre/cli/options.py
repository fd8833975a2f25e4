"""What the commands share: the flags of the settings, the layout of `--help`, and error lines."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from stream_dre.sidecar.settings.groups import FIELDS, GROUPS
from stream_dre.sidecar.settings.layers import flag_of
from stream_dre.sidecar.settings.values import spelling_of

PICTURE_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")

format_option = click.option(
    "--format",
    type=click.Choice(["csv", "json", "jsonl", "influx"]),
    help="the format of text input (default: detected)",
)
all_option = click.option(
    "--all", "all_events", is_flag=True, help="list and draw changes and outliers too"
)


def config_option(**details: Any) -> Callable[[Any], Any]:
    path = click.Path(path_type=Path)
    return click.option("--config", type=path, help="TOML file of settings", **details)


class SettingFlag(click.Option):
    """The flag of a setting. Its value is the texts that were given, which `gather` checks."""

    def __init__(self, name: str) -> None:
        field = FIELDS[name]
        self.heading = next(title for title, group in GROUPS.items() if name in group.model_fields)
        default = f" (default: {field.default})" if field.default else ""
        if field.annotation is bool:
            details: dict[str, Any] = {"is_flag": True, "callback": _switch_as_text}
        else:
            details = {"multiple": True, "metavar": spelling_of(name, field).metavar}
        super().__init__([flag_of(name)], help=f"{field.description}{default}", **details)


def _switch_as_text(context: click.Context, flag: click.Parameter, is_on: bool) -> tuple[str, ...]:
    return ("true",) if is_on else ()


class Command(click.Command):
    """A command that also has the flags of some `settings`, each listed under its heading."""

    def __init__(self, *arguments: Any, settings: Iterable[str], **details: Any) -> None:
        super().__init__(*arguments, **details)
        self.params += map(SettingFlag, settings)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for option in self.get_params(context):
            if isinstance(option, click.Option) and (row := option.get_help_record(context)):
                sections[getattr(option, "heading", "options")].append(row)
        for heading, rows in sections.items():
            with formatter.section(heading[0].upper() + heading[1:]):
                formatter.write_dl(rows)


class OutputFile(click.ParamType):
    """Checks now what would otherwise fail after the whole scan, or overwrite an input."""

    def __init__(self, *endings: str) -> None:
        self.name, self._endings = "file", endings

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        path = Path(value)
        if path.suffix.lower() not in self._endings:
            self.fail(f"{value} must end in {', '.join(self._endings)}", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"there is no folder {path.parent}", param, ctx)
        return path


def error_line(error: Exception) -> str:
    """What the user is told about a bad option, input or file."""
    cause = str(error)
    if isinstance(error, click.ClickException):
        cause = error.format_message()
    elif isinstance(error, OSError) and error.filename and error.strerror:
        cause = f"{error.filename}: {error.strerror}"
    return f"stream-dre: error: {cause}"
