import math
import os
import re
from pathlib import Path
from unittest import mock

import pytest

from stream_dre.sidecar import Settings, Sidecar
from tests.cli.running import run, settings_of

ROOT = Path(__file__).parents[2]


@pytest.fixture
def configure(tmp_path):
    def settings(*flags, toml=None, **variables):
        if toml is not None:
            (tmp_path / "sidecar.toml").write_text(toml, encoding="utf-8")
            flags += ("--config", str(tmp_path / "sidecar.toml"))
        environment = {f"STREAM_DRE_{name}": text for name, text in variables.items()}
        with mock.patch.dict(os.environ, environment):
            return settings_of(*flags)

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


def test_rules_merge_key_by_key_at_every_layer(configure):
    toml = "rules.heat = {low = 1, high = 2, least_size = 3}\nstreams.pump.rules.heat.low = 0"
    settings = configure(
        "--rules", "heat.high=9", toml=toml, RULES="heat.high=5, heat.ignore=false"
    )
    expected = {"low": 1, "high": 9, "least_size": 3, "ignore": False}
    assert settings.of_stream("fan", "detection")["rules"] == {"heat": expected}
    assert settings.of_stream("pump", "detection")["rules"] == {"heat": expected | {"low": 0}}


def test_none_in_a_streams_table_removes_a_key_or_a_rule():
    rules = {"heat": {"low": 1, "high": 2}, "flow": {"low": 3}}
    table = {"rules": {"heat": {"low": None}, "flow": None}}
    settings = Settings(rules=rules, streams={"pump": table})
    assert settings.of_stream("pump", "detection") == {"rules": {"heat": {"high": 2}}}
    assert settings.of_stream("fan", "detection") == {"rules": rules}


@pytest.mark.parametrize(
    ("text", "size"), [("1.5 GB", 1_500_000_000), ("512Mi", 512 << 20), ("99", 99)]
)
def test_memory_is_given_in_any_unit(configure, text, size):
    assert configure(MAX_MEMORY=text).max_memory == size


@pytest.mark.parametrize("text", ["007", "null", "true", '"a"', "[1]", " a,b "])
def test_text_in_a_variable_stays_text(configure, text):
    settings = configure(TOKEN=text, TARGET=text, STATE_DIR=text, QUERY=text, PROMETHEUS="x")
    assert [settings.token, settings.target, settings.state_dir, *settings.query] == [text] * 4


def test_a_program_gets_only_the_settings_that_it_gives(monkeypatch):
    monkeypatch.setenv("STREAM_DRE_PORT", "1")
    assert Settings().port == 9464


def test_the_file_may_be_named_by_a_variable(configure):
    assert configure(CONFIG=str(ROOT / "examples/sidecar.toml")).streams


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
        (
            {"toml": "port = 70000"},
            "sidecar.toml: port must be less than or equal to 65535, not 70000",
        ),
        ({"toml": "columns = 'a'"}, "columns must be a list"),
        ({"toml": "columns = 1"}, "columns must be a list"),
        ({"toml": "[streams.a]\nperiod = 'often'"}, 'toml: streams."a".period must be a duration'),
        ({"toml": "[streams]\na = 1"}, 'streams."a" must be a table of settings, not 1'),
        ({"toml": "rules.flow = 1"}, "rules must be a table"),
        ({"toml": "[[queries]]\nquery = 'a'\nstep = 0"}, "query 1: step must be a duration"),
        ({"MAX_CHANNELS": "5000"}, "STREAM_DRE_MAX_CHANNELS must be less than or equal to 4096"),
        ({"STDIN": "maybe"}, "STREAM_DRE_STDIN must be true or false"),
        ({"COLUMNS": "a\nb"}, "STREAM_DRE_COLUMNS must be one line"),
        ({"toml": "[queries]\nquery = 'a'"}, "queries must be tables, each under the heading"),
        ({"toml": "port ="}, "sidecar.toml is not valid TOML"),
        ({"STATEDIR": "x"}, "did you mean 'STREAM_DRE_STATE_DIR'"),
        ({"PORT": "http"}, "STREAM_DRE_PORT must be a whole number"),
        ({"METHOD": "magic"}, "STREAM_DRE_METHOD must be 'ulsif' or 'kliep', not 'magic'"),
        ({"EXPIRE_AFTER": "nan"}, "STREAM_DRE_EXPIRE_AFTER must be a duration"),
        ({"FOLLOW": "a/log.csv,b/log.csv"}, "would share the stream 'log'"),
        ({"EXPIRE_AFTER": "soon"}, "STREAM_DRE_EXPIRE_AFTER must be a duration"),
        ({"toml": "max_memory = 'lots'"}, "max_memory must be a size"),
        ({"RULES": "flow.direction:down"}, "STREAM_DRE_RULES must be keys and values"),
        ({"PUBLIC_URL": "plant.example"}, "STREAM_DRE_PUBLIC_URL must look like"),
        ({"IN_MEMORY": "1", "STATE_DIR": "a"}, "choose one"),
        ({"TOPIC": "a/#"}, "no broker"),
        ({"HOST": "0.0.0.0"}, "set a token"),
        ({"HOST": "::"}, "set a token"),
        ({"toml": "host = ''"}, "set a token"),
    ],
)
def test_a_mistake_is_named(configure, given, message):
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        configure(**given)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        (["--port", "http"], "--port must be a whole number, not 'http'"),
        (["--max-memory", "0"], "--max-memory must be greater than or equal to 1, not '0'"),
        (["--tokn", "t0p"], "--tokn"),
    ],
)
def test_a_bad_flag_is_named_in_one_line(flags, line):
    status, _, err = run("serve", *flags)
    assert status == 2 and line in err and err.count("\n") == 1 and "t0p" not in err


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
    assert "t0p" not in f"{settings} {settings!r}"
    for wrong in ({"token": ["t0p"]}, {"mqtt_password": "t0p"}):
        with pytest.raises(ValueError) as caught:
            Settings(**wrong)
        assert "t0p" not in f"{caught.value} {caught.value.__context__}"


def test_the_example_file_is_valid(configure):
    assert configure("--config", str(ROOT / "examples/sidecar.toml")).streams


def test_a_word_in_a_rule_needs_no_quotes():
    rules = settings_of("--rules", 'force.kind=waveform, "up{job=a}".ignore=true').rules
    assert rules == {"force": {"kind": "waveform"}, "up{job=a}": {"ignore": True}}
