"""A group of peers during a scan."""

from collections.abc import Iterator

import numpy as np

from stream_dre import checkpoint
from stream_dre._durations import HOUR
from stream_dre.cli.scanning.job import Job, Record
from stream_dre.cli.scanning.situations import News
from stream_dre.cli.scanning.watch import Outcome, Watch
from stream_dre.fleet import peers
from stream_dre.fleet.departures import Departures
from stream_dre.readers import Batch

Runs = list[tuple[str, Batch]]


class Replicas:
    def __init__(self, job: Job) -> None:
        self.watches: dict[str, Watch] = {}
        self.retired: list[Outcome] = []
        self._job = job
        self._departures = Departures()

    def feed(self, runs: Runs) -> list[Record]:
        records = []
        for stretch in self._between_arrivals(runs):
            self._welcome(stretch)
            for stream, rows in stretch:
                records += self.watches[stream].feed(rows)
            records += (News([event]).of(name) for name, event in self._departures.review())
        # In a file that is sorted by stream, one that has rows here may have more to come.
        return records + self.retire(self.watches.keys() - dict(runs).keys())

    def retire(self, candidates: set[str]) -> list[Record]:
        """Finish with those of these members that the others have left behind."""
        monitors = {name: watch.monitor for name, watch in self.watches.items()}
        records = []
        for name in peers.leavers(monitors, candidates & peers.left_behind(monitors)):
            ends = self._departures.remove(name, monitors[name].stream_time or 0.0)
            last_records, outcome = self.watches.pop(name).retire(ends)
            records += last_records
            self.retired.append(outcome)
        return records

    def _between_arrivals(self, runs: Runs) -> Iterator[Runs]:
        """The rows, cut at each hour in which a member arrives, so that none sees its future."""
        firsts = {name: _first_time(rows) for name, rows in runs[::-1] if name not in self.watches}
        cuts = np.unique([time // HOUR * HOUR for time in firsts.values() if np.isfinite(time)])
        stretches: list[Runs] = [[] for _ in range(len(cuts) + 1)]
        reached: dict[str, int] = {}
        for name, rows in runs:
            times = np.full(len(rows), np.nan) if rows.times is None else rows.times
            places = cuts.searchsorted(
                np.where(np.isnan(times), firsts.get(name, 0), times), "right"
            )
            # A stream's rows keep their order, even where its clock steps back.
            places = np.maximum.accumulate(places.clip(reached.get(name, 0)))
            reached[name] = places[-1]
            for place in np.unique(places).tolist():
                stretches[place].append((name, rows.take(np.flatnonzero(places == place))))
        return filter(None, stretches)

    def _welcome(self, runs: Runs) -> None:
        members = [watch.monitor for watch in self.watches.values() if watch.monitor.rows]
        for name, rows in runs:
            if name not in self.watches:
                monitor = self._job.new_monitor(name)
                if model := peers.model_among(members, _first_time(rows), rows.names):
                    monitor = peers.successor(checkpoint.dumps(model), monitor)
                self.watches[name] = Watch(name, self._job, monitor, self._departures)


def _first_time(rows: Batch) -> float:
    return np.nan if rows.times is None else float(np.fmin.reduce(rows.times))
