"""The dashboard of one stream."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from grafana.source.panels import DATASOURCE, STREAM_UID, board, finish, graph, number


def _of(metric):
    return f'stream_dre_{metric}{{stream="$stream"}}'


def _peak(metric):
    return f"max_over_time({_of(metric)}[$__rate_interval])"


def _rate(counter):
    return f"rate({_of(counter + '_total')}[$__rate_interval])"


def _score(kind, about):
    lines = {
        "peak": _peak(f"{kind}_score_peak"),
        "latest": _of(f"{kind}_score"),
        "threshold": _of(f"{kind}_threshold"),
    }
    return graph(f"{kind.capitalize()} score", about, lines)


def _total(title, counter):
    return number(title, "Since the stream began.", f"sum({_of(counter + '_total')})")


DETECTION = (
    number(
        "State",
        "No change can be raised while the stream is warming up.",
        _of("warming_up"),
        words={0: "Watching", 1: "Warming up"},
    ),
    number(
        "Last sample",
        "When the latest row arrived.",
        f"1000 * {_of('last_sample_timestamp_seconds')}",
        unit="dateTimeFromNow",
    ),
    number(
        "Last change",
        "When a change was last found.",
        f"1000 * {_of('last_change_timestamp_seconds')}",
        unit="dateTimeFromNow",
        words={0: "Never"},
    ),
    _total("Changes", "changes"),
    _total("Outliers", "outliers"),
    _total("Rejected", "rejected"),
    _score("change", "The divergence of recent rows from the reference, over the alarm level."),
    graph(
        "Channel shares",
        "How much of the change score each channel makes.",
        {"{{channel}}": _of("channel_share")},
        unit="percentunit",
        stacked=True,
    ),
    _score("outlier", "A score of 3 is as rare as one clean row in 1,000."),
    graph(
        "Outlier share",
        "Flagged rows among those watched.",
        {"outliers": f"{_rate('outliers')} / ({_rate('samples')} > 0)"},
        unit="percentunit",
    ),
    graph(
        "Rows a second",
        "Rows watched, and gaps in their timestamps.",
        {"rows": _rate("samples"), "gaps": _rate("gaps")},
    ),
    graph(
        "Bad input a second",
        "Rejected rows, and cells that were read as missing.",
        {"rows: {{reason}}": _rate("rejected"), "cells: {{reason}}": _rate("blanked_cells")},
    ),
)

MODEL = (
    graph(
        "Forgetting against weighting: error",
        "Forgetting wins when the relation changes, weighting when only the inputs move.",
        {"{{side}}": _of("regressor_error")},
    ),
    graph(
        "Forgetting against weighting: weight",
        "Each side's share of the prediction.",
        {"{{side}}": _of("regressor_weight")},
        unit="percentunit",
        stacked=True,
    ),
    graph(
        "Model error",
        "On recent labels, as usual, and as estimated for the present inputs before their labels.",
        {"{{kind}}": _of("model_error")},
        span=6,
    ),
    graph("Prediction", "The latest prediction.", {"prediction": _of("prediction")}, span=6),
    graph(
        "Effective sample size",
        "A small one means that few labelled rows resemble the present inputs.",
        {"rows": _of("effective_sample_size")},
        span=6,
    ),
    graph(
        "What moved",
        "The inputs, the relation between inputs and target, or neither.",
        {"{{diagnosis}}": _of("shift")},
        span=6,
        stacked=True,
    ),
)


def build():
    one = (
        board("stream-dre: stream", STREAM_UID)
        .with_variable(
            dashboard.QueryVariable("stream")
            .label("Stream")
            .datasource(DATASOURCE)
            .query("label_values(stream_dre_samples_total, stream)")
            .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
            .sort(models.VariableSort.NATURAL_ASC)
        )
        .annotation(
            dashboard.AnnotationQuery()
            .name("Changes")
            .datasource(DATASOURCE)
            .enable(True)
            .icon_color("red")
            .expr(f"1000 * {_of('last_change_timestamp_seconds')} > 0")
            .use_value_for_time(True)
            .title_format("Change")
            .text_format("{{stream}}")
        )
    )
    for identifier, panel in enumerate((*DETECTION, *MODEL), start=1):
        if panel is MODEL[0]:
            one.with_row(dashboard.Row("Model, for a stream with a target").id(100))
        one.with_panel(panel.id(identifier))
    return finish(one)
