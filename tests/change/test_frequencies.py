"""Categories, missing readings, sparse keys and nested values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.inputs import CASES, changes, country, identifiers, missing, stream, words
from stream_dre import ChangeDetector, Monitor
from stream_dre.change.frequencies import Frequencies
from stream_dre.change.kernels.frequencies import BLOCK

SHARES = country([0.5, 0.4, 0.1], [0.2, 0.3, 0.5])


@pytest.mark.parametrize("case", [c for c in CASES if CASES[c][1] not in (None, "vector")])
def test_a_change_is_one_event_that_names_its_input(case):
    make, name = CASES[case]
    (change,) = changes(stream(make, seed=0, length=2400, change_at=1500))
    assert 1500 <= change.detected_at < 1700
    assert abs(change.started_at - 1500) < 100
    assert change.channels[0].startswith(name)


def test_the_summary_gives_the_shares():
    (change,) = changes(
        [{"plan": "free" if row < 320 or row % 2 else "paid"} for row in range(999)]
    )
    assert "plan is paid in 50% of rows, up from 0%" in change.summary
    assert (change.channels, change.started_at) == (("plan",), 320)


@pytest.mark.nojit
@pytest.mark.parametrize("seed", range(3))
def test_the_evidence_is_the_two_sample_likelihood_ratio(seed):
    lost = np.random.default_rng(seed).random(13 * BLOCK) < np.repeat([0.05, 0.5], [9 * BLOCK, 128])
    lost[0], lost[1:] = False, lost[1:] & ~lost[:-1]  # with no runs, nothing is discounted
    rows = np.where(lost, np.nan, 1.0)[:, None]
    frequencies = Frequencies(2048, fixed=False)
    frequencies.configure(1e12)
    frequencies.widen(rows[:1].copy(), ["a"])
    frequencies.update_many(rows, None, ["a"])
    item = frequencies.gaps.items[0]
    before, after = np.split(lost[BLOCK:], [-int(item["span"]) * BLOCK])
    table = [[part.sum(), (~part).sum()] for part in (before, after)]
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert item["score"] * frequencies.gaps.test["level"][0] == pytest.approx(g / 2, rel=1e-4)


@pytest.mark.parametrize("dwell", [1, 20])
def test_a_steady_category_raises_nothing(dwell):
    rng = np.random.default_rng(0)
    codes = np.cumsum(rng.integers(0, 5, 20_000) * (rng.random(20_000) < 1 / dwell)) % 5
    assert not ChangeDetector().update_many(pd.DataFrame({"mode": [*"abcde"]}).iloc[codes]).changes


def test_a_short_dropout_is_no_change_and_a_lasting_one_is():
    rows = np.random.default_rng(0).normal(size=(4000, 2))
    rows[1000:1060, 0] = rows[3000:, 1] = np.nan
    (change,) = ChangeDetector().update_many(rows).changes
    assert (change.channels, 3000 < change.detected_at < 3200) == ((1,), True)


def test_identifiers_are_left_out_and_listed():
    detector = ChangeDetector()
    assert not detector.update_many(pd.DataFrame(stream(identifiers, 0, 1000))).changes
    assert detector.left_out == {"request": "identifier", "note": "identifier"}


def test_an_identifier_that_happens_to_be_digits_is_no_reading_but_a_recovered_sensor_is():
    codes = [f"{code:x}" for code in np.random.default_rng(0).integers(1 << 32, size=1000)]
    rows = [{"id": code, "flow": f"E{i % 3}x" if i < 50 else i % 7} for i, code in enumerate(codes)]
    assert any(row["id"].isdigit() for row in rows)
    by_row, by_frame, monitor = ChangeDetector(), ChangeDetector(), Monitor()
    for row in rows:
        by_row.update(row)
    by_frame.update_many(pd.DataFrame(rows))
    monitor.update_many(pd.DataFrame(rows))
    for watcher in (by_row, by_frame, monitor):
        assert (watcher.channels, watcher.left_out) == (("flow",), {"id": "identifier"})


def test_memory_stops_growing_with_the_vocabulary():
    detector, sizes = ChangeDetector(), []
    for seed in range(2):
        for row in stream(words, seed, 2000, 2000):
            detector.update(row)
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[1] < 1.02 * sizes[0] < 1e6


def test_a_fixed_reference_alarms_once_until_the_shares_come_back():
    shifted = stream(SHARES, 0, 5000, 3000)
    rows = [{"country": row["country"]} for row in shifted + shifted]
    found = [change.detected_at // 200 for change in changes(rows, reference="fixed")]
    assert found == [3000 // 200, 8000 // 200]


@pytest.mark.parametrize("make", [SHARES, missing])
def test_rows_and_frames_agree(make):
    rows = stream(make, 1, 1000, 700)
    one, scores = ChangeDetector(), []
    for row in rows:
        one.update(row)
        scores.append(one.score)
    batch = ChangeDetector().update_many(pd.DataFrame(rows))
    assert batch.changes == [one.last_change]
    assert batch.scores.tolist() == scores
    assert max(scores) >= 1


def test_a_reference_may_be_given():
    detector = ChangeDetector()
    detector.accept(pd.DataFrame(stream(SHARES, 0, 1000, 1000)))
    (change,) = detector.update_many(pd.DataFrame(stream(SHARES, 1, 300, 0))).changes
    assert change.channels == ("country",)
