import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

from grafana.source.__main__ import files
from stream_dre.metrics import CATALOGUE
from stream_dre.sidecar import Settings
from tests.grafana.files import DASHBOARDS, FOLDER, queries, read, rules


def test_the_committed_files_are_what_the_code_writes():
    for path, text in files().items():
        assert path.read_text(encoding="utf-8") == text, "run python -m grafana.source"


def test_queries_name_only_metrics_and_labels_that_exist():
    expressions = [expr for path in DASHBOARDS for _, expr in queries(path)]
    expressions += [rule["expr"] for rule in rules()]
    assert len(expressions) > 40
    for expr in expressions:
        found = re.findall(r"stream_dre_(\w+)(?:\{(\w+)=)?", expr)
        assert found
        for name, label in found:
            assert name in CATALOGUE
            assert not label or label in CATALOGUE[name].labels


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_panels_use_the_datasource_variable_and_do_not_overlap(path):
    dashboard = read(path)
    assert dashboard["templating"]["list"][0]["name"] == "datasource"
    cells = []
    for panel in dashboard["panels"]:
        for user in [panel, *panel["targets"]] if panel["type"] != "row" else []:
            assert user["datasource"]["uid"] == "${datasource}"
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert x + w <= 24
        cells += [(column, row) for column in range(x, x + w) for row in range(y, y + h)]
    assert len(cells) == len(set(cells))
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_dashboards_fit_grafanas_schema(path):
    if not (schema := os.environ.get("GRAFANA_SCHEMA")):
        pytest.skip("GRAFANA_SCHEMA does not name Grafana's dashboard.jsonschema.json")
    jsonschema.validate(read(path), json.loads(Path(schema).read_bytes()))


def test_grafanas_rules_are_prometheuss_on_the_provisioned_datasource():
    (source,) = read("provisioning/datasources/stream-dre.yml")["datasources"]
    (group,) = read("provisioning/alerting/stream-dre.yml")["groups"]
    for rule, twin in zip(group["rules"], rules(), strict=True):
        query, condition = rule["data"]
        assert (query["datasourceUid"], query["model"]["expr"]) == (source["uid"], twin["expr"])
        assert rule["condition"] == condition["refId"]
        assert rule["annotations"]["description"].endswith(".")
        assert len(rule["uid"]) <= 40


def test_the_compose_file_mounts_files_that_exist_and_publishes_on_loopback():
    services = read("compose.yaml")["services"]
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        for mount in service["volumes"]:
            assert not mount.startswith(".") or (FOLDER / mount.split(":")[0]).exists()
    image = re.findall(r"STREAM_DRE_\w+", (FOLDER / "Dockerfile").read_text(encoding="utf-8"))
    for variable in [*services["sidecar"]["environment"], *image]:
        setting = variable.removeprefix("STREAM_DRE_").lower()
        assert setting == "config" or hasattr(Settings(), setting)


def test_alerts_fire_when_they_should_and_only_then(program):
    cases = Path(__file__).with_name("rule-cases.yml")
    done = subprocess.run(
        [program("promtool"), "test", "rules", cases], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    tested = set(re.findall(r'alertname="(\w+)"', cases.read_text(encoding="utf-8")))
    assert tested == {rule["alert"] for rule in rules()}
