"""An incident's picture, for its page and its notification."""

from stream_dre.monitor import Monitor
from stream_dre.report.chart import Chart, chart_of
from stream_dre.report.words import Clock


def close_up(monitor: Monitor, number: int) -> Chart | None:
    if not (incidents := [each for each in monitor.incidents if each.number == number]):
        return None
    return chart_of(monitor.picture(number), incidents, monitor.units, Clock(monitor.timezone))
