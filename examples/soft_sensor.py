"""A soft sensor whose lab results come 60 rows late, through a change of load and then fouling."""

import numpy as np

from stream_dre import AdaptiveRegressor

DELAY = 60
rng = np.random.default_rng(0)
time = np.arange(4000)
load = rng.normal(np.where((time >= 1500) & (time < 2000), 80, 50), 5)
temperature = rng.normal(300, 3, len(time))
fouling = np.where(time >= 3000, 2.0, 0.0)
purity = 90 - (load - 55) ** 2 / 200 + 0.2 * (temperature - 300) - fouling
purity += rng.normal(0, 0.2, len(time))
rows = [{"load": a, "temperature": b} for a, b in zip(load, temperature, strict=True)]

model = AdaptiveRegressor()
print(" row   error  forgetting  weighting  effective rows  moved")
for t, x in enumerate(rows):
    if t >= DELAY:
        model.learn_one(rows[t - DELAY], purity[t - DELAY])
    model.observe_one(x)
    if t % 500 == 499:
        status = model.status
        print(
            f"{t:4} {status.error:7.2f} {status.forgetting_weight:11.0%}"
            f" {status.weighting_weight:10.0%} {status.effective_sample_size:15.0f}"
            f"  {status.diagnosis}"
        )

print(f"Purity now: {model.predict_one(rows[-1]):.1f} (the lab will find {purity[-1]:.1f})")
print("Rows to send to the lab first:", [request.row for request in model.worth_labelling(3)])
