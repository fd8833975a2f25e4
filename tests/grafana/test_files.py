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
    expressions += [rule["expr"] for rule in rules() if "ALERTS" not in rule["expr"]]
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
    schema = json.loads(Path(schema).read_bytes())
    # Grafana takes any value in an override, such as a line's width, but this file says "object".
    del schema["definitions"]["DynamicConfigValue"]["properties"]["value"]["type"]
    jsonschema.validate(read(path), schema)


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
    assert tested | {"StreamDreAlertFlood"} == {rule["alert"] for rule in rules()}


def test_more_alerts_than_prometheus_queues_raise_one_that_is_sent_last(program, tmp_path):
    def case(count, expected):
        series = [
            f'ALERTS{{alertname="StreamDreX",alertstate="firing",n="{n}"}}' for n in range(count)
        ]
        flood = 'count(ALERTS{alertname="StreamDreAlertFlood"})'
        return {
            "interval": "1m",
            "input_series": [{"series": each, "values": "1"} for each in series],
            "promql_expr_test": [{"expr": flood, "eval_time": "0m", "exp_samples": expected}],
        }

    # promtool loads too few samples for the real number.
    last = rules()[-1]
    assert last["expr"].endswith("> 10000")
    scaled = last | {"expr": last["expr"].replace("10000", "3")}
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "a", "rules": [scaled]}]}))
    cases = [case(3, []), case(4, [{"labels": "{}", "value": 1}])]
    (tmp_path / "cases").write_text(json.dumps({"rule_files": ["rules"], "tests": cases}))
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "cases"], check=True)


def test_the_stream_dashboard_stays_on_its_stream():
    _, stream, channel = read("dashboards/stream.json")["templating"]["list"]
    on_load_only = 1
    assert stream["refresh"] == channel["refresh"] == on_load_only
