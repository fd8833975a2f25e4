"""One stream during a scan: its monitor, and what is kept for its picture and summary."""

import math
from dataclasses import dataclass

import numpy as np

from stream_dre.cli.scanning.explain import Explainer
from stream_dre.cli.scanning.job import Job, Record
from stream_dre.monitor import Monitor
from stream_dre.plot import Trace
from stream_dre.readers import Batch
from stream_dre.readers.batch import Floats


@dataclass
class Outcome:
    stream: str | None
    status: Record
    trace: Trace | None


class Watch:
    def __init__(self, stream: str | None, job: Job) -> None:
        self._stream = stream
        self._job = job
        self._monitor = Monitor(**job.settings)
        self._trace = Trace() if job.plot else None
        self._explainer = Explainer(job.options.target) if job.explain else None
        self._errors = _Errors()

    def feed(self, batch: Batch) -> list[Record]:
        first_row = self._monitor.rows
        report = self._monitor.update_many(batch.values, batch.names, batch.times)
        records = [event.to_dict(float) for event in report.events]
        if self._trace is not None:
            self._trace.add(batch.names, batch.values, batch.times, report)
        if report.predictions is not None:
            records += self._judge_predictions(batch, report.predictions, first_row)
            records.sort(key=lambda record: record["row"])
        if self._explainer is not None:
            records = self._explainer.feed(batch, records)
        return self._named(records)

    def finish(self) -> tuple[list[Record], Outcome]:
        records = self._explainer.finish() if self._explainer else []
        status = self._monitor.status()
        if status["model"]:
            status["model"] |= self._errors.figures()
        return self._named(records), Outcome(self._stream, status, self._trace)

    def _named(self, records: list[Record]) -> list[Record]:
        if self._stream is not None:
            for record in records:
                record["stream"] = self._stream
        return records

    def _judge_predictions(self, batch: Batch, predictions: Floats, first_row: int) -> list[Record]:
        target = self._job.options.target
        labels = np.full(len(batch), np.nan)
        if target in batch.names:
            labels = batch.values[:, batch.names.index(target)]
        self._errors.add(labels, predictions)
        if not (self._job.predictions and self._monitor.tally.labels):
            return []
        wanted = np.isnan(labels) & np.isfinite(predictions) & self._errors.after_a_label
        times = np.full(len(batch), np.nan) if batch.times is None else batch.times
        return [
            {
                "event": "prediction",
                "row": first_row + row,
                "time": None if math.isnan(times[row]) else float(times[row]),
                "value": float(predictions[row]),
            }
            for row in np.flatnonzero(wanted).tolist()
        ]


class _Errors:
    """The error of the predictions, beside that of simply repeating the last label."""

    def __init__(self) -> None:
        self.after_a_label = np.zeros(0, bool)
        self._last_label = math.nan
        self._count = 0
        self._squares = np.zeros(2)

    def add(self, labels: Floats, predictions: Floats) -> None:
        labelled = np.abs(labels) < 1e100
        self.after_a_label = np.maximum.accumulate(labelled) | math.isfinite(self._last_label)
        known = np.concatenate([[self._last_label], labels[labelled]])
        errors = np.column_stack([known[1:] - predictions[labelled], np.diff(known)])
        errors = errors[np.isfinite(errors).all(axis=1)]
        self._count += len(errors)
        self._squares += (errors * errors).sum(axis=0)
        self._last_label = known[-1]

    def figures(self) -> Record:
        error, naive = np.sqrt(self._squares / self._count).tolist() if self._count else [None] * 2
        return {"error": error, "last_label_error": naive}
