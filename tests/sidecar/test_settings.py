import argparse
import math
import re
from pathlib import Path

import pytest

from stream_dre.sidecar import Settings, Sidecar
from stream_dre.sidecar.configuration import add_flags, gather

ROOT = Path(__file__).parents[2]


@pytest.fixture
def configure(tmp_path):
    def settings(*flags, toml=None, **variables):
        parser = argparse.ArgumentParser()
        add_flags(parser)
        if toml is not None:
            (tmp_path / "sidecar.toml").write_text(toml, encoding="utf-8")
            flags += ("--config", str(tmp_path / "sidecar.toml"))
        environment = {f"STREAM_DRE_{name}": text for name, text in variables.items()}
        return gather(vars(parser.parse_args(flags)), environment)

    return settings


def test_defaults_are_loopback_and_stored_state(configure):
    assert configure() == Settings(host="127.0.0.1", port=9464, in_memory=False)


def test_a_flag_chooses_memory_over_a_folder_that_is_set_elsewhere(configure):
    assert configure("--in-memory", STATE_DIR="/data") == Settings(in_memory=True)
    assert configure("--state-dir", "a", toml="in_memory = true") == Settings(state_dir="a")


def test_incident_settings_have_all_three_spellings(configure):
    toml = """page_interval = "7d"
        maintenance = ["02:00-02:30", "Sun 22:00-04:00"]
        timezone = "Europe/Berlin"
        period = "1d"
        rules = {bearing = {high = 80}, flow = {direction = "down"}}"""
    flags = ["--page-interval", "7d", "--timezone", "Europe/Berlin", "--period", "1d"]
    flags += ["--maintenance", "02:00-02:30", "--maintenance", "Sun 22:00-04:00"]
    flags += ["--rules", "bearing.high=80", "--rules", 'flow.direction="down"']
    variables = {
        "PAGE_INTERVAL": "7d",
        "MAINTENANCE": "02:00-02:30; Sun 22:00-04:00",
        "TIMEZONE": "Europe/Berlin",
        "PERIOD": "1d",
        "RULES": 'bearing.high=80, flow.direction="down"',
    }
    assert configure(toml=toml) == configure(*flags) == configure(**variables) != Settings()


def test_a_streams_rules_add_to_those_of_all(configure):
    toml = "[rules.flow]\nlow = 1\n[streams.pump.rules.heat]\nhigh = 9"
    rules = configure(toml=toml).of_stream("pump", "detection")["rules"]
    assert rules == {"flow": {"low": 1}, "heat": {"high": 9}}


def test_flags_beat_variables_which_beat_the_file(configure):
    toml = "\ufeffport = 1\nperiod = 10\nmax_streams = 100"
    settings = configure("--port", "3", toml=toml, PORT="2", PERIOD="20", STDIN="true", TOKEN="")
    assert (settings.port, settings.period, settings.max_streams) == (3, 20, 100)
    assert settings.stdin and settings.token is None


def test_lists_are_repeated_or_comma_separated(configure):
    settings = configure("--columns", 'a, "b,c"', "--columns", "d", MISSING="none")
    assert (settings.columns, settings.missing) == (["a", "b,c", "d"], [])


def test_later_tables_win_for_the_streams_they_match(configure):
    toml = 'period = 5\n[streams."pump-*"]\nperiod = 7\ntarget = "y"\n[streams.pump-2]\nperiod = 9'
    settings = configure(toml=toml)
    assert [settings.of_stream(name, "detection") for name in ("fan", "pump-1", "pump-2")] == [
        {"period": 5},
        {"period": 7, "target": "y"},
        {"period": 9, "target": "y"},
    ]


def test_a_fixed_reference_expires_only_on_request():
    tables = {"a*": {"reference": "fixed"}, "ab": {"expire_after": "1m"}}
    assert list(map(Settings(streams=tables).lifetime, ["a", "ab", "b"])) == [math.inf, 60, 604_800]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"toml": "prot = 1"}, "no setting 'prot'; did you mean 'port'"),
        ({"toml": "[streams.a]\nmetod = 'kliep'"}, "streams.\"a\": there is no setting 'metod'"),
        ({"toml": "[streams.a]\nport = 1"}, "port holds for the whole sidecar"),
        ({"toml": "[streams.a.b]\nperiod = 9"}, "in quotes"),
        ({"toml": "[stream.a]\nperiod = 9"}, "are called [streams.NAME]"),
        ({"toml": "[mqtt]\nhost = 'x'"}, "mqtt is not a table"),
        ({"toml": "port = '80'"}, "port must be a whole number"),
        ({"toml": "port = 70000"}, "at most 65535"),
        ({"toml": "columns = 'a'"}, "columns must be a list"),
        ({"toml": "port ="}, "sidecar.toml is not valid TOML"),
        ({"STATEDIR": "x"}, "did you mean 'STREAM_DRE_STATE_DIR'"),
        ({"PORT": "http"}, "STREAM_DRE_PORT must be a whole number"),
        ({"METHOD": "magic"}, "one of ulsif, kliep"),
        ({"EXPIRE_AFTER": "nan"}, "expire_after must be at least 0"),
        ({"FOLLOW": "a/log.csv,b/log.csv"}, "would share the stream 'log'"),
        ({"EXPIRE_AFTER": "soon"}, "STREAM_DRE_EXPIRE_AFTER must be a duration"),
        ({"toml": "max_memory = 'lots'"}, "max_memory must be a size"),
        ({"RULES": "flow.direction=down"}, "STREAM_DRE_RULES must be keys and values"),
        ({"PUBLIC_URL": "plant.example"}, "public_url must look like"),
        ({"IN_MEMORY": "1", "STATE_DIR": "a"}, "choose one"),
        ({"TOPIC": "a/#"}, "no broker"),
        ({"HOST": "0.0.0.0"}, "set a token"),
        ({"HOST": "::"}, "set a token"),
        ({"toml": "host = ''"}, "set a token"),
    ],
)
def test_a_mistake_is_named(configure, given, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        configure(**given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"streams": {"a": {"false_alarm_interval": -1}}}, 'streams."a": false_alarm_interval'),
        ({"rules": {"flow": {"hihg": 1}}}, "hihg"),
        ({"maintenance": ["at night"]}, "a maintenance window must be like"),
        ({"timezone": "Mars"}, "timezone must be"),
        ({"mqtt": "http://127.0.0.1"}, "mqtt must look like"),
        ({"mqtt": "127.0.0.1", "topic": ["a/#/b"]}, "topic 'a/#/b'"),
        ({"mqtt": "127.0.0.1", "mqtt_ca": "absent.pem"}, "cannot load absent.pem"),
        ({"follow": ["."]}, "not a regular file"),
        ({"stdin": True, "stream": "a\nb"}, "printable"),
    ],
)
def test_a_bad_value_stops_the_start_and_not_the_first_row(given, message):
    with pytest.raises(ValueError, match=re.escape(message)), Sidecar(Settings(port=0, **given)):
        pass


def test_kubernetes_service_links_are_not_settings(configure):
    links = {"PORT": "tcp://10.0.0.1:9464", "SERVICE_HOST": "10.0.0.1", "PORT_9464_TCP": "x"}
    assert configure(**links) == Settings()


def test_secrets_are_not_shown():
    settings = Settings(host="0.0.0.0", token="t0p", mqtt="mqtt://u:t0p@h", mqtt_password="t0p")
    assert "t0p" not in repr(settings)


def test_the_example_file_is_valid(configure):
    assert configure("--config", str(ROOT / "examples/sidecar.toml")).streams
