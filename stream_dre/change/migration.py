"""Open a change detector's state as release 0.1 wrote it."""

from typing import Any

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._numerics.simd import LANES
from stream_dre._stream import State
from stream_dre.change.kernels.pairs import first_block
from stream_dre.change.kernels.state import LONGEST_WINDOW
from stream_dre.change.model import STREAM, blank_arrays
from stream_dre.conditioning.forecaster import FORECAST, stored_readings

# Format 1 kept no readings behind a fixed reference, so its fit is carried over, field by field.
_FORECAST_FIELDS = {
    "predictor": "memory memory_without_spike weights intercept",
    "spikes": "gate=spike_gate run=suspect_run jump_gate compound_error=wildness jump jumped",
    "ring": "origin position stored regime_ticks=reference_ticks readings last_reading gap",
    "cycle": "length=cycle changed_ticks",
    "drift": "total=cycle_sum count=cycle_readings level=cycle_level amount=cycle_drift",
    "fit": "centre inverse_scale blur=dither next_at=next_fit is_ready=watching is_held=frozen"
    " is_constant=constant",
}
_CHANNEL_FIELDS = {
    "windows": "sums sums_since_check",
    "reference": "knots knot_slopes means variances excess_slopes excess_caps error_slope error_cap"
    " independence=trust fits_to_spare",
    "history": "clock previous_sign earlier_sign",
    "": "is_watched=watching latched_ticks",
}
_GATE_IN_ERRORS = 4.5


def from_format_1(state: State) -> State:
    """From format 1's `_dump()` to what `ChangeDetector._load` takes."""
    old = state["engine"]
    return {
        name: value for name, value in state.items() if name not in ("engine", "empty_rows")
    } | {
        "model": _model(old) if old else None,
        "rows": int(old["stream"]["rows"][0]) if old else state["empty_rows"],
        "finds_rates": True,
        "period_rows": None,
        "grid": None,
    }


def readings_of_format_1(state: State) -> Floats:
    """Its recent readings, as `ChangeDetector.recent_readings` gives them."""
    if not (old := state["engine"]):
        return np.empty((0, 0))
    return stored_readings(old["rings"], _forecasts(old["channels"])["ring"])


def _copy(target: Any, old: Any, fields: dict[str, str]) -> None:
    for part, names in fields.items():
        for name in names.split():
            record = target[part] if part else target
            record[name.split("=")[0]] = old[name.split("=")[-1]]


def _forecasts(old: Any) -> Any:
    forecasts = np.zeros(len(old), FORECAST)
    _copy(forecasts, old, _FORECAST_FIELDS)
    ring, fit, drift = forecasts["ring"], forecasts["fit"], forecasts["drift"]
    ring["unit"], ring["usual_gap"] = 1, old["spacing"] - 1
    ring["last_value"] = np.clip(old["last_reading"] - old["origin"], -1e30, 1e30)
    forecasts["predictor"]["terms"] = np.count_nonzero(old["weights"], axis=1)
    forecasts["spikes"]["calm"] = old["position"] - old["last_spike"]
    has_come_round = old["watching"] | (old["changed_ticks"] > 0) & (old["stored"] > old["cycle"])
    forecasts["cycle"]["depth"] = old["cycles_used"] * (old["cycle"] > 0) * has_come_round
    drift["blocks"] = np.isfinite(old["first_cycle_level"])
    drift["first_level"] = np.nan_to_num(old["first_cycle_level"])
    fit["error_size"] = (old["spike_gate"] - old["dither"]) / _GATE_IN_ERRORS
    fit["inverse_error"] = 1 / np.maximum(fit["error_size"], old["dither"] / 2 + 1e-12)
    fit["rows"] = 1 / np.maximum(old["error_slope"], 1e-9)
    return forecasts


def _model(old: State) -> State:
    stream, arrays = np.zeros(1, STREAM), blank_arrays(len(old["channels"]))
    _copy(stream, old["stream"], {"": "rows score unreported_score watched=watching"})
    _copy(arrays["channels"], old["channels"], _CHANNEL_FIELDS)
    history = arrays["channels"]["history"]
    history["grades"] = old["grades"]
    history["busy_ticks"] = LONGEST_WINDOW * old["channels"]["watching"]
    # Only sixteen neighbours were paired. A wider stream waits for the rest before it pools.
    history["watched_ticks"] = history["busy_ticks"] * (len(history) <= LANES + 1)
    for number, channel in enumerate(old["channels"]):
        earlier = np.arange(max(number - LANES, 0), number)
        at, lanes = (first_block(number) + earlier // LANES, earlier % LANES), earlier - number
        for name in ("rows", "slopes", "slow_products"):
            arrays["pairs"][name][at] = channel[f"pair_{name}"][lanes]
        arrays["pairs"]["extra_variances"][at] = channel["pair_variances"][lanes] - 1
    forecaster = {"channels": _forecasts(old["channels"]), "rings": old["rings"]}
    return {"forecaster": forecaster, "arrays": {"stream": stream, **arrays}, "references": {}}
