"""How every streaming class reads rows, and how compiled kernels are cached."""

import gc
import subprocess
import sys
from decimal import Decimal
from types import FunctionType, ModuleType

import numpy as np
import pandas as pd
import pytest

from stream_dre import ChangeDetector, ImportanceWeighted, Monitor, OutlierDetector
from stream_dre._numerics import jit
from stream_dre._stream import MAX_CHANNELS, StreamEstimator


class Reader(StreamEstimator):
    def _resize(self, width):
        pass

    def row(self, x, grow=True):
        return self._row[0].tolist() if self._read_row(x, grow) else None


def test_names_are_sorted_and_late_ones_are_added():
    reader = Reader()
    assert reader.row({"note": "ok"}) is None
    assert reader.row({"b": 1, "a": True, "note": "ok"}) == [1, 1]
    assert reader.row({"a": Decimal(2), "b": "3.5", "0": np.float32(4)}) == [2, 3.5, 4]
    assert reader.channels == ("a", "b", "0")


@pytest.mark.parametrize("cell", [None, "n/a", [], 10**400, pd.NA, 1j])
def test_what_is_no_number_is_missing(cell):
    reader = Reader()
    reader.row({"a": 1.0, "b": 2.0})
    np.testing.assert_equal(reader.row({"a": cell, "b": 3.0}), [np.nan, 3])


def test_a_different_key_is_not_taken_for_the_only_channel():
    reader = Reader()
    reader.row({"a": 1.0})
    np.testing.assert_equal(reader.row({"b": 2.0}, grow=False), [np.nan])
    np.testing.assert_equal(reader.row({"b": 2.0}), [np.nan, 2])


def test_a_frame_leaves_out_text_and_times():
    frame = pd.DataFrame(
        {"y": [1, 2], "when": pd.to_datetime([0, 1]), "tag": ["p", "q"], "x": ["0.5", "bad"]}
    )
    reader = Reader()
    np.testing.assert_equal(reader._read_rows(frame), [[0.5, 1], [np.nan, 2]])
    assert reader.channels == ("x", "y")


def test_arrays_and_nested_dicts_are_channels_and_text_is_kept_beside_them():
    reader = Reader()
    x = {"at": np.array([[1.0, 2.0]]), "motor": {"rpm": 3, "mode": "auto"}, "tags": (4, None)}
    np.testing.assert_equal(reader.row(x), [1, 2, 3, 4, np.nan])
    assert reader.channels == ("at.0.0", "at.0.1", "motor.rpm", "tags.0", "tags.1")
    assert reader._extras == {"motor.mode": "auto"}
    other = Reader()
    np.testing.assert_equal(other._read_rows(pd.DataFrame([x])), [[1, 2, 3, 4]])
    assert other._batch_extras == [reader._extras]


def test_a_row_that_holds_itself_is_refused():
    x = {}
    x["x"] = x
    with pytest.raises(ValueError, match="nested more than 16"):
        Reader().row(x)


def test_words_get_few_channels_and_many_sensors_get_all():
    rng, words, sensors = np.random.default_rng(0), Reader(), Reader()
    for keys in rng.zipf(1.1, (3000, 10)) % 20_000:
        words.row(x := {f"w{key}": 1 + key % 2 for key in keys.tolist()})
        assert x.keys() == words._extras.keys() | (x.keys() & words._index.keys())
    for key in list(range(300)) * 5:
        sensors.row({key: 20 + key % 7})
    assert (len(words.channels) < 60, len(sensors.channels)) == (True, 300)


def test_masked_cells_are_missing():
    rows = np.ma.masked_equal([[1.0, -999.0], [2.0, 3.0]], -999)
    np.testing.assert_equal(Reader()._read_rows(rows), [[1, np.nan], [2, 3]])


@pytest.mark.parametrize(
    "batch, message",
    [
        (np.zeros((2, 2, 2)), "shape"),
        ([[1, 2], [3]], "equally long"),
        (np.zeros((1, MAX_CHANNELS + 1)), "at most"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than once"),
    ],
)
def test_a_bad_batch_is_named_and_adds_no_channel(batch, message):
    reader = Reader()
    with pytest.raises(ValueError, match=message):
        reader._read_rows(batch)
    assert reader.channels == ()


def test_a_kernel_depends_on_the_files_that_it_imports_indirectly():
    names = {path.name for path in jit._sources(jit._FOLDER / "change/kernels/run.py")}
    assert {"predictor.py", "simd.py", "linalg.py", "jit.py"} <= names


def test_importing_the_package_does_not_load_numba():
    code = "import sys, stream_dre.cli; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_river_measures_a_pipeline_without_walking_into_the_compiler():
    model = ChangeDetector() | ImportanceWeighted()
    model.learn_one({"a": 1.0}, 1.0)
    seen, pending = set(), [model, OutlierDetector(), Monitor()]
    for estimator in pending[1:]:
        estimator.update({"a": 1.0})
    while pending:
        item = pending.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen.add(id(item))
            assert not type(item).__module__.startswith("numba"), type(item)
            pending += gc.get_referents(item)
