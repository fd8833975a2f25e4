"""Jobs overtake each other, checkpoints come between, and a crash may come at any point."""

import asyncio
import contextlib
import dataclasses
import os
import shutil
from collections import defaultdict

import numpy as np
import orjson
import pytest

from stream_dre.readers import Batch
from stream_dre.sidecar import Settings
from stream_dre.sidecar.dispatcher import Dispatcher
from stream_dre.sidecar.storage.record import Record
from stream_dre.sidecar.storage.store import Store

SETTINGS = Settings(events=os.devnull, save_after=0, false_flag_rate=0.05)


def random_record(rng):
    streams = rng.choice(list("pqrstu"), rng.integers(1, 4)).tolist()
    if rng.random() < 0.05:
        return Record(commands=[(streams[0], str(rng.choice(["accept", "delete"])))])
    rows = int(rng.choice([3, 20, 400]))
    batch = Batch(("a",), rng.normal(size=(rows, 1)), None, rng.choice(streams, rows).tolist())
    blamed = rng.choice([None, streams[0]])
    return Record(batches=[batch], rejected=[(blamed, "malformed", 1)] * (rng.random() < 0.3))


def outcome(dispatcher):
    events = defaultdict(list)
    for each in dispatcher.events.recent:
        events[each.stream].append(orjson.loads(each.text) | {"id": None})
    states = {name: monitor.status() for name, monitor in dispatcher.fleet.monitors.items()}
    return states, events, dispatcher.fleet.refused


@contextlib.asynccontextmanager
async def running(folder):
    store = folder and Store(folder)
    dispatcher = Dispatcher(SETTINGS, store)
    dispatcher.restore()
    await dispatcher.apply_settings()
    task = asyncio.create_task(dispatcher.run())
    yield dispatcher
    dispatcher.stop()
    await task
    if store:
        dispatcher.journal.close()
        store.close()


@pytest.mark.parametrize("seed", range(2))
def test_a_crash_after_any_write_gives_the_outcome_of_one_record_at_a_time(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr("stream_dre.sidecar.streams.fleet._SLICE_CELLS", 400)
    monkeypatch.setattr("stream_dre.sidecar.dispatcher._TURN_SECONDS", 0.0005)
    monkeypatch.setattr("stream_dre.sidecar.storage.journal._STEP_BYTES", 1)
    monkeypatch.setattr("stream_dre.sidecar.storage.journal._SHARE_OF_TIME", 0.9)
    monkeypatch.setattr("stream_dre.sidecar.storage.store._PRAGMAS", ["synchronous = OFF"])
    rng = np.random.default_rng(seed)
    records = [random_record(rng) for _ in range(60)]
    crashes = []

    async def one_at_a_time():
        async with running(None) as dispatcher:
            outcomes = {}
            for number, record in enumerate(records, 1):
                await dispatcher.submit(dataclasses.replace(record, opened={}), wants_outcome=True)
                outcomes[number] = orjson.dumps(outcome(dispatcher), option=orjson.OPT_SORT_KEYS)
        return outcomes

    async def all_at_once():
        async with running(tmp_path / "state") as dispatcher:
            save = dispatcher.journal.store.save

            def save_and_copy(*arguments, **changes):
                save(*arguments, **changes)
                if dispatcher.backlog.unfinished() and len(crashes) < 10 and rng.random() < 0.1:
                    copy = shutil.copytree(tmp_path / "state", tmp_path / str(len(crashes)))
                    crashes.append((dispatcher.backlog.last, copy))

            dispatcher.journal.store.save = save_and_copy
            for record in records:
                dispatcher.submit(dataclasses.replace(record, opened={}))
                await asyncio.sleep(0.001 * (rng.random() < 0.5))
        crashes.append((len(records), tmp_path / "state"))

    async def restarted(folder):
        async with running(folder) as dispatcher:
            return orjson.dumps(outcome(dispatcher), option=orjson.OPT_SORT_KEYS)

    expected = asyncio.run(one_at_a_time())
    asyncio.run(all_at_once())
    for last, folder in crashes:
        assert orjson.loads(asyncio.run(restarted(folder))) == orjson.loads(expected[last])
    assert len(crashes) > 1
