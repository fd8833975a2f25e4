"""Change detectors as functions from an array to the rows at which they alarm."""

import numpy as np
from river import drift

from stream_dre import ChangeDetector


def ours(**settings):
    def alarms(values):
        return [c.detected_at for c in ChangeDetector(**settings).update_many(values).changes]

    return alarms


def on_each_channel(make):
    def alarms(values):
        rows = set()
        for column in np.asarray(values, float).T.tolist():
            detector = make()
            for row, value in enumerate(column):
                if value == value:
                    detector.update(value)
                    if detector.drift_detected:
                        rows.add(row)
        return sorted(rows)

    return alarms


def feed_adwins(names, dicts):
    """The peer in speed: one ADWIN a channel, with its flag read on each row."""
    detectors, alarms = [(name, drift.ADWIN()) for name in names], 0
    for row in dicts:
        for name, detector in detectors:
            detector.update(row[name])
            alarms += detector.drift_detected


def timer(every):
    return lambda values: list(range(every, len(values), every))


adwin = on_each_channel(drift.ADWIN)
page_hinkley = on_each_channel(drift.PageHinkley)
