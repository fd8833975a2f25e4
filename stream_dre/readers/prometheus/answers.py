"""Prometheus's answers to queries, and the look of its text format."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.readers.batch import InputError

TEXT_FORMAT_REFUSAL = (
    "this is Prometheus's text format, which holds one scrape and no history: "
    "let Prometheus scrape it, and read it from there with --prometheus URL --query EXPR"
)

_METADATA = re.compile(r"# TYPE \S+ (?:counter|gauge|histogram|summary|untyped|unknown|info)\s*$")
_SAMPLE = re.compile(
    r'([a-zA-Z_:][\w:]*+)(\{(?:\w+=".*)?\})? +(?:[-+.\d][-+.\deE]*+|NaN|[-+]?Inf)(?: -?\d+)?\s*$'
)
# The last two are VictoriaMetrics's.
_ANSWER_KEYS = {"status", "data", "errorType", "error", "warnings", "infos", "isPartial", "stats"}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Series(NamedTuple):
    labels: dict[str, str]
    times: Floats
    values: Floats


def is_answer(document: Any) -> bool:
    """Whether a JSON document is an answer of Prometheus's query API."""
    if type(document) is not dict or "status" not in document or document.keys() - _ANSWER_KEYS:
        return False
    data = document.get("data")
    is_error = document["status"] == "error" and "errorType" in document
    return is_error or (type(data) is dict and "resultType" in data)


def read_answer(answer: Mapping[str, Any]) -> list[Series]:
    """The series of a matrix, a vector or a scalar. NaN and infinities stay as they are.

    >>> result = [{"metric": {"job": "pump"}, "values": [[60, "1.5"], [120, "NaN"]]}]
    >>> read_answer({"status": "success", "data": {"resultType": "matrix", "result": result}})
    [Series(labels={'job': 'pump'}, times=array([ 60., 120.]), values=array([1.5, nan]))]
    """
    if answer.get("status") != "success":
        cause = f"{answer.get('errorType', 'error')}: {answer.get('error', 'no cause given')}"
        raise InputError(f"Prometheus answered {cause:.300}")
    try:
        kind, result = answer["data"]["resultType"], answer["data"]["result"]
        if kind == "scalar":
            return [_series({}, [result])]
        found = [
            _series(each["metric"], each["values"] if "values" in each else [each["value"]])
            for each in (result if kind != "string" else ())
            if "values" in each or "value" in each
        ]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"Prometheus's answer is not in its usual form: {error!r:.100}") from None
    if result and not found:
        raise InputError(
            "Prometheus's answer holds text or native histograms, and no numbers: "
            "ask for numbers, as histogram_quantile() gives"
        )
    return found


def _series(labels: Mapping[str, Any], points: Sequence[Any]) -> Series:
    times = np.array([float(time) for time, _ in points])
    values = np.array([float(value) for _, value in points])
    return Series({key: str(value) for key, value in labels.items()}, times, values)


def series_name(labels: Mapping[str, str]) -> str:
    """A series as Prometheus spells it.

    >>> series_name({"job": "pump", "__name__": "flow", "instance": "a:9100"})
    'flow{instance="a:9100",job="pump"}'
    """
    name = labels.get("__name__", "")
    pairs = ",".join(
        f'{key}="{value.translate(_ESCAPES)}"'
        for key, value in sorted(labels.items())
        if key != "__name__"
    )
    return name if name and not pairs else f"{name}{{{pairs}}}"


def is_text_format(lines: Sequence[str], final: bool) -> bool:
    """Whether these first lines are what an exporter serves at /metrics."""
    if any(map(_METADATA.match, lines)):
        return True
    samples = [_SAMPLE.match(line) for line in lines if line.strip() and line[:1] != "#"]
    found = [sample for sample in samples if sample]
    if not found or len(found) < len(samples):
        return False
    # With no labels to show it, a table of a word and a number differs in repeating its words.
    all_differ = len({sample[1] for sample in found}) == len(found) and (final or len(found) > 3)
    return all_differ or any(sample[2] for sample in found)
