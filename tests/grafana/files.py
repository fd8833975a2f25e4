"""The committed dashboards and rules, as the tests read them."""

import json
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "grafana"
DASHBOARDS = sorted((FOLDER / "dashboards").glob("*.json"))


def read(name):
    text = (FOLDER / name).read_text(encoding="utf-8")
    return json.loads(text) if str(name).endswith(".json") else yaml.safe_load(text)


def rules():
    return read("prometheus-rules.yml")["groups"][0]["rules"]


def queries(path):
    """The title and expression of every panel's and annotation's query."""
    dashboard = read(path)
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            yield panel["title"], target["expr"]
    for annotation in dashboard["annotations"].get("list", []):
        yield annotation["name"], annotation["expr"]
