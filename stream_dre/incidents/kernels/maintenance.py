"""Whether a row falls in maintenance."""

from stream_dre._numerics.jit import inline
from stream_dre._numerics.records import Floats
from stream_dre.conditioning.kernels.clock import Clock
from stream_dre.incidents.kernels.state import Maintenance

START, END, EVERY = range(3)  # columns of a table of windows, in local seconds


@inline
def follow(maintenance: Maintenance, now: Clock, windows: Floats, local: float) -> None:
    if maintenance.is_new:
        since_start = now.time - maintenance.start
        # A start that was taken from a wrong stamp is as wrong.
        is_known = since_start == since_start and not (now.retracts and since_start < 0)
        maintenance.elapsed = since_start if is_known else 0.0
        maintenance.elapsed_before, maintenance.is_new = maintenance.elapsed, False
    elif maintenance.length:
        if not now.retracts:
            maintenance.elapsed_before = maintenance.elapsed
        maintenance.elapsed = maintenance.elapsed_before + now.pause
    is_declared = 0 <= maintenance.elapsed < maintenance.length
    maintenance.is_on = is_declared or is_scheduled(windows, local)


@inline
def is_scheduled(windows: Floats, local: float) -> bool:
    for window in range(len(windows)):
        since = local - windows[window, START]
        if windows[window, EVERY]:
            since %= windows[window, EVERY]
        if 0 <= since < windows[window, END] - windows[window, START]:
            return True
    return False
