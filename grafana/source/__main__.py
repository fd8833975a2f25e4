"""Write the dashboards and the alert rules: `python -m grafana.source`."""

import json
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.source import alerts, fleet, stream

FOLDER = Path(__file__).parents[1]


def _as_json(dashboard):
    return json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


def _as_yaml(rules):
    return "# Written by `python -m grafana.source`.\n" + yaml.safe_dump(rules, sort_keys=False)


def files():
    return {
        FOLDER / "dashboards/fleet.json": _as_json(fleet.build()),
        FOLDER / "dashboards/stream.json": _as_json(stream.build()),
        FOLDER / "prometheus-rules.yml": _as_yaml(alerts.for_prometheus()),
        FOLDER / "provisioning/alerting/stream-dre.yml": _as_yaml(alerts.for_grafana()),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
