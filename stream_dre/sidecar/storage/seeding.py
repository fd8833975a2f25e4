"""Leaves what a scan has learnt in a state folder, for a sidecar to start from."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from stream_dre.sidecar.storage.receipts import Receipts
from stream_dre.sidecar.storage.recovery import records
from stream_dre.sidecar.storage.store import Saved, Store
from stream_dre.sidecar.streams.admission import BAD_NAME, is_stream_name


def seed(
    folder: str | os.PathLike[str],
    checkpoints: Mapping[str, bytes],
    receipts: Mapping[str, Mapping[str, Any]] | None = None,
) -> None:
    """Add streams to a new or existing folder, with what their source must remember.

    Streams that an earlier call left are replaced, but none that a sidecar has since given rows.
    """
    for name in checkpoints:
        if not is_stream_name(name):
            raise ValueError(f"stream {name[:80]!r}: {BAD_NAME}")
    with contextlib.closing(Store(folder)) as store:
        # A sidecar's own checkpoints cover at least its first record.
        served = {each.stream for each in store.streams() if each.covers}
        for record, _ in records(store):
            served.update(record.streams())
        if taken := served & checkpoints.keys():
            raise ValueError(
                f"{folder} already holds what a sidecar has learnt of the stream {min(taken)!r}: "
                "choose another folder, or delete that stream first"
            )
        if checkpoints:
            known = Receipts()
            known.update(store.note("receipts", {}))
            known.update(receipts or {})
            streams = (Saved(name, 0, data) for name, data in checkpoints.items())
            store.save({"receipts": known.dump()}, streams=streams)
