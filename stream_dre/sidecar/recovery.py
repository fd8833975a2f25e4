"""Rebuilds the streams from their checkpoints and the log. It writes nothing."""

import logging
import time
from collections import deque

import orjson

from stream_dre import checkpoint
from stream_dre.monitor import Monitor
from stream_dre.sidecar.events import EventLog, entry
from stream_dre.sidecar.fleet import Fleet
from stream_dre.sidecar.journal import Journal
from stream_dre.sidecar.receipts import Receipts
from stream_dre.sidecar.record import Record
from stream_dre.sidecar.settings import Settings
from stream_dre.sidecar.store import StorageError, Store

log = logging.getLogger(__name__)

_NO_PROGRESS = {"applied": 0, "written_id": 0}


def recover(journal: Journal, fleet: Fleet, events: EventLog, receipts: Receipts) -> None:
    store = journal.store
    progress = store.note("progress", _NO_PROGRESS)
    receipts.update(store.note("receipts", {}))
    covers = _load_checkpoints(store, fleet)
    started = time.perf_counter()

    def pass_progress() -> None:
        # What these records reported was stored when they were first applied.
        deque(fleet.settle(), 0)
        fleet.events.clear()
        fleet.restore_totals(progress)

    last = store.note("dropped", 0)
    if last >= progress["applied"]:
        pass_progress()
    for number, stored in store.log():
        if number != last + 1:
            raise store.damaged(f"record {last + 1} of its log is missing")
        try:
            record = Record.from_bytes(stored)
        except ValueError as error:
            raise store.damaged(f"record {number} of its log: {error}") from None
        last = number
        journal.note_logged(number, len(stored))
        receipts.update(record.receipts)
        if not fleet.can_join(record):
            deque(fleet.settle(), 0)
        _drop_what_is_saved(record, covers, fleet)
        fleet.take(record)
        if number == progress["applied"]:
            pass_progress()
    if last < progress["applied"]:
        raise store.damaged(f"record {last + 1} of its log is missing")
    deque(fleet.settle(), 0)
    fleet.applied = last
    journal.note_settled(time.perf_counter() - started)
    try:
        events.resume(
            [entry(orjson.loads(text)) for _, text in store.events()], progress["written_id"]
        )
    except (ValueError, LookupError):
        raise store.damaged("an event cannot be read") from None


def changed_streams(fleet: Fleet, settings: Settings) -> list[str]:
    """The streams to start afresh. Unless that was asked for, a changed setting is an error."""
    changed = {}
    for name, monitor in fleet.monitors.items():
        wanted = Monitor(**settings.of_stream(name, "detection"))._parameters()
        differences = [
            f"{key} was {value!r} and is now {wanted[key]!r}"
            for key, value in monitor._parameters().items()
            if value != wanted[key]
        ]
        if differences:
            changed[name] = ", ".join(differences)
    if not changed:
        return []
    name, difference = next(iter(changed.items()))
    which = f"stream {name!r}" + (f" and {len(changed) - 1} more" if len(changed) > 1 else "")
    if not settings.relearn:
        raise ValueError(
            f"the settings of {which} differ from those stored in {settings.state_dir}: "
            f"{difference}. Nothing was changed. Put the setting back, or start once with "
            "--relearn to forget what those streams have learnt."
        )
    log.warning("starting %s afresh: %s", which, difference)
    return list(changed)


def _load_checkpoints(store: Store, fleet: Fleet) -> dict[str, int]:
    covers = {}
    for name, number, data in store.checkpoints():
        try:
            fleet.monitors[name] = checkpoint.loads(data)
        except checkpoint.CheckpointError as error:
            raise StorageError(
                f"{store.path}, stream {name!r}: {error}. Nothing was changed."
            ) from None
        covers[name] = number
    return covers


def _drop_what_is_saved(record: Record, covers: dict[str, int], fleet: Fleet) -> None:
    """Leave out the streams whose checkpoints include this record, and those since deleted."""
    names = [*record.streams(), *(name for name, _ in record.commands)]
    done = {
        name
        for name in names
        if covers.get(name, 0) >= record.number
        or (name not in fleet.monitors and name not in record.opened)
    }
    if done:
        record.drop_streams(done)
