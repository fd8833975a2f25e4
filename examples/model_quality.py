"""A fraud model whose labels stop coming, through a harmless drift and then a harmful one."""

import numpy as np
from scipy.special import expit

from stream_dre import Monitor

rng = np.random.default_rng(0)
monitor = Monitor(target="outcome", prediction="score", key="request")
outcomes = []
for request in range(8000):
    age = rng.normal(40 if request < 4000 else 55, 10)
    risk = rng.normal(0, 1 if request < 6000 else 0.3)
    score = expit(4 * risk)
    outcomes.append("fraud" if rng.random() < score else "legit")
    for event in monitor.update({"request": request, "age": age, "risk": risk, "score": score}):
        if event.kind == "change":
            print(f"row {event.row}: a change in {', '.join(event.channels)}")
        elif event.kind == "incident":
            print(f"row {event.row}: {event.summary}")
    if 100 <= request < 4000:
        monitor.label(outcomes[request - 100], key=request - 100)

accuracy = monitor.performance()["accuracy"]
print("Accuracy before the labels: {estimated:.2f} ({low:.2f} to {high:.2f})".format(**accuracy))
for request in range(7000, 8000):
    monitor.label(outcomes[request], key=request)
print(f"Accuracy with them: {monitor.performance()['accuracy']['measured']:.2f}")
