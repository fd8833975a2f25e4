"""A waveform's new shape beside its usual one."""

from collections.abc import Hashable, Mapping

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre.incidents import Incident
from stream_dre.report.chart import BAND, INCIDENT, Chart, Curve, Panel
from stream_dre.report.picture import Shapes

_CYCLES, _FEWEST_READINGS = 4, 256
# A first peak of the autocorrelation that is this near the highest gives the cycle.
_NEARLY_HIGHEST = 0.7


def excerpts(usual: Floats, new: Floats) -> Shapes:
    """A few cycles from the end of `new`, and from the end of `usual` in step with them.

    >>> wave = np.sin(np.arange(2000) * np.pi / 50)
    >>> len(excerpts(wave, np.sign(wave)).new)
    400
    """
    period = max(_period(usual), _period(new))
    new = new[-max(_CYCLES * period, _FEWEST_READINGS) :]
    # A wider search would pick the part that hides the difference best.
    usual = usual[-len(new) - period :]
    # Cycles differ in length, so it is the first ones that are put in step.
    first = new[: period + 1]
    fits = np.correlate(usual - usual.mean(), first - first.mean())
    start = fits[: len(usual) - len(new) + 1].argmax()
    return Shapes(usual[start : start + len(new)].copy(), new.copy())


def side_by_side(
    shapes: Shapes, incident: Incident, units: Mapping[Hashable, str]
) -> tuple[Chart, Chart]:
    """Two charts on one scale, whose x counts readings."""
    x = np.arange(float(len(shapes.new)))
    usual = Curve.line("usual shape", x, shapes.usual, BAND)
    new = Curve.line("new shape", x, shapes.new, INCIDENT)
    [name], scale = incident.channels, Panel("", [usual, new]).limits
    title = f"{name} ({units[name]})" if units.get(name) else str(name)
    left = Panel(f"{title}: its usual shape", [usual], y_range=scale)
    right = Panel(f"{title}: in incident {incident.number}", [new], y_range=scale)
    return Chart([left], is_timed=False), Chart([right], is_timed=False)


def _period(readings: Floats) -> int:
    """In readings, or 0 if they do not repeat."""
    centred = readings - readings.mean()
    sums = np.correlate(centred, centred, "full")[len(centred) - 1 :]
    sums[: np.argmax(sums <= 0)] = 0
    is_peak = (sums[:-1] > sums[1:]) & (sums[:-1] > _NEARLY_HIGHEST * sums.max())
    return int(is_peak.argmax())
