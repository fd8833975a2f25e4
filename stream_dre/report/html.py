"""The templates behind the sidecar's pages, a scan's report and a notebook's cell."""

import base64
import hashlib
import math
import time
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from stream_dre._durations import duration_text
from stream_dre.incidents import Band, Incident
from stream_dre.report import chart, svg
from stream_dre.report.words import counted, is_date, length_text, number_text


def _inline(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


_STYLE, _SCRIPT = _inline("style.css"), _inline("refresh.js")

CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_allowed(_STYLE)}; script-src {_allowed(_SCRIPT)}; "
    "style-src-attr 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)


def render(template: str, **context: Any) -> str:
    """A template filled in. Names stay text, even those that UTF-8 cannot hold."""
    text = _TEMPLATES.get_template(template).render(page=template, **context)
    return text.encode(errors="backslashreplace").decode()


def stream_path(stream: str) -> str:
    """Paths are relative and flat, so that pages work under any prefix and with any name."""
    return "stream?" + urlencode({"name": stream}, errors="replace")


def situation_path(number: int) -> str:
    return f"situation?number={number}"


def incident_path(stream: str, number: int) -> str:
    return "incident?" + urlencode({"stream": stream, "number": number}, errors="replace")


def distance(band: Band) -> float:
    """How far a reading lies outside its usual range, in widths of that range."""
    if not all(map(_is_known, (band.value, band.low, band.high))):
        return 0.0
    beyond, width = max(band.value - band.high, band.low - band.value, 0.0), band.high - band.low
    return beyond and (beyond / width if width else math.inf)


def _is_known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _within(value: float, band: Band) -> str:
    """A band's figure, with enough digits to tell it from the others."""
    figures = list(filter(_is_known, (value, band.value, band.low, band.high)))
    return number_text(value, (max(figures) - min(figures)) / 10)


def _ago(seconds: float | None) -> str:
    if seconds is None or not is_date(seconds) or (age := time.time() - seconds) < -60:
        return ""
    return "just now" if age < 5 else f"{duration_text(round(age))} ago"


def _lasted(incident: Incident) -> str:
    rows = (incident.ended_row or 0) - incident.started_row + 1
    return length_text(rows, incident.started_time, incident.ended_time)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "ago": _ago,
    "counted": counted,
    "duration": duration_text,
    "lasted": _lasted,
    "number": number_text,
    "percent": "{:.0%}".format,
    "severity": lambda incident: number_text(round(incident.severity, 1)),
    "within": _within,
}
_TEMPLATES.tests |= {
    "known": _is_known,
    "outside": distance,
}
_TEMPLATES.globals |= {
    "style": _STYLE,
    "script": _SCRIPT,
    "layout": svg.layout,
    "side": svg.SIDE,
    "incident_path": incident_path,
    "situation_path": situation_path,
    "stream_path": stream_path,
    "colours": {
        "reading": chart.READING,
        "band": chart.BAND,
        "incident": chart.INCIDENT,
        "score": chart.CHANGE,
    },
    "keys": [
        ("reading", chart.READING, 1),
        ("usual range", chart.BAND, 0.35),
        ("incident", chart.INCIDENT, 0.25),
        ("paged", chart.INCIDENT, 1),
    ],
}
